"""A margin as an increasing function of a normal variable, and the correlation of two margins.

With the functions expanded in orthonormal Hermite polynomials, normal variables that correlate
at ρ give the correlation Σ aₖ bₖ ρᵏ (Mehler's formula). So a margin is expanded once, and each
pair only needs the root of a polynomial.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from methodsim.generate.correlations import OutOfReach

TERMS = 1000
# Up to this ρ the terms that are left out add less than 2e-9, whatever the margins.
SERIES_LIMIT = 0.98
# The normal scores at which a continuous margin is evaluated.
GRID = np.linspace(-8, 8, 4001)
MAX_STEPS = 1000


def _density(z: np.ndarray) -> np.ndarray:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _hermite_sums(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ weights × hₖ(z) × the normal density, for the orthonormal h₀ to h_TERMS."""
    sums = np.empty(TERMS + 1)
    previous, current = np.zeros_like(z), _density(z)
    for k in range(TERMS + 1):
        sums[k] = weights @ current
        previous, current = current, (z * current - k**0.5 * previous) / (k + 1) ** 0.5
    return sums


@dataclass(frozen=True, eq=False)
class Continuous:
    """A margin with the standardised `quantiles` at the normal scores `GRID`."""

    quantiles: np.ndarray

    @cached_property
    def series(self) -> np.ndarray:
        return _hermite_sums(GRID, self.quantiles * (GRID[1] - GRID[0]))[1:]


@dataclass(frozen=True, eq=False)
class Discrete:
    """A margin that moves to the next of its `values` at each of its normal `thresholds`."""

    values: np.ndarray
    thresholds: np.ndarray

    def at(self, z: np.ndarray) -> np.ndarray:
        return self.values[self.thresholds.searchsorted(z)]

    @cached_property
    def deviations(self) -> tuple[np.ndarray, np.ndarray]:
        """The values less their mean, and their probabilities."""
        shares = np.diff(scipy.special.ndtr(self.thresholds), prepend=0, append=1)
        return self.values - shares @ self.values, shares

    @property
    def sd(self) -> float:
        deviations, shares = self.deviations
        return np.sqrt(shares @ deviations**2)

    @property
    def skew(self) -> float:
        deviations, shares = self.deviations
        return shares @ deviations**3 / self.sd**3

    @cached_property
    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the margin rises, and by how many standard deviations."""
        finite = np.isfinite(self.thresholds)
        places, heights = self.thresholds[finite], np.diff(self.values)[finite] / self.sd
        if len(places) <= MAX_STEPS:
            return places, heights
        # Steps within 0.01 of each other act as one, which moves a correlation by about 1e-5.
        _, group = np.unique(np.floor(places * 100), return_inverse=True)
        merged = np.bincount(group, heights)
        return np.bincount(group, heights * places) / merged, merged

    @cached_property
    def series(self) -> np.ndarray:
        # A step at t has the coefficient hₖ₋₁(t) φ(t) / √k.
        return _hermite_sums(*self.steps)[:-1] / np.sqrt(np.arange(1, TERMS + 1))


Margin = Continuous | Discrete


def thresholds_of(probabilities: np.ndarray) -> np.ndarray:
    """The normal scores that separate categories with these probabilities."""
    shares = probabilities / probabilities.sum()
    below, above = np.cumsum(shares)[:-1], np.cumsum(shares[::-1])[::-1][1:]
    # Each half is summed from its own end, because 1 - p loses a small p.
    return np.where(below <= above, scipy.special.ndtri(below), -scipy.special.ndtri(above))


def _both_below(h: np.ndarray, k: np.ndarray, rho: float) -> np.ndarray:
    """The bivariate normal distribution function, by Owen's T."""
    ndtr, owens_t = scipy.special.ndtr, scipy.special.owens_t
    if rho == 1:
        return ndtr(np.minimum(h, k))
    if rho == -1:
        return np.maximum(ndtr(h) + ndtr(k) - 1, 0)
    # The formula divides by the thresholds, and is continuous at 0.
    h, k = np.where(h == 0, 1e-100, h), np.where(k == 0, 1e-100, k)
    scale = np.sqrt((1 - rho) * (1 + rho))
    wedges = owens_t(h, (k - rho * h) / (h * scale)) + owens_t(k, (h - rho * k) / (k * scale))
    return (ndtr(h) + ndtr(k)) / 2 - wedges - np.where(h * k < 0, 0.5, 0)


def pearson(first: Margin, second: Margin, rho: float) -> float:
    """The correlation of two margins whose normal variables correlate at `rho`."""
    if abs(rho) > SERIES_LIMIT and isinstance(first, Discrete) and isinstance(second, Discrete):
        (h, rise_h), (k, rise_k) = first.steps, second.steps
        independent = np.outer(scipy.special.ndtr(h), scipy.special.ndtr(k))
        return rise_h @ (_both_below(h[:, None], k, rho) - independent) @ rise_k
    powers = np.cumprod(np.full(TERMS, float(rho)))
    return (first.series * second.series) @ powers


def normal_correlation(first: Margin, second: Margin, target: float) -> float:
    """The correlation of two normal variables at which the margins correlate at `target`."""
    side = np.sign(target)

    def excess(rho: float) -> float:
        return side * (pearson(first, second, side * rho) - target)

    if excess(SERIES_LIMIT) >= 0:
        return side * scipy.optimize.brentq(excess, 0, SERIES_LIMIT, xtol=1e-15)
    at_limit = excess(1)
    # The limit itself may be asked for, and is known only to the accuracy of the integrals.
    if -1e-6 < at_limit < 1e-12 or (first is second and target == 1):
        return side
    if at_limit < 0:
        raise OutOfReach(pearson(first, second, -1), pearson(first, second, 1))
    return side * scipy.optimize.brentq(excess, SERIES_LIMIT, 1, xtol=1e-15)
