"""The two scores that are more than a number."""

import math
from typing import NamedTuple

# A score cannot have one of these names, nor that of another score with one of the endings.
RESERVED = {"cell", "dataset_id", "replicate", "method", "status", "n", "n_failed"}
RESERVED |= {"convergence_rate", "convergence_rate_se"}
ENDINGS = ("_se", "_n", "_theory", "_adjusted", "_bradley")


class Estimate(NamedTuple):
    """A score that estimates a known parameter, for its bias, coverage and power.

    Without `lower` and `upper`, the interval is `estimate` ± a quantile × `se`. With only one of
    them, it is one-sided. `upper=math.inf` or `lower=-math.inf` alone asks for the one-sided
    interval from `se`.

    Attributes:
        truth: The parameter's true value.
        estimate: The method's estimate. NaN leaves the dataset out of every measure.
        se: Its standard error.
        lower: The interval's lower end.
        upper: The interval's upper end.
        df: The degrees of freedom of a t interval from `se`; a normal one unless given.
        null: The value of no effect, such as 1 for an odds ratio. Power is the share of
            intervals that exclude it.
        level: The interval's nominal coverage.
    """

    truth: float
    estimate: float
    se: float = math.nan
    lower: float | None = None
    upper: float | None = None
    df: float | None = None
    null: float = 0
    level: float = 0.95


class PValue(NamedTuple):
    """A score that is a test's p-value, for its rejection rate: the share with p ≤ alpha.

    Attributes:
        p: From 0 to 1. None or NaN is counted as missing, and never as "not rejected".
    """

    p: float | None
