"""Fit a model to networks, or only count its statistics."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from methodsim.ergm.inference.estimation import Likelihood
from methodsim.ergm.results import Fit
from methodsim.ergm.space.sample_space import space_of
from methodsim.ergm.terms.model import model_of
from methodsim.ergm.terms.sample import as_sample


def fit(networks: Any, terms: str, attributes: Any = None, directed: bool | None = None) -> Fit:
    """The exact MLE for independent networks that share their parameters.

    `networks` is an adjacency matrix, a labelled frame or an igraph graph, or a list or dict of
    them, of any sizes. `terms` is in ergm's syntax. `attributes` holds, for each network, a frame
    or a dict with a value per node; graphs bring their own. Matrices are directed unless
    `directed` is False.
    """
    sample = as_sample(networks, attributes, directed)
    model = model_of(terms, sample)
    space = space_of(model)  # first: it refuses at once what would take long to count
    likelihood = Likelihood(space, model.statistics(sample.stacks))
    likelihood.check_identified(model.labels)
    params, cov, llf = likelihood.maximum() or likelihood.supremum()
    index = pd.Index(model.labels, name="term")
    result = Fit(
        pd.Series(params, index, name="estimate"),
        pd.Series(np.sqrt(cov.diagonal()), index, name="se"),
        llf,
        bool(np.isfinite(params).all()),
        cov,
        model,
        sample,
    )
    if not result.mle_exists:
        warnings.warn(result.caveat, stacklevel=2)
    return result


def statistics(
    networks: Any, terms: str, attributes: Any = None, directed: bool | None = None
) -> pd.DataFrame:
    """A row per network, of any size, and a column per statistic. Arguments as for `fit`."""
    sample = as_sample(networks, attributes, directed)
    model = model_of(terms, sample)
    index = pd.Index(sample.labels, name="network", tupleize_cols=False)
    return pd.DataFrame(model.statistics(sample.stacks), index, model.labels)
