"""Bootstrap EGA and the stability of its dimensions (Christensen and Golino 2021)."""

import warnings
from collections import Counter
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed, check_choice, whole_number
from methodsim.core.errors import FitError, InputError
from methodsim.ega.correlations import (
    Correlation,
    Sample,
    check_defined,
    correlate,
    normal_correlations,
    pairs_of,
    positive_definite,
    rank_correlations,
    sample_of,
)
from methodsim.ega.items import Items
from methodsim.ega.network.dimensions import find_dimensions
from methodsim.ega.network.fitting import fit_sample, structure_of
from methodsim.ega.network.selection import select_network
from methodsim.ega.progress import counted
from methodsim.ega.results import Bootstrap, Structure
from methodsim.ega.retention.parallel import MOST_DRAWS

Scheme = Literal["parametric", "resampling"]
MOST_WEIGHTS = 300_000_000  # replicates × pairs of items, all kept for the median


def bootstrap(
    items: Any,
    n: int = 500,
    *,
    method: Scheme = "parametric",
    seed: Seed = None,
    correlation: Correlation = "auto",
    gamma: float | None = None,
    sample_size: int | None = None,
    progress: bool = True,
) -> Bootstrap:
    """Repeat the whole EGA on `n` replicates of `items`.

    "parametric" draws normal data with the items' correlations, and "resampling" draws rows.
    With `sample_size`, `items` is a correlation matrix. Failed replicates are counted and left out.
    """
    sample = sample_of(items, sample_size, correlation)
    return bootstrap_of(sample, n, method, seed, gamma, progress)


def bootstrap_of(
    sample: Sample, n: int, method: Scheme, seed: Seed, gamma: float | None, progress: bool
) -> Bootstrap:
    check_choice("method", method, get_args(Scheme))
    if method == "resampling" and sample.items is None:
        raise InputError("resampling needs the answers, not a correlation matrix.")
    pairs = pairs_of(len(sample.names))
    most = min(MOST_DRAWS, MOST_WEIGHTS // len(pairs[0]))
    n, rng = whole_number("the number of replicates", n, 1, most), np.random.default_rng(seed)
    original, root = fit_sample(sample, gamma), np.linalg.cholesky(sample.matrix)
    target = original.membership.to_numpy(int, na_value=0)

    weights, labels = np.empty((n, len(pairs[0])), np.float32), list[np.ndarray]()
    failures = Counter[str]()
    for _ in counted(n, "bootstrap", progress):
        try:
            matrix = positive_definite(_replicate(sample, method, root, rng))
            network = select_network(matrix, sample.n, gamma).weights
        except (FitError, InputError) as error:
            failures[str(error)] += 1
            continue
        weights[len(labels)] = network[pairs]
        labels.append(align(find_dimensions(network, matrix)[0], target))
    if failures:
        cause = f"most often because {failures.most_common(1)[0][0]}"
        if not labels:
            raise FitError(f"every replicate failed, {cause}")
        share = f"{failures.total()} of {n} replicates ({failures.total() / n:.1%})"
        warnings.warn(f"{share} failed and were left out, {cause}", stacklevel=3)

    typical = np.zeros_like(sample.matrix)
    typical[pairs] = np.median(weights[: len(labels)], axis=0, overwrite_input=True)
    return Bootstrap(
        original=original,
        typical=Structure(**structure_of(typical + typical.T, sample)),
        method=method,
        n=n,
        n_failed=failures.total(),
        **_shares(np.array(labels), target, original.membership.index),
    )


def align(labels: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A replicate's communities under the names of the `target` dimensions; 0 stays unassigned.

    The purest community chooses first, then the largest. One whose dimension is taken gets a
    new number. Ties go by first appearance, so the communities' own numbers do not matter.
    """
    shared = np.zeros((labels.max() + 1, target.max() + 1), int)
    np.add.at(shared, (labels, target), 1)
    shared[:, 0] = 0
    sizes = shared.sum(axis=1)
    together = (shared * (shared - 1)).sum(axis=1) / np.maximum(sizes * (sizes - 1), 1)
    purity = np.where(sizes < 3, 0, together)
    communities = [community for community in dict.fromkeys(labels.tolist()) if community]
    names, fresh = np.zeros(len(shared), int), target.max() + 1
    for community in sorted(communities, key=lambda c: (-purity[c], -sizes[c])):
        name = shared[community].argmax()
        if name == 0 or name in names:
            name, fresh = fresh, fresh + 1
        names[community] = name
    return names[labels]


def _replicate(
    sample: Sample, method: Scheme, root: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    if method == "resampling" and sample.items:
        rows = rng.integers(sample.n, size=sample.n)
        items = Items.of(sample.names, sample.items.values.take(rows, axis=1))
        matrix = correlate(items, sample.ordinal, sample.spearman)
        check_defined(sample.names, matrix)
        return matrix
    if sample.spearman:
        return rank_correlations(root @ rng.standard_normal((len(root), sample.n)))
    return normal_correlations(root, sample.n, rng)


def _shares(labels: np.ndarray, target: np.ndarray, items: pd.Index) -> dict[str, Any]:
    """The summaries of aligned `labels`, which have a row per replicate."""
    counts = pd.Series([len(set(row) - {0}) for row in labels.tolist()], name="n_dimensions")
    same = labels == target
    dimensions = pd.RangeIndex(1, target.max() + 1, name="dimension")
    whole = [same[:, target == dimension].all(axis=1).mean() for dimension in dimensions]
    homes = {str(d): (labels == d).mean(axis=0) for d in dimensions}
    homes["other"] = (labels > len(dimensions)).mean(axis=0)
    homes["unassigned"] = (labels == 0).mean(axis=0)
    stability = np.where(target > 0, same.mean(axis=0), np.nan)
    return {
        "frequency": counts.value_counts(normalize=True).sort_index().rename("frequency"),
        "item_stability": pd.Series(stability, items, name="stability"),
        "structural_consistency": pd.Series(whole, dimensions, float, "structural_consistency"),
        "item_dimensions": pd.DataFrame(homes, items),
    }
