"""Bootstrap EGA and the stability of its dimensions (Christensen and Golino 2021)."""

import warnings
from collections import Counter
from typing import Any, get_args

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed, check_choice, whole_number
from methodsim.core.errors import FitError, InputError
from methodsim.ega.correlations import Correlation, Sample, pairs_of, positive_definite, sample_of
from methodsim.ega.network.dimensions import Algorithm, Check, find_dimensions
from methodsim.ega.network.fitting import fit_sample, is_robust, structure_of
from methodsim.ega.network.replicates import Replicates, Scheme
from methodsim.ega.network.selection import select_network
from methodsim.ega.progress import counted
from methodsim.ega.results import Bootstrap, Structure
from methodsim.ega.retention.parallel import MOST_DRAWS
from methodsim.ega.sufficiency.check import ReplicateCheck

MOST_WEIGHTS = 300_000_000  # replicates × pairs of items, all kept for the median


def bootstrap(
    items: Any,
    n: int = 500,
    *,
    method: Scheme = "parametric",
    seed: Seed = None,
    correlation: Correlation = "auto",
    gamma: float | None = None,
    check: Check = "sufficiency",
    algorithm: Algorithm = "walktrap",
    sample_size: int | None = None,
    progress: bool = True,
) -> Bootstrap:
    """Repeat the whole EGA on `n` replicates of `items`.

    Parameters
    ----------
    items, correlation, gamma, check, algorithm
        As in `fit`.
    n
        The number of replicates. Those that fail are counted and left out.
    method
        "resampling" draws rows. "parametric" draws new answers with the items' correlations,
        margins and gaps; under EGAnet's checks they are complete and normal, as in EGAnet.
    seed
        A number or a generator, to repeat a result.
    sample_size
        The number of rows, if `items` is a correlation matrix.
    progress
        Whether a long run reports to stderr.

    Returns
    -------
    Bootstrap
        How often each number of dimensions was found, and how stable each item and dimension is.
    """
    sample = sample_of(items, sample_size, correlation, robust=is_robust(check))
    return bootstrap_of(sample, n, method, seed, gamma, check, algorithm, progress)


def bootstrap_of(
    sample: Sample,
    n: int,
    method: Scheme,
    seed: Seed,
    gamma: float | None,
    check: Check,
    algorithm: Algorithm,
    progress: bool,
) -> Bootstrap:
    check_choice("method", method, get_args(Scheme))
    if method == "resampling" and sample.items is None:
        raise InputError("resampling needs the answers, not a correlation matrix.")
    pairs = pairs_of(len(sample.names))
    most = min(MOST_DRAWS, MOST_WEIGHTS // len(pairs[0]))
    n, rng = whole_number("the number of replicates", n, 1, most), np.random.default_rng(seed)
    original = fit_sample(sample, gamma, check, algorithm)
    target = original.membership.to_numpy(int, na_value=0)
    by_sufficiency = original.decided_by == "sufficiency"
    replicates, tests = Replicates(sample, method, is_robust(check)), None
    if replicates.evidence:
        kept = original.n_dimensions if by_sufficiency or original.n_dimensions == 1 else None
        tests = ReplicateCheck(replicates.evidence, kept)

    weights, labels = np.empty((n, len(pairs[0])), np.float32), list[np.ndarray]()
    failures = Counter[str]()
    for _ in counted(n, "bootstrap", progress):
        try:
            matrix, evidence = replicates.draw(rng)
            matrix = positive_definite(matrix)
            network = select_network(matrix, sample.effective_n, gamma).weights
        except (FitError, InputError) as error:
            failures[str(error)] += 1
            continue
        weights[len(labels)] = network[pairs]
        found = find_dimensions(network, matrix, check, algorithm, hurried=True).labels
        fewer = tests.sufficient(evidence, found.max()) if tests and evidence else None
        labels.append(align(found if fewer is None else fewer, target))
    if failures:
        cause = f"most often because {failures.most_common(1)[0][0]}"
        if not labels:
            raise FitError(f"every replicate failed, {cause}")
        share = f"{failures.total()} of {n} replicates ({failures.total() / n:.1%})"
        warnings.warn(f"{share} failed and were left out, {cause}", stacklevel=3)

    typical = np.zeros_like(sample.matrix)
    typical[pairs] = np.median(weights[: len(labels)], axis=0, overwrite_input=True)
    typical = typical + typical.T
    found, step, _ = find_dimensions(typical, sample.matrix, check, algorithm)
    if by_sufficiency:  # as in EGAnet, the typical network's check is that of the sample
        found, step = target, "sufficiency"
    return Bootstrap(
        original=original,
        typical=Structure(**structure_of(typical, found, step, sample)),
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
