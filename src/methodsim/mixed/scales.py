"""Choosing a transformation of the response by likelihood."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from methodsim.core.arguments import check_choice
from methodsim.core.errors import InputError
from methodsim.mixed.fitting import fit
from methodsim.mixed.formula.parsing import split
from methodsim.mixed.formula.transforms import TRANSFORMS
from methodsim.mixed.inference.selection import CRITERIA, Comparison, ranked
from methodsim.mixed.results import Fit


def compare_transforms(
    formula: str,
    data: pd.DataFrame,
    transforms: Sequence[str] = ("none", "sqrt", "log"),
    residual: str | None = None,
    weights: str | None = None,
    criterion: str = "aic",
) -> Comparison:
    """Fit one model by ML to several transformations of its response, and rank them.

    `formula`, `data`, `residual` and `weights` are those of `fit`. `transforms` are among none,
    log, log10, log2, log1p, sqrt and logit. Each log-likelihood in the table includes the log of
    the Jacobian, so all are densities of the response as `formula` has it. The result's `fits` are
    on their own scales; refit the best by REML before testing.
    """
    check_choice("criterion", criterion, CRITERIA)
    if isinstance(transforms, str) or not len(transforms):
        raise InputError("give the transformations as a list, such as ['none', 'log'].")
    for name in transforms:
        check_choice("transformation", name, TRANSFORMS)
    plain = fit(formula, data, residual, "ml", weights)
    response, terms = split(formula, "~")
    fits = dict.fromkeys(transforms, plain)
    for name in [name for name in fits if name != "none"]:
        text = f"{TRANSFORMS[name].text.format(response)} ~ {terms}"
        fits[name] = fit(text, data, residual, "ml", weights)
    return with_jacobians(fits, plain.solution.y, criterion)


def with_jacobians(fits: Mapping[str, Fit], y: np.ndarray, criterion: str) -> Comparison:
    """Rank ML fits to transformations of y, each under its transformation's name."""
    jacobians = {}
    for name, found in fits.items():
        if found.solution.design.fixed.offsets:
            raise InputError("an offset belongs to one scale, so the scales cannot be compared.")
        with np.errstate(divide="ignore"):
            jacobians[name] = np.log(TRANSFORMS[name].derivative(y)).sum()
        if not np.isfinite(jacobians[name]):
            raise InputError(
                f"{name} has no likelihood where the response is 0. Add a constant to the response."
            )
    return ranked(fits, criterion, jacobians)
