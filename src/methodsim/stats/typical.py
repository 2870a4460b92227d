"""A part of a pilot's units that is like the whole."""

from collections.abc import Sequence

import numpy as np

Trait = tuple[np.ndarray, float]  # each unit's category, numbered from 0, and its weight


def typical_units(count: int, traits: Sequence[Trait], measures: np.ndarray) -> np.ndarray:
    """The positions of `count` units, chosen one by one and without random numbers.

    Each is the one whose `traits` lag furthest behind their shares, and that best keeps the means
    and variances of `measures`, which is units × variables. A trait of weight 1 counts about as
    much as a variable.
    """
    z = _standardised(measures)
    z = np.hstack([z, _standardised(z**2) / 2])
    taken, total = np.zeros(len(z), bool), np.zeros(z.shape[1])
    shares = [np.bincount(codes) / len(z) for codes, _ in traits]
    lags = [np.zeros(len(share)) for share in shares]
    for _ in range(count):
        need = np.where(taken, -np.inf, -np.square(total + z).sum(axis=1) / 2)
        for (codes, weight), share, lag in zip(traits, shares, lags, strict=True):
            lag += share
            need += weight * lag[codes]
        chosen = need.round(6).argmax()
        taken[chosen], total = True, total + z[chosen]
        for (codes, _), lag in zip(traits, lags, strict=True):
            lag[codes[chosen]] -= 1
    return np.flatnonzero(taken)


def _standardised(values: np.ndarray) -> np.ndarray:
    """Without the columns that do not vary."""
    values = values[:, np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0, initial=0)]
    return (values - values.mean(axis=0)) / values.std(axis=0)
