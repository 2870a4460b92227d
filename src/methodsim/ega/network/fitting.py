"""Exploratory Graph Analysis (Golino and Epskamp 2017)."""

from collections.abc import Hashable
from typing import Any, get_args

import numpy as np
import pandas as pd

from methodsim.core.arguments import check_choice
from methodsim.core.errors import FitError
from methodsim.ega.correlations import Correlation, Sample, sample_of
from methodsim.ega.network.dimensions import Check, find_dimensions, tefi
from methodsim.ega.network.selection import GRID, Network, select_network
from methodsim.ega.results import Fit
from methodsim.ega.sufficiency.check import sufficient


def fit(
    items: Any,
    *,
    n: int | None = None,
    correlation: Correlation = "auto",
    gamma: float | None = None,
    check: Check = "sufficiency",
) -> Fit:
    """Estimate how many dimensions `items` have, and which items form each.

    Parameters
    ----------
    items
        A frame or array with a row per person and a column per item, or a correlation matrix.
    n
        The sample size, if `items` is a correlation matrix.
    correlation
        "auto" treats an item of up to 7 values as ordinal. The others are "pearson", "spearman"
        and "polychoric".
    gamma
        EBIC's γ. Unless given, it falls from 0.5 while an item has no edge.
    check
        "sufficiency" reports several dimensions only if the data reject none and one, and allows
        for gaps and thin cells. "louvain" is EGAnet's whole procedure, and "leading_eigenvector"
        is the same with EGAnet's other check for a single dimension.

    Returns
    -------
    Fit
        The network, each item's dimension, and the step that decided. Nothing in it is random.
    """
    return fit_sample(sample_of(items, n, correlation, robust=is_robust(check)), gamma, check)


def is_robust(check: Check) -> bool:
    """Whether a check goes with our own handling of thin data, rather than with EGAnet's."""
    check_choice("check", check, get_args(Check))
    return check == "sufficiency"


def estimate(sample: Sample, gamma: float | None, check: Check) -> tuple[Network, np.ndarray, str]:
    """The network, each item's dimension, and the step that decided."""
    network = select_network(sample.matrix, sample.effective_n, gamma)
    labels, step = find_dimensions(network.weights, sample.matrix, check)
    if check == "sufficiency" and (fewer := sufficient(sample, labels.max())) is not None:
        return network, fewer, "sufficiency"
    return network, labels, step


def fit_sample(sample: Sample, gamma: float | None, check: Check) -> Fit:
    network, labels, step = estimate(sample, gamma, check)
    published = None
    if step == "sufficiency" or sample.plain:
        published = _published(sample, network, gamma)
    elif check != "leading_eigenvector":
        published = labels
    plain = sample.plain or sample
    return Fit(
        **structure_of(network.weights, labels, step, sample),
        correlations=pd.DataFrame(sample.matrix, sample.names, sample.names),
        correlation=sample.kind,
        repaired=sample.repaired,
        nobs=sample.n,
        penalty=network.penalty,
        grid_end={0: "smallest", len(GRID) - 1: "largest"}.get(network.position),
        gamma=network.gamma,
        check=check,
        effective_nobs=sample.effective_n,
        thin_items=tuple(sample.names[plain.ordinal & ~sample.ordinal]),
        thin_pairs=_thin_pairs(sample),
        eganet_membership=None if published is None else _membership(published, sample),
    )


def structure_of(
    weights: np.ndarray, labels: np.ndarray, step: str, sample: Sample
) -> dict[str, Any]:
    """The fields of a `Structure`."""
    return {
        "network": pd.DataFrame(weights, sample.names, sample.names),
        "membership": _membership(labels, sample),
        "n_dimensions": int(labels.max()),
        "decided_by": step,
        "tefi": tefi(sample.matrix, labels),
    }


def _membership(labels: np.ndarray, sample: Sample) -> pd.Series:
    dimensions = pd.arrays.IntegerArray(labels, labels == 0)
    return pd.Series(dimensions, sample.names.rename("item"), name="dimension")


def _thin_pairs(sample: Sample) -> tuple[tuple[Hashable, Hashable], ...]:
    if sample.weights is None:
        return ()
    first, second = np.nonzero(np.triu(sample.weights < 1))
    return tuple(zip(sample.names[first], sample.names[second], strict=True))


def _published(sample: Sample, network: Network, gamma: float | None) -> np.ndarray | None:
    """The dimensions by EGAnet's procedure, unless it fails."""
    if sample.plain is None:
        return find_dimensions(network.weights, sample.matrix, "louvain")[0]
    try:
        return estimate(sample.plain, gamma, "louvain")[1]
    except FitError:
        return None
