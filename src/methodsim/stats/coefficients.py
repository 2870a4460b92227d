"""The table of estimates with their Wald tests and intervals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from methodsim.core.arguments import check_share


def coefficient_table(
    estimate: Any, se: Any, df: Any = None, alpha: float = 0.05, index: Any = None
) -> pd.DataFrame:
    """Test each estimate against zero, and give its two-sided interval of level 1 − `alpha`.

    With `df`, one number or one for each estimate, the columns are estimate, se, df, t, p, lower
    and upper. Without, the law is the normal one, and z stands in place of df and t. The rows are
    named by `index`, or else as `estimate` is if that is a Series.
    """
    check_share("alpha", alpha)
    if index is None and isinstance(estimate, pd.Series):
        index = estimate.index
    estimate, se = np.asarray(estimate, float), np.asarray(se, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = estimate / se
    if df is None:
        test = {"z": ratio, "p": 2 * special.ndtr(-np.abs(ratio))}
        margin = -special.ndtri(alpha / 2) * se
    else:
        df = np.full(estimate.shape, df, float)
        test = {"df": df, "t": ratio, "p": 2 * special.stdtr(df, -np.abs(ratio))}
        margin = -special.stdtrit(df, alpha / 2) * se
    interval = {"lower": estimate - margin, "upper": estimate + margin}
    return pd.DataFrame({"estimate": estimate, "se": se, **test, **interval}, index)
