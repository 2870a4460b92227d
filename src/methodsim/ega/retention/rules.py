"""The classical rules for the number of factors, side by side."""

import warnings
from typing import Any

import pandas as pd

from methodsim.core.arguments import Seed, whole_number
from methodsim.core.errors import listing
from methodsim.ega.correlations import Correlation, Sample, sample_of
from methodsim.ega.results import ParallelAnalysis
from methodsim.ega.retention.parallel import DRAWS, parallel_of
from methodsim.ega.retention.solutions import MOST_FACTORS, degrees_of_freedom, open_picks, picks


def retention(
    items: Any,
    *,
    n: int | None = None,
    correlation: Correlation = "auto",
    max_factors: int | None = None,
    draws: int = DRAWS,
    seed: Seed = None,
    progress: bool = True,
) -> pd.Series:
    """The number of factors by each rule; missing where the items are too few for it.

    Parameters
    ----------
    items, n, correlation
        As in `fit`, whose allowances for gaps and thin cells apply here too.
    max_factors
        The largest count that MAP, VSS and the BICs try. Unless it is given, the search goes on
        until it is well past every rule's optimum.
    draws, seed, progress
        Of the parallel analysis.

    Returns
    -------
    Series
        A count for each rule. `attrs["at_cap"]` lists those that picked the last count tried.
    """
    if max_factors is not None:
        max_factors = whole_number("max_factors", max_factors, 1, MOST_FACTORS)
    sample = sample_of(items, n, correlation, robust=True)
    return retention_of(sample, parallel_of(sample, draws, seed, progress), max_factors)


def retention_of(sample: Sample, parallel: ParallelAnalysis, max_factors: int | None) -> pd.Series:
    if max_factors is None:
        found, at_cap = open_picks(sample.matrix, sample.effective_n, parallel.n_components)
    else:
        found, at_cap = picks(sample.matrix, sample.effective_n, max_factors)
    if at_cap:
        cap = found[at_cap[0]] or 0
        remedy = "Raise max_factors."
        if cap == len(degrees_of_freedom(len(sample.names), cap + 1)):
            remedy = "These items allow no more."
        elif cap == MOST_FACTORS:
            remedy = "No more can be tried."
        warnings.warn(
            f"{listing(at_cap)} picked {cap}, the largest count tried. {remedy}", stacklevel=3
        )
    counts = pd.Series(eigenvalue_picks(parallel) | found, dtype="Int64", name="n_factors")
    counts.index.name, counts.attrs["at_cap"] = "rule", at_cap
    return counts


def eigenvalue_picks(parallel: ParallelAnalysis) -> dict[str, int | None]:
    return {
        "kaiser": int((parallel.eigenvalues["pca"].to_numpy() > 1 + 1e-12).sum()),
        "parallel_pca": parallel.n_components,
        "parallel_paf": parallel.n_factors,
    }
