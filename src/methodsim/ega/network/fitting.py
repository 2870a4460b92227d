"""Exploratory Graph Analysis (Golino and Epskamp 2017)."""

from typing import Any

import numpy as np
import pandas as pd

from methodsim.ega.correlations import Correlation, Sample, sample_of
from methodsim.ega.network.dimensions import find_dimensions, tefi
from methodsim.ega.network.selection import GRID, select_network
from methodsim.ega.results import Fit


def fit(
    items: Any,
    *,
    n: int | None = None,
    correlation: Correlation = "auto",
    gamma: float | None = None,
) -> Fit:
    """Estimate the dimensions of `items`, a frame or array with a column per item.

    With `n`, `items` is the correlation matrix of that many rows. "auto" treats an item of up to
    7 values as ordinal. EBIC's `gamma`, unless given, falls from 0.5 while an item has no edge.
    """
    return fit_sample(sample_of(items, n, correlation), gamma)


def fit_sample(sample: Sample, gamma: float | None) -> Fit:
    network = select_network(sample.matrix, sample.n, gamma)
    return Fit(
        **structure_of(network.weights, sample),
        correlations=pd.DataFrame(sample.matrix, sample.names, sample.names),
        correlation=sample.kind,
        repaired=sample.repaired,
        nobs=sample.n,
        penalty=network.penalty,
        grid_end={0: "smallest", len(GRID) - 1: "largest"}.get(network.position),
        gamma=network.gamma,
    )


def structure_of(weights: np.ndarray, sample: Sample) -> dict[str, Any]:
    """The fields of a `Structure`."""
    labels, by_check = find_dimensions(weights, sample.matrix)
    dimensions = pd.arrays.IntegerArray(labels, labels == 0)
    return {
        "network": pd.DataFrame(weights, sample.names, sample.names),
        "membership": pd.Series(dimensions, sample.names.rename("item"), name="dimension"),
        "n_dimensions": int(labels.max()),
        "unidimensional": by_check,
        "tefi": tefi(sample.matrix, labels),
    }
