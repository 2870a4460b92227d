"""Questionnaires with a simple structure: each item loads on one of several correlated factors."""

import numpy as np
from scipy.special import ndtri


def draw_items(
    rng: np.random.Generator,
    N: int,
    factors: int,
    items_per_factor: int,
    loading: float,
    factor_correlation: float,
    categories: int = 0,
    loading_spread: float = 0.0,
    threshold_shift: float = 0.0,
    threshold_spread: float = 0.0,
    missing: float = 0.0,
) -> np.ndarray:
    """N rows of standard normal items, or of these cut into `categories` numbered from 1.

    Without factors there are `items_per_factor` unrelated items. Each item's loading is drawn
    uniformly within `loading_spread` of `loading`. Its thresholds make the categories equally
    likely, and are then raised by an amount drawn within `threshold_spread` of `threshold_shift`.
    Each answer is NaN with probability `missing`.
    """
    p = max(factors, 1) * items_per_factor
    if factors:
        between = np.full((factors, factors), float(factor_correlation))
        np.fill_diagonal(between, 1)
        scores = rng.standard_normal((N, factors)) @ np.linalg.cholesky(between).T
        items = rng.standard_normal((N, p))
        loadings = _around(rng, loading, loading_spread, p)
        items *= np.sqrt(1 - loadings**2)
        items += loadings * scores.repeat(items_per_factor, axis=1)
    else:
        items = rng.standard_normal((N, p))
    if categories:
        items -= _around(rng, threshold_shift, threshold_spread, p)
        thresholds = ndtri(np.arange(1, categories) / categories)
        items = (1 + thresholds.searchsorted(items)).astype(np.int8)
    if missing:
        items = np.where(rng.random((N, p)) < missing, np.nan, items)
    return items


def _around(rng: np.random.Generator, centre: float, spread: float, size: int) -> np.ndarray:
    if not spread:
        return np.full(size, centre)
    return rng.uniform(centre - spread, centre + spread, size)
