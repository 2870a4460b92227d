"""The studentized range, for many values at once. scipy's takes milliseconds for each.

P(Q > q) is the mean of P(range > q s) over s = √(χ²/df). Both that and the range's own tail are
integrals of smooth, quickly decaying functions, for which the trapezoid rule is very accurate.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

WIDEST = 24.0  # past this, the range's tail is the sum of the pairs' tails
AT_ONCE = 500
DEGREE = 24
# Values of z, and at each the tail of a family's largest normal statistic over that of one.
Excess = tuple[np.ndarray, np.ndarray]


def tukey_p(t: np.ndarray, k: int, df: np.ndarray) -> np.ndarray:
    """The chance that some pair among k means has a t statistic as large."""
    return 2 * special.stdtr(df, -np.abs(t)) if k == 2 else largest_p(t, of_range(k), df)


def largest_p(t: np.ndarray, excess: Excess, df: np.ndarray) -> np.ndarray:
    """The chance that some t statistic of a family is as large."""
    if len(t) > AT_ONCE:
        parts = (slice(i, i + AT_ONCE) for i in range(0, len(t), AT_ONCE))
        return np.concatenate([largest_p(t[part], excess, df[part]) for part in parts])
    t, df = np.abs(t)[:, None], np.minimum(df, 1e8)[:, None]
    spread = 7 / np.sqrt(2 * df)
    low, high = -np.log1p(t * t / df) / 2 - spread - 16 / df, np.log1p(spread)
    nodes = np.linspace(0, 1, 200 if excess[1][-1] < 4900 else 320)  # many means' range varies less
    log_s = low + (high - low) * nodes
    density = np.exp(df * (log_s - np.expm1(2 * log_s) / 2))
    half = df / 2
    # Stirling's series where the exact constant would cancel.
    exact = half * np.log(half) - half - special.gammaln(half)
    constant = np.where(half < 1e3, exact, np.log(half / (2 * np.pi)) / 2 - 1 / (12 * half))
    z = t * np.exp(log_s)
    tail = 2 * special.ndtr(-z) * np.interp(z, *excess)
    weights = 2 * np.exp(constant) * (high - low) * nodes[1]
    return np.minimum((weights * density * tail).sum(axis=1), 1)


def largest_critical(alpha: float, excess: Excess, df: np.ndarray) -> np.ndarray:
    """The t at which `largest_p` is alpha."""
    distinct, which = np.unique(df.round(6), return_inverse=True)
    if len(distinct) <= DEGREE:
        log_p = _log_level(alpha, excess, distinct)[which]
    else:  # it changes slowly with the df
        ends = distinct[[-1, 0]] ** -0.5
        curve = Chebyshev.interpolate(lambda x: _log_level(alpha, excess, x**-2), DEGREE, ends)
        log_p = curve(df**-0.5)
    return -special.stdtrit(df, np.exp(log_p) / 2)


def _log_level(alpha: float, excess: Excess, df: np.ndarray) -> np.ndarray:
    """The log of the level of each pair's t test, by the secant method from Bonferroni's."""

    def miss(log_p: np.ndarray) -> np.ndarray:
        return np.log(largest_p(special.stdtrit(df, np.exp(log_p) / 2), excess, df) / alpha)

    before = np.full(len(df), np.log(alpha / excess[1].max()))
    missed = miss(before)
    now = before - missed
    for _ in range(20):
        missing = miss(now)
        moving = np.abs(missing) > 1e-9
        if not moving.any():
            break
        slope = np.divide(now - before, missing - missed, out=np.zeros(len(now)), where=moving)
        before, missed, now = now, missing, now - missing * slope
    return now


@lru_cache(maxsize=16)
def of_range(k: int) -> Excess:
    """From P(the range of k normals > w), over that for two, where w is √2 z."""

    def log_ratio(w: np.ndarray) -> np.ndarray:
        z, step = np.linspace(-8, WIDEST, 500, retstep=True)  # the largest of the k
        below = special.ndtr(z)
        with np.errstate(divide="ignore"):
            near = np.log1p(-np.minimum(special.ndtr(z - w[:, None]) / below, 1))
        largest = k * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) * below ** (k - 1)
        return np.log(step * -np.expm1((k - 1) * near) @ largest / special.erfc(w / 2))

    w = np.linspace(0, WIDEST, 20_001)
    return w / np.sqrt(2), np.exp(Chebyshev.interpolate(log_ratio, 160, [0, WIDEST])(w))
