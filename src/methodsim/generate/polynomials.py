"""Fleishman's cubic of a normal variable, and Vale and Maurelli's correlation of two."""

from functools import lru_cache

import numpy as np
import scipy
from numpy.polynomial import polynomial

from methodsim.core.errors import InputError
from methodsim.generate.correlations import ROUNDING, OutOfReach, between

Cubic = tuple[float, float, float, float]

NORMAL: Cubic = (0.0, 1.0, 0.0, 0.0)
# Rounded down from the largest skew of any cubic.
MAX_SKEW = 6.48


@lru_cache(maxsize=4096)
def _fleishman(skew: float, kurtosis: float) -> Cubic:
    if not np.isfinite([skew, kurtosis]).all():
        raise InputError("`skew` and `kurtosis` must be finite numbers.")
    if skew == 0 and kurtosis == 0:
        return NORMAL
    if abs(skew) > MAX_SKEW:
        raise InputError(
            f"A skew of {skew:g} is beyond Fleishman's polynomials, whose skew lies "
            f"{between(-MAX_SKEW, MAX_SKEW)}. `with_margins` takes any distribution."
        )
    roots = _roots(abs(skew), kurtosis)
    if not roots:
        raise InputError(_why_not(skew, kurtosis))
    # b + 3d is the correlation of the cubic with its normal variable.
    b, c, d = max(roots, key=lambda root: root[0] + 3 * root[2]).tolist()
    c *= float(np.sign(skew))
    return -c, b, c, d


def fleishman(skew: float, kurtosis: float) -> Cubic:
    """The coefficients of Y = a + bZ + cZ² + dZ³, for a standard normal Z.

    Fleishman's equations have several solutions, which are different distributions with the
    same four moments. This is the one whose Y correlates most with Z.

    Parameters
    ----------
    skew, kurtosis
        The skew and the excess kurtosis of Y. Its mean is 0 and its variance is 1.

    Returns
    -------
    The tuple (a, b, c, d).
    """
    return _fleishman(float(skew), float(kurtosis))


def _moments(b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Fleishman's equations: the variance, and at a variance of 1 the skew and kurtosis."""
    variance = b**2 + 6 * b * d + 2 * c**2 + 15 * d**2
    skew = 2 * c * (b**2 + 24 * b * d + 105 * d**2 + 2)
    kurtosis = 24 * (
        b * d + c**2 * (1 + b**2 + 28 * b * d) + d**2 * (12 + 48 * b * d + 141 * c**2 + 225 * d**2)
    )
    return np.array([variance, skew, kurtosis])


def _cubics_with_skew(skew: float, points: int) -> np.ndarray:
    """Points (b, c, d) along the curve of all cubics with variance 1 and this skew (≥ 0).

    A variance of 1 means (b + 3d)² + 6d² = 1 - 2c², a circle for each c. At each angle of it,
    the skew is 2c(q(1 - 2c²) + 2) with q below, which is a cubic equation in v = skew / c.
    The shape is 3 × angles × the 3 roots of that equation, with NaN where a root is no solution.
    """
    angle = np.linspace(-np.pi / 2, np.pi / 2, points, endpoint=False)[:, None]
    cos, sin = np.cos(angle), np.sin(angle)
    q = cos**2 + 3 * np.sqrt(6) * cos * sin + 7 * sin**2
    companion = np.zeros((points, 3, 3))
    companion[:, 0] = np.hstack([2 * (q + 2), 0 * q, -4 * q * skew**2])
    companion[:, 1, 0] = companion[:, 2, 1] = 1
    v = np.sort(np.linalg.eigvals(companion), axis=1)
    c = skew / np.where((v.imag == 0) & (v.real > np.sqrt(2) * skew), v.real, np.nan)
    radius = np.sqrt(np.maximum(1 - 2 * c**2, 0))
    d = radius * sin / np.sqrt(6)
    return np.array([radius * cos - 3 * d, c, d])


def _roots(skew: float, kurtosis: float) -> list[np.ndarray]:
    """Every solution (b, c, d), some more than once, with b + 3d ≥ 0."""
    curve = _cubics_with_skew(skew, 1000)
    miss = np.nan_to_num(np.abs(_moments(*curve)[2] - kurtosis), nan=np.inf)
    nearest = (miss <= np.roll(miss, 1, axis=0)) & (miss < np.roll(miss, -1, axis=0))
    # Starting on both sides separates two solutions that lie close together.
    starts = (np.roll(nearest, 1, axis=0) | np.roll(nearest, -1, axis=0)) & np.isfinite(miss)
    roots = []
    for start in curve[:, starts].T:
        found = scipy.optimize.root(
            lambda x: _moments(*x) - [1, skew, kurtosis], start, method="lm", tol=1e-15
        )
        if np.abs(found.fun).max() < ROUNDING:
            b, c, d = found.x
            # Replacing Z by -Z gives the same distribution.
            roots.append(np.array([b, c, d] if b + 3 * d >= 0 else [-b, c, -d]))
    return roots


def _why_not(skew: float, kurtosis: float) -> str:
    reached = _moments(*_cubics_with_skew(abs(skew), 20_000))[2]
    request = f"a skew of {skew:g} and an excess kurtosis of {kurtosis:g}"
    limits = (
        "At this skew, Fleishman's polynomials reach an excess kurtosis "
        f"{between(np.nanmin(reached), np.nanmax(reached))}."
    )
    if kurtosis < skew**2 - 2:
        return f"No distribution has {request}. {limits}"
    return f"No cubic has {request}. {limits} `with_margins` takes any distribution."


def normal_correlation(first: Cubic, second: Cubic, target: float) -> float:
    """The correlation of two normal variables at which their cubics correlate at `target`.

    Where several serve, it is the one nearest to zero.
    """
    (_, b1, c1, d1), (_, b2, c2, d2) = first, second
    series = np.array([0, (b1 + 3 * d1) * (b2 + 3 * d2), 2 * c1 * c2, 6 * d1 * d2])
    series[np.abs(series) < 1e-15] = 0

    def excess(rho: float) -> float:
        return series[1] * rho + series[2] * rho**2 + series[3] * rho**3 - target

    # Between its turning points the correlation is monotone.
    turns = polynomial.polyroots(polynomial.polyder(series))
    ends = sorted([-1, 0, 1, *(turn.real for turn in turns if turn.imag == 0 and abs(turn) < 1)])
    misses = [excess(end) for end in ends]
    roots = [end for end, miss in zip(ends, misses, strict=True) if abs(miss) < ROUNDING]
    for k in range(len(ends) - 1):
        if misses[k] * misses[k + 1] < 0:
            roots.append(scipy.optimize.brentq(excess, ends[k], ends[k + 1], xtol=1e-15))
    if not roots:
        raise OutOfReach(min(misses) + target, max(misses) + target)
    return min(roots, key=abs)
