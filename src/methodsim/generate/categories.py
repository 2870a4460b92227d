"""Ordered categories, from their number, their probabilities or their thresholds."""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from methodsim.core.errors import InputError
from methodsim.generate.arguments import Packed, pack, unpack
from methodsim.generate.correlations import between
from methodsim.generate.margins import Discrete, thresholds_of

MAX_CATEGORIES = 1000
MAX_SKEW = 100

# The categories of all variables at once, or of each in turn where their numbers differ.
Rows = Packed | frozenset[tuple[int, Packed]]


def pack_rows(value: Any, name: str) -> Rows | None:
    if value is None:
        return None
    try:
        return pack(value, name)
    except InputError:
        if not isinstance(value, list | tuple):
            raise
        return frozenset(enumerate(pack(row, name) for row in value))


def unpack_rows(rows: Rows | None, name: str) -> Packed | list[Packed] | None:
    """One description for all variables, or a list with one for each."""
    if rows is None:
        return None
    if isinstance(rows, frozenset):
        return [row for _, row in sorted(rows)]
    array = unpack(rows, name)
    # No probability exceeds 1, so a list such as [2, 5, 5] holds numbers of categories.
    counts = name == "categories" and array.ndim == 1 and (array >= 2).all()
    if counts or array.ndim > 1:
        return [pack(row, name) for row in array]
    return rows


@lru_cache(maxsize=1024)
def coded(categories: Packed | None, thresholds: Packed | None, skew: float) -> Discrete:
    """One variable with the codes 1, 2 and so on."""
    if categories is not None and thresholds is None:
        given = unpack(categories, "categories")
        if given.ndim == 0:
            return _with_skew(float(given), skew)
        cuts = _from_probabilities(given)
    elif thresholds is not None and categories is None:
        cuts = np.atleast_1d(unpack(thresholds, "thresholds"))
        if cuts.ndim > 1 or (np.diff(cuts) <= 0).any():
            raise InputError(f"A variable's `thresholds` must increase, unlike {cuts.tolist()}.")
    else:
        raise InputError("Give either `categories` or `thresholds`.")
    if skew != 0:
        raise InputError(
            "Probabilities and thresholds settle the skew. `skew` goes with a number of "
            "`categories`."
        )
    margin = _at_thresholds(cuts)
    if not margin.sd > 0:
        raise InputError("`categories` or `thresholds` put every response into one category.")
    return margin


def _at_thresholds(thresholds: np.ndarray) -> Discrete:
    return Discrete(np.arange(1, len(thresholds) + 2), thresholds)


def _from_probabilities(given: np.ndarray) -> np.ndarray:
    if given.ndim > 1 or (given < 0).any() or abs(given.sum() - 1) > 1e-6:
        raise InputError(
            "The probabilities of a variable's `categories` must not be negative and must sum "
            f"to 1, but {given.tolist()} sums to {given.sum():.7g}."
        )
    return thresholds_of(given)


def _with_skew(count: float, skew: float) -> Discrete:
    """Equally likely categories, whose thresholds all shift until the codes have this skew."""
    if count != round(count) or not 2 <= count <= MAX_CATEGORIES:
        raise InputError(
            f"`categories` must be a whole number from 2 to {MAX_CATEGORIES}, or the probability "
            f"of every category, not {count:g}."
        )
    even = thresholds_of(np.ones(int(count)))
    if skew == 0:
        return _at_thresholds(even)
    if abs(skew) > MAX_SKEW:
        raise InputError(f"The `skew` of categories must lie {between(-MAX_SKEW, MAX_SKEW)}.")
    shift = scipy.optimize.brentq(
        lambda shift: _at_thresholds(even + shift).skew - abs(skew), -1, 5 - even[0], xtol=1e-14
    )
    return _at_thresholds(even + np.sign(skew) * shift)
