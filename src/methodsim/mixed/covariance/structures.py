"""Residual structures. A new one is a subclass of `Structure`, named in `layout.STRUCTURES`."""

from typing import NamedTuple

import numpy as np

from methodsim.core.errors import InputError
from methodsim.mixed.formula.columns import Levels

MAX_PARAMETERS = 300


class StructureError(InputError):
    """The data are in order, but too few or too many for this structure. Another may fit."""


class Derivatives(NamedTuple):
    """Covariances of some pairs of rows, and their derivatives in k parameters."""

    value: np.ndarray  # pairs
    first: np.ndarray  # k × pairs
    second: np.ndarray | None  # k × k × pairs; None where the covariances are linear


class Structure:
    """The covariance of two rows of one subject, given their levels `a` and `b`.

    The first parameter is a variance. In a product of structures only one keeps its own, and the
    others' are 1. This base is linear: a pair's covariance is the parameter that `which` names.
    """

    needs_subject = True
    needs_times = False
    cone: np.ndarray | None = None  # positions of parameters that form a covariance matrix
    ranges: np.ndarray | None = None  # a grid of a range, and any nugget after it, to start from

    def __init__(self, levels: Levels, a: np.ndarray, b: np.ndarray) -> None:
        self.levels, self.a, self.b = levels, a, b
        self.names, which = self.parameters()
        if len(self.names) > MAX_PARAMETERS:
            raise StructureError(
                f"the {len(levels):,} levels of {levels.name!r} give the residuals "
                f"{len(self.names):,} parameters; the limit is {MAX_PARAMETERS}."
            )
        self.basis = (np.arange(len(self.names))[:, None] == which).astype(float)
        variances = np.array([name.startswith("var") for name in self.names])
        self.start = variances.astype(float)
        self.floor = np.where(variances, 0, -np.inf)
        self.ceiling = np.full(len(self.names), np.inf)

    def parameters(self) -> tuple[list[str], np.ndarray]:
        """The parameters' names, and `which`."""
        raise NotImplementedError

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        return Derivatives(theta @ self.basis, self.basis, None)

    def reported(self, theta: np.ndarray) -> np.ndarray:
        return theta

    @property
    def lags(self) -> np.ndarray:
        times = self.levels.times
        assert times is not None
        # Rounded, since 0.3 − 0.2 and 0.2 − 0.1 are one lag.
        return np.abs(times[self.a] - times[self.b]).round(10 - int(np.log10(np.ptp(times))))


class Diagonal(Structure):
    """A variance per level. Beside a correlation, it scales both rows of a pair."""

    needs_subject = False

    def parameters(self) -> tuple[list[str], np.ndarray]:
        self.linear = bool((self.a == self.b).all())
        if len(self.levels) == 1:
            return ["var(residual)"], self.a
        return [f"var(residual|{level})" for level in self.levels.labels], self.a

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        if self.linear:
            return super().derivatives(theta)
        value = np.sqrt(theta[self.a] * theta[self.b])
        each = np.arange(len(theta))
        of_log = (self.basis + (each[:, None] == self.b)) / (2 * theta[:, None])
        first = of_log * value
        second = of_log[:, None] * first
        second[each, each] -= first / theta[:, None]
        return Derivatives(value, first, second)


class CompoundSymmetry(Structure):
    def parameters(self) -> tuple[list[str], np.ndarray]:
        return ["var(residual)", "cov(residual)"], self.a != self.b


class Toeplitz(Structure):
    needs_times = True

    def parameters(self) -> tuple[list[str], np.ndarray]:
        lags, which = np.unique(self.lags, return_inverse=True)
        return ["var(residual)", *(f"cov(residual|lag{lag:.10g})" for lag in lags[1:])], which


class Unstructured(Structure):
    def parameters(self) -> tuple[list[str], np.ndarray]:
        labels = self.levels.labels
        if len(labels) ** 2 > 2 * MAX_PARAMETERS:
            raise StructureError(
                f"{self.levels.name!r} has {len(labels):,} times, too many for us(); "
                f"the limit is {int((2 * MAX_PARAMETERS) ** 0.5)}."
            )
        self.cone, pairs = symmetric(len(labels))
        names = [
            f"var(residual|{labels[a]})" if a == b else f"cov(residual|{labels[a]},{labels[b]})"
            for a, b in pairs
        ]
        return names, self.cone[self.a, self.b]


class Autoregressive(Structure):
    """Variance × rho^lag. The parameter fitted is the correlation at the shortest lag."""

    needs_times = True

    def __init__(self, levels: Levels, a: np.ndarray, b: np.ndarray) -> None:
        super().__init__(levels, a, b)
        lags = self.lags
        self.unit = lags[lags > 0].min()
        power, order = lags / self.unit, np.arange(3)[:, None]
        self.factors = np.array([np.ones_like(power), power, power * (power - 1)])
        self.powers = np.where(self.factors == 0, 0, power - order)
        self.signs = 1 - 2 * ((lags + order) % 2)
        # A negative rho has powers only at whole lags, and shows only at odd ones.
        if (lags % 1).any() or self.unit % 2 == 0:
            self.floor[1] = 0
        self.start[1] = 0.3 ** (1 / np.median(power[power > 0]))

    def parameters(self) -> tuple[list[str], np.ndarray]:
        return ["var(residual)", "rho"], self.a != self.b

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        variance, rho = theta
        in_rho = self.factors * max(abs(rho), 1e-30) ** self.powers
        if rho < 0:
            in_rho *= self.signs
        # Rows: the value, its two derivatives, and its four second derivatives.
        scales = np.array([variance, 1, variance, 0, 1, 1, variance])[:, None]
        rows = in_rho.take((0, 0, 1, 0, 1, 1, 2), axis=0) * scales
        return Derivatives(rows[0], rows[1:3], rows[3:].reshape(2, 2, -1))

    def reported(self, theta: np.ndarray) -> np.ndarray:
        return np.array([theta[0], np.sign(theta[1]) * abs(theta[1]) ** (1 / self.unit)])


def product(parts: list[Derivatives]) -> Derivatives:
    """The entry-by-entry product of covariances, each with parameters of its own."""
    size = sum(len(part.first) for part in parts)
    value, begin = np.ones(len(parts[0].value)), 0
    first = np.zeros((size, len(value)))
    second = np.zeros((size, size, len(value)))
    for own in parts:
        end = begin + len(own.first)
        second[:begin, :begin] *= own.value
        second[:begin, begin:end] = mixed = first[:begin, None] * own.first
        second[begin:end, :begin] = mixed.swapaxes(0, 1)
        if own.second is not None:
            second[begin:end, begin:end] = own.second * value
        first[:begin] *= own.value
        first[begin:end] = own.first * value
        value, begin = value * own.value, end
    return Derivatives(value, first, second)


def symmetric(size: int) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The position of each entry of a covariance matrix among its parameters, variances first."""
    pairs = [(a, a) for a in range(size)]
    pairs += [(a, b) for a in range(size) for b in range(a + 1, size)]
    positions = np.empty((size, size), int)
    for position, (a, b) in enumerate(pairs):
        positions[a, b] = positions[b, a] = position
    return positions, pairs
