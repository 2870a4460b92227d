"""Fit a linear mixed model."""

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError
from methodsim.mixed.estimation.design import build, solve
from methodsim.mixed.formula.parsing import parse
from methodsim.mixed.results import Fit, is_reml


def fit(formula: str, data: pd.DataFrame, residual: str | None = None, method: str = "reml") -> Fit:
    """Fit a formula such as "y ~ variety*C(week) + (1|block)" by "reml" or "ml".

    `residual` is diag(factor), or cs, ar1, toep or us of (time|subject), or a product such as
    "ar1(week|plot) * diag(week)". Rows with a missing value in a column that is used are dropped.
    """
    reml = is_reml(method)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"the data must be a pandas DataFrame, not {type(data).__name__}.")
    parsed = parse(formula, residual, data.columns)
    used = data[parsed.names.used]
    design, evaluator = build(parsed, used, complete_rows(used))
    return Fit(solve(design, evaluator.response(parsed.response), reml))


def complete_rows(frame: pd.DataFrame) -> np.ndarray:
    missing = frame.isna().to_numpy()
    rows = np.flatnonzero(~missing.any(axis=1))
    if not len(rows):
        empty = frame.columns[missing.all(axis=0)]
        cause = f": {empty[0]!r} is empty" if len(frame) and len(empty) else ""
        raise InputError(f"no row has every value that the model uses{cause}.")
    return rows
