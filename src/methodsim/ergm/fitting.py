"""Fit a model to networks, or only count its statistics."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from methodsim.ergm.inference.offsets import given_offsets, likelihood_of, with_offsets
from methodsim.ergm.results import Fit
from methodsim.ergm.terms.model import model_of
from methodsim.ergm.terms.sample import as_sample


def fit(
    networks: Any,
    terms: str,
    attributes: Any = None,
    directed: bool | None = None,
    *,
    covariates: Any = None,
    offsets: Any = None,
) -> Fit:
    """The exact MLE for independent networks that share their parameters.

    Args:
        networks: An adjacency matrix, a labelled frame or an igraph graph, or a list or dict of
            them, of any sizes. Or a `Sample`, from `waves` or from `Fit.simulate`.
        terms: The model, in ergm's syntax.
        attributes: For each network, a frame or a dict with a value per node. Graphs bring their
            own.
        directed: Matrices are directed unless this is False.
        covariates: For `edgecov`, a dict from each covariate's name to its matrices, which are
            given as `networks` is. A single matrix serves every network.
        offsets: The coefficients of the terms inside `offset()`, in order or by their labels.
            An infinite one forbids all graphs but those at that end of its statistic.

    Returns:
        The estimates, with a warning if some are not finite.
    """
    sample = as_sample(networks, attributes, directed, covariates)
    model = model_of(terms, sample)
    fixed = given_offsets(model, offsets)
    likelihood, constant = likelihood_of(model, sample, fixed)
    index = pd.Index(model.labels, name="term")
    likelihood.check_identified([label for label in model.labels if label not in fixed])
    found = likelihood.maximum() or likelihood.supremum()
    params, cov = with_offsets(model.labels, fixed, found)
    result = Fit(
        pd.Series(params, index, name="estimate"),
        pd.Series(np.sqrt(cov.diagonal()), index, name="se"),
        found.llf + constant,
        bool(np.isfinite(found.params).all()),
        cov,
        model,
        sample,
    )
    if not result.mle_exists:
        warnings.warn(result.caveat, stacklevel=2)
    return result


def statistics(
    networks: Any,
    terms: str,
    attributes: Any = None,
    directed: bool | None = None,
    *,
    covariates: Any = None,
) -> pd.DataFrame:
    """A row per network, of any size, and a column per statistic. Arguments as for `fit`."""
    sample = as_sample(networks, attributes, directed, covariates)
    model = model_of(terms, sample)
    index = pd.Index(sample.labels, name="network", tupleize_cols=False)
    return pd.DataFrame(model.statistics(sample.stacks), index, model.labels)
