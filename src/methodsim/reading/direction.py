"""Whether an edge list that does not say so may be taken as directed.

An undirected network is saved with each tie once, or with each both ways. Either can happen to a
directed one by chance, so the question is how likely that is if its ties fall at random.
`ties` has the columns group, sender, receiver and weight.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import gammaln

from methodsim.core.errors import InputError

CHANCE = 0.05  # a pattern that is less likely than this is no accident


def check(
    ties: pd.DataFrame,
    sizes: Mapping[str, int],
    places: Sequence[np.ndarray] | None,
    path: Path,
    counts_twice: bool,
) -> list[str]:
    """Refuse a list that looks undirected, and return notes on one that may be.

    Args:
        ties: A row per tie.
        sizes: Each group's number of nodes.
        places: The senders' and the receivers' positions in the node table, if there is one.
        path: The file, for messages.
        counts_twice: Whether the analysis is harmed by an undirected tie listed both ways.
    """
    between = (ties["sender"] != ties["receiver"]).to_numpy()
    ties = ties[between]
    if ties.empty:
        return []
    if not _weights_back(ties).notna().any():
        m, pairs = _counts(ties, sizes)
        log_chance = (_log_choose(pairs, m) + m * np.log(2) - _log_choose(2 * pairs, m)).sum()
        orders = _orders(ties) + ([[end[between] for end in places]] if places else [])
        if any(len(np.unique(sender < receiver)) == 1 for sender, receiver in orders):
            # Programs write an undirected tie with its earlier node first.
            log_chance += min(0, np.log(2 * len(orders)) - len(ties) * np.log(2))
        found = f"none of its {len(ties):,} ties is returned"
    elif counts_twice and all_returned(ties):
        m, pairs = _counts(ties[ties["weight"] != 0], sizes)
        log_chance = (_log_choose(pairs, m / 2) - _log_choose(2 * pairs, m)).sum()
        found = "every tie is returned"
    else:
        return []
    if log_chance < np.log(CHANCE):
        raise InputError(
            f"{path}: {found}, as in a list of undirected ties. Set `directed: false` if they are, "
            "or else `directed: true`."
        )
    return [f"{path}: {found}, which chance can explain, so the ties were taken as directed."]


def all_returned(ties: pd.DataFrame) -> bool:
    """Whether every tie is also listed the other way, with the same value."""
    return np.array_equal(_weights_back(ties), ties["weight"], equal_nan=True)


def _weights_back(ties: pd.DataFrame) -> pd.Series:
    keys = ["group", "sender", "receiver"]
    back = ties.rename(columns={"sender": "receiver", "receiver": "sender"}).drop_duplicates(keys)
    return ties[keys].merge(back, "left", keys)["weight"]


def _counts(ties: pd.DataFrame, sizes: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each group's number of ties, and of pairs of nodes."""
    counts = ties["group"].value_counts()
    n = np.array([sizes[group] for group in counts.index])
    return counts.to_numpy(), n * (n - 1) / 2


def _orders(ties: pd.DataFrame) -> list[list[np.ndarray]]:
    """The senders and receivers as text, and as numbers if their names have some, as in P10."""
    names = [ties["sender"], ties["receiver"]]
    numbers = [end.str.extract(r"([0-9]+)$")[0].astype(float) for end in names]
    numbered = all(end.notna().all() for end in numbers)
    return [
        [end.to_numpy() for end in ends] for ends in ([names, numbers] if numbered else [names])
    ]


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
