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
) -> np.ndarray:
    """N rows of standard normal items, or of these cut into equally likely `categories` from 1."""
    between = np.full((factors, factors), float(factor_correlation))
    np.fill_diagonal(between, 1)
    scores = rng.standard_normal((N, factors)) @ np.linalg.cholesky(between).T
    items = np.sqrt(1 - loading**2) * rng.standard_normal((N, factors * items_per_factor))
    items += (loading * scores).repeat(items_per_factor, axis=1)
    if not categories:
        return items
    return (1 + ndtri(np.arange(1, categories) / categories).searchsorted(items)).astype(np.int8)
