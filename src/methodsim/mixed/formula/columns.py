"""A frame's columns as levels and as times."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing


@dataclass(frozen=True)
class Levels:
    """Each row's position among the sorted levels that occur."""

    name: str
    codes: np.ndarray
    labels: np.ndarray
    times: np.ndarray | None = None  # of the levels, where they have any

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Levels":
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        times = None if self.times is None else self.times[present]
        return Levels(self.name, codes, self.labels[present], times)


def levels_of(frame: pd.DataFrame, names: tuple[str, ...], timed: bool = False) -> Levels:
    """The levels of one column, or the combinations of several."""
    found = []
    for name in names:
        codes, distinct = pd.factorize(frame[name], sort=True)
        labels = np.array([label(level) for level in distinct.tolist()], dtype=object)
        times = _times(name, distinct, labels) if timed and len(labels) > 1 else None
        found.append(Levels(name, codes, labels, times))
    return crossed(found)


def crossed(parts: list[Levels]) -> Levels:
    whole = parts[0]
    for part in parts[1:]:
        present, codes = np.unique(whole.codes * len(part) + part.codes, return_inverse=True)
        labels = whole.labels[present // len(part)] + ":" + part.labels[present % len(part)]
        whole = Levels(f"{whole.name}:{part.name}", codes, labels)
    return whole


def label(level: object) -> str:
    if isinstance(level, pd.Timestamp):
        return str(level).removesuffix(" 00:00:00")
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def _times(name: str, distinct: pd.Index, labels: np.ndarray) -> np.ndarray:
    """Times come from the values, so that a visit that nobody attended still counts in the lags."""
    values = pd.Index(distinct.tolist())
    if values.inferred_type in ("date", "datetime", "datetime64"):
        values = pd.to_datetime(values) - pd.to_datetime(values).min()
    if isinstance(values, pd.TimedeltaIndex):
        return (values / pd.Timedelta(days=1)).to_numpy(float)
    if pd.api.types.is_numeric_dtype(values):
        if np.isinf(values.to_numpy(float)).any():
            raise InputError(f"a time in {name!r} is infinite.")
        return values.to_numpy(float)
    numbers = _numbers_in(labels)
    stated = isinstance(distinct, pd.CategoricalIndex) and distinct.ordered
    if stated and (numbers is None or (np.diff(numbers) < 0).any()):
        return distinct.codes.astype(float)
    if numbers is None:
        raise InputError(
            f"the times in {name!r} ({listing(labels, 4)}) have no known order. Give numbers or "
            "dates, or state their order (an ordered Categorical; `order` in an analysis)."
        )
    return numbers


def _numbers_in(labels: np.ndarray) -> np.ndarray | None:
    """The number by which labels such as VIS1 and VIS2 differ, if they differ by nothing else."""
    pieces = [re.split(r"(-?\d+(?:\.\d+)?)", text) for text in labels]
    if len({len(parts) for parts in pieces}) > 1:
        return None
    varying = [i for i, parts in enumerate(zip(*pieces, strict=True)) if len(set(parts)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0:
        return None
    numbers = np.array([float(parts[varying[0]]) for parts in pieces])
    if (numbers <= 0).all() and all("-" in parts[varying[0]] for parts in pieces):
        numbers = -numbers  # the hyphen of W-1, W-2
    return numbers if len(set(numbers)) == len(numbers) else None
