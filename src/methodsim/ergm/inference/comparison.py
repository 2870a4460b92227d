"""Fits side by side, and likelihood-ratio tests between nested ones."""

import warnings
from collections.abc import Mapping
from dataclasses import astuple
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from methodsim.core.errors import InputError, listing
from methodsim.ergm.inference.estimation import Likelihood
from methodsim.ergm.results import Comparison, Fit
from methodsim.ergm.space.sample_space import space_of
from methodsim.ergm.terms.model import Model
from methodsim.stats.likelihood_ratio import LRTest


def lr_test(a: Fit, b: Fit) -> LRTest:
    """Test the smaller of two nested fits to the same networks against the larger."""
    small, large = sorted((a, b), key=lambda fit: len(fit.params))
    if not _same_networks(small, large):
        raise InputError("a likelihood-ratio test needs two fits to the same networks.")
    if len(small.params) == len(large.params):
        raise InputError("the fits have equally many terms, so neither is nested in the other.")
    if (extra := _extra_terms(small, large)) and not _spans(large.model, small.model, extra):
        names = listing(small.params.index[extra])
        raise InputError(f"the fits are not nested: the larger one lacks {names}.")
    if not large.mle_exists:
        warnings.warn(
            f"There is no finite estimate of {listing(large.divergent)}. The likelihood ratio uses "
            "the supremum, and its χ² p-value is only a rough guide.",
            stacklevel=2,
        )
    statistic, df = max(2 * (large.llf - small.llf), 0.0), len(large.params) - len(small.params)
    return LRTest(statistic, df, float(chdtrc(df, statistic)), f"χ²({df})")


def compare(fits: Mapping[str, Fit], alpha: float = 0.05) -> Comparison:
    """Named fits side by side, with a test wherever one adds terms to another on its networks."""
    if not (isinstance(fits, Mapping) and fits):
        raise InputError("compare takes a dict from names to fits.")
    coefficients = pd.concat(
        {name: fit.table(alpha) for name, fit in fits.items()}, names=["model"]
    )
    measures = pd.DataFrame(
        [
            (len(fit.sample.sizes), len(fit.params), fit.llf, fit.aic, fit.bic, fit.mle_exists)
            for fit in fits.values()
        ],
        pd.Index(list(fits), name="model"),
        ["networks", "terms", "llf", "aic", "bic", "mle_exists"],
    )
    tests = [
        (a, b, *astuple(lr_test(small, large))[:3])
        for (a, small), (b, large) in permutations(fits.items(), 2)
        if len(small.params) < len(large.params)
        and _same_networks(small, large)
        and not _extra_terms(small, large)
    ]
    columns = ["smaller", "larger", "chisq", "df", "p"]
    return Comparison(coefficients, measures, pd.DataFrame(tests, columns=columns), alpha)


def _same_networks(a: Fit, b: Fit) -> bool:
    return (
        a.sample.directed == b.sample.directed
        and np.array_equal(a.sample.sizes, b.sample.sizes)
        and all(np.array_equal(y, b.sample.stacks[size]) for size, y in a.sample.stacks.items())
    )


def _extra_terms(small: Fit, large: Fit) -> list[int]:
    """The positions of the terms of `small` that `large` lacks, or has on other attributes."""
    known = dict(zip(large.model.terms, large.model.values.T, strict=True))
    own = enumerate(zip(small.model.terms, small.model.values.T, strict=True))
    return [j for j, (term, values) in own if not np.array_equal(values, known.get(term, []))]


def _spans(large: Model, small: Model, extra: list[int]) -> bool:
    """Whether those terms follow from the larger model's, as triangle does from its two kinds."""
    both = large.extended(small, extra)
    likelihood = Likelihood(space_of(both), np.zeros((len(both.sizes), len(both.terms))))
    return likelihood.flat_directions().shape[1] == len(extra)
