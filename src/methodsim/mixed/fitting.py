"""Fit a linear mixed model."""

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError
from methodsim.mixed.estimation.design import build, solve
from methodsim.mixed.formula.parsing import parse
from methodsim.mixed.results import Fit, is_reml


def fit(
    formula: str,
    data: pd.DataFrame,
    residual: str | None = None,
    method: str = "reml",
    weights: str | None = None,
) -> Fit:
    """Fit a linear mixed model. Rows with a missing value in a column that is used are dropped.

    `formula` is written as in lme4, as "y ~ variety*C(week) + (1|block)", and `method` is "reml"
    or "ml". `residual` is diag(factor); cs, ar1, toep or us of (time|subject); in a field,
    "ar1(row) * ar1(column)", or exponential, spherical or gaussian of (row, column), which take
    nugget=True; or a product of one of those with diag. With by=arm in its brackets, each arm has
    its own parameters. `weights` is a column, or a formula such as "1/se^2": a row's residual
    variance is divided by its weight.
    """
    reml = is_reml(method)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"the data must be a pandas DataFrame, not {type(data).__name__}.")
    parsed = parse(formula, residual, data.columns, weights)
    # A copy that costs nothing, and that later changes to the caller's frame leave alone.
    given = data.copy(deep=False)
    design, evaluator = build(parsed, given, complete_rows(given[parsed.names.used]))
    return Fit(solve(design, evaluator.response(parsed.response), reml))


def complete_rows(frame: pd.DataFrame) -> np.ndarray:
    missing = frame.isna().to_numpy()
    rows = np.flatnonzero(~missing.any(axis=1))
    if not len(rows):
        empty = frame.columns[missing.all(axis=0)]
        cause = f": {empty[0]!r} is empty" if len(frame) and len(empty) else ""
        raise InputError(f"no row has every value that the model uses{cause}.")
    return rows
