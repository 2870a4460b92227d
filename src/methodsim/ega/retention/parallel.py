"""Parallel analysis (Horn 1965), with a null that matches the data's kind of correlation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed, whole_number
from methodsim.ega.correlations import (
    Correlation,
    Sample,
    normal_correlations,
    positive_definite,
    sample_of,
)
from methodsim.ega.items import MOST_ORDINAL, Items
from methodsim.ega.progress import counted
from methodsim.ega.results import ParallelAnalysis
from methodsim.ega.retention.solutions import solutions

DRAWS = 200
MOST_DRAWS = 100_000
QUANTILE = 0.95


def parallel_analysis(
    items: Any,
    *,
    n: int | None = None,
    correlation: Correlation = "auto",
    draws: int = DRAWS,
    seed: Seed = None,
    progress: bool = True,
) -> ParallelAnalysis:
    """Compare the eigenvalues of `items` with the 95th percentile of those of unrelated items.

    `n` and `correlation` are as in `fit`.
    """
    return parallel_of(sample_of(items, n, correlation, robust=True), draws, seed, progress)


def parallel_of(sample: Sample, draws: int, seed: Seed, progress: bool) -> ParallelAnalysis:
    draws, rng = whole_number("draws", draws, 2, MOST_DRAWS), np.random.default_rng(seed)
    items, identity = sample.items, np.eye(len(sample.names))
    if items and not (sample.spearman or sample.ordinal.any() or _is_coarse_or_gappy(items)):
        items = None
    null = []
    for _ in counted(draws, "parallel analysis", progress):
        if items:
            # A pair that the shuffle leaves without a correlation shows no association.
            matrix = np.nan_to_num(sample.correlations_of(_shuffled(items, rng)))
        else:
            matrix = normal_correlations(identity, sample.n, rng)
        null.append(_eigenvalues(positive_definite(matrix)))
    observed, limits = _eigenvalues(sample.matrix), np.quantile(null, QUANTILE, axis=0)
    components, factors = np.cumprod(observed > limits, axis=1).sum(axis=1).tolist()
    table = pd.DataFrame(
        {"pca": observed[0], "pca_null": limits[0], "paf": observed[1], "paf_null": limits[1]},
        pd.RangeIndex(1, len(identity) + 1, name="number"),
    )
    return ParallelAnalysis(table, components, factors, draws, "permuted" if items else "normal")


def _is_coarse_or_gappy(items: Items) -> bool:
    return bool(items.levels.min() <= MOST_ORDINAL or np.isnan(items.values).any())


def _shuffled(items: Items, rng: np.random.Generator) -> Items:
    """Each item's answers in a new order. Gaps stay put, so each pair keeps its number of rows."""
    values, codes = items.values.copy(), items.codes.copy()
    for answers, coded in zip(values, codes, strict=True):
        places = np.flatnonzero(~np.isnan(answers))
        order = rng.permutation(places)
        answers[places], coded[places] = answers[order], coded[order]
    return replace(items, values=values, codes=codes)


def _eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Falling: of the matrix, and of it with one factor's communalities on the diagonal."""
    both = np.array([matrix, matrix])
    np.fill_diagonal(both[1], solutions(matrix, 1).ravel() ** 2)
    return np.linalg.eigvalsh(both)[:, ::-1]
