"""Performance measures and their Monte Carlo SEs (Morris, White and Crowther 2019).

Every array has a row per cell and a column per replicate, with NaN where one does not count.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

# `truth`, `estimate`, `se`, `lower`, `upper` and `null`.
Estimates = Mapping[str, np.ndarray]


class Found(NamedTuple):
    """A measure in each cell.

    `deviations` holds each replicate's part in the Monte Carlo error, so that the SE of any
    difference on the same datasets is the length of the difference of the deviations.
    """

    value: np.ndarray
    se: np.ndarray
    used: np.ndarray  # per replicate, whether it counts
    deviations: np.ndarray

    @property
    def n(self) -> np.ndarray:
        return self.used.sum(axis=1)


def from_deviations(value: np.ndarray, used: np.ndarray, deviations: np.ndarray) -> Found:
    return Found(value, length(deviations), used, deviations)


def length(deviations: np.ndarray) -> np.ndarray:
    return np.sqrt((deviations * deviations).sum(axis=1))


def mean(x: np.ndarray) -> Found:
    used = ~np.isnan(x)
    n = used.sum(axis=1)
    largest = np.fmax.reduce(x, axis=1)
    # The mean of a constant is that constant, whatever the rounding of its sum.
    value = np.where(
        largest == np.fmin.reduce(x, axis=1), largest, np.where(used, x, 0).sum(axis=1) / n
    )
    deviations = np.where(used, x - value[:, None], 0)
    deviations /= np.sqrt(n * (n - 1.0))[:, None]
    return from_deviations(value, used, deviations)


def share(x: np.ndarray) -> Found:
    """Of ones among zeros."""
    found = mean(x)
    return found._replace(se=share_se(found.value, found.n))


def share_se(value: np.ndarray, n: np.ndarray) -> np.ndarray:
    return np.sqrt(value * (1 - value)) / np.sqrt(n)


def rejection_rate(p: np.ndarray, alpha: float) -> Found:
    return share(np.where(np.isnan(p), np.nan, p <= alpha))


def rejection_columns(name: str, alphas: Sequence[float]) -> dict[str, float]:
    """A p-value's columns, with the level of each. The first level has the bare name."""
    return {f"{name}_at_{alpha:g}" if i else name: alpha for i, alpha in enumerate(alphas)}


def adjusted(plain: Found, controls: np.ndarray) -> Found:
    """A mean with control variates: the regression on them, at their expectation of 0.

    `controls` has a third axis, over the controls. Every dataset enters, also those on which the
    method failed, since only over them all is that expectation 0. The estimate's bias and SE are
    the jackknife's, which allow for the slopes being estimated.
    """
    _, n, count = controls.shape
    # Each replicate's influence on the plain mean; 0 where it does not count.
    y = plain.deviations * (n * np.sqrt((plain.n - 1) / plain.n))[:, None]
    centre = controls.mean(axis=1, keepdims=True)
    centred = controls - centre
    scale = np.sqrt((centred**2).sum(axis=1, keepdims=True))
    scale[scale == 0] = np.inf
    centred /= scale
    inverse = np.linalg.pinv(np.einsum("crj,crk->cjk", centred, centred), 1e-10, hermitian=True)
    solved = np.einsum("crj,cjk->crk", centred, inverse)
    weights = 1 / n - (solved * (centre / scale)).sum(axis=2)
    residuals = y - np.einsum("crk,ck->cr", solved, np.einsum("crk,cr->ck", centred, y))
    leverage = 1 / n + (solved * centred).sum(axis=2)
    left_out = weights * residuals / (1 - leverage)  # how far each replicate moves the estimate
    drift = left_out.mean(axis=1)
    value = plain.value + (weights * y).sum(axis=1) + (n - 1) * drift
    deviations = (left_out - drift[:, None]) * np.sqrt((n - 1) / n)
    too_few = plain.n < 2 * count + 5
    value[too_few], deviations[too_few] = np.nan, np.nan
    return from_deviations(value, plain.used, deviations)


def _root(square: Found, factor: np.ndarray | float = 1.0) -> Found:
    """√(factor × square), with the SE of the delta method."""
    root = np.sqrt(factor * square.value)
    slope = np.where(root == 0, 0, 1 / (2 * root))
    return from_deviations(root, square.used, square.deviations * slope[:, None])


def _ratio_less_one(a: Found, b: Found, power: int = 1) -> Found:
    ratio = np.where(b.value > 0, a.value / b.value, np.nan) ** power
    relative = a.deviations / a.value[:, None] - b.deviations / b.value[:, None]
    return from_deviations(ratio - 1, a.used, power * ratio[:, None] * relative)


def errors(found: Estimates) -> np.ndarray:
    """Estimate minus truth, where finite. Errors are used throughout, since a truth may vary."""
    error = found["estimate"] - found["truth"]
    return np.where(np.isfinite(error), error, np.nan)


def _where(found: Estimates, used: np.ndarray) -> Estimates:
    return {**found, "estimate": np.where(used, found["estimate"], np.nan)}


def _of_intervals(found: Estimates, values: np.ndarray) -> np.ndarray:
    lacking = np.isnan(errors(found)) | np.isnan(found["lower"]) | np.isnan(found["upper"])
    return np.where(lacking, np.nan, values)


def _holds(found: Estimates, value: np.ndarray) -> np.ndarray:
    return _of_intervals(found, (found["lower"] <= value) & (value <= found["upper"]))


def empirical_se(found: Estimates) -> Found:
    error = errors(found)
    centre = mean(error)
    n = centre.n
    return _root(mean((error - centre.value[:, None]) ** 2), n / (n - 1))


def model_se(found: Estimates) -> Found:
    return _root(mean(np.where(np.isnan(errors(found)), np.nan, found["se"] ** 2)))


def median_bias(found: Estimates) -> Found:
    """Its SE is from the order statistics that bound a 95% interval (McKean and Schrader 1984)."""
    error = errors(found)
    used, ordered = ~np.isnan(error), np.sort(error, axis=1)
    n = used.sum(axis=1)

    def order_statistic(rank: np.ndarray) -> np.ndarray:
        return ordered[np.arange(len(n)), np.maximum(rank, 0)]

    value = (order_statistic((n - 1) // 2) + order_statistic(n // 2)) / 2
    step = np.maximum(np.round((n + 1) / 2 - 1.96 * np.sqrt(n / 4)), 1).astype(int)
    se = np.where(n > 1, (order_statistic(n - step) - order_statistic(step - 1)) / 3.92, np.nan)
    sides = np.where(used, np.sign(error - value[:, None]), 0)
    return Found(value, se, used, sides * (se / np.maximum(length(sides), 1))[:, None])


def relative_bias(found: Estimates) -> Found:
    """The mean of error ÷ truth. It has no meaning in a cell where a truth is 0."""
    at_zero = (found["truth"] == 0).any(axis=1, keepdims=True)
    return mean(np.where(at_zero, np.nan, errors(found) / found["truth"]))


def relative_se_error(found: Estimates) -> Found:
    both = _where(found, ~np.isnan(found["se"]))
    return _ratio_less_one(model_se(both), empirical_se(both))


def bias_eliminated_coverage(found: Estimates) -> Found:
    bias = mean(_of_intervals(found, errors(found))).value
    return share(_holds(found, found["truth"] + bias[:, None]))


def width(found: Estimates) -> Found:
    """A one-sided interval has none."""
    widths = _of_intervals(found, found["upper"] - found["lower"])
    return mean(np.where(np.isinf(widths).any(axis=1, keepdims=True), np.nan, widths))


def relative_precision(found: Estimates, reference: Estimates) -> Found:
    """The gain in precision over a reference method, on the datasets that both estimated."""
    both = ~np.isnan(errors(found)) & ~np.isnan(errors(reference))
    return _ratio_less_one(
        empirical_se(_where(reference, both)), empirical_se(_where(found, both)), 2
    )


OF_ESTIMATES: dict[str, Callable[[Estimates], Found]] = {
    "bias": lambda found: mean(errors(found)),
    "empirical_se": empirical_se,
    "model_se": model_se,
    "rmse": lambda found: _root(mean(errors(found) ** 2)),
    "coverage": lambda found: share(_holds(found, found["truth"])),
    "power": lambda found: share(1 - _holds(found, found["null"])),
    "median_bias": median_bias,
    "mse": lambda found: mean(errors(found) ** 2),
    "relative_bias": relative_bias,
    "relative_se_error": relative_se_error,
    "bias_eliminated_coverage": bias_eliminated_coverage,
    "width": width,
}


def bradley_bounds(alpha: Any) -> tuple[Any, Any]:
    """Bradley's (1978) liberal bounds for the type I error of a test at `alpha`."""
    return alpha / 2, 1.5 * alpha


def bradley(rate: np.ndarray, alpha: float) -> np.ndarray:
    """Where type I error rates lie against Bradley's (1978) liberal bounds, α/2 and 3α/2."""
    (low, high), rounding = bradley_bounds(alpha), 1e-12
    sides = [rate < low - rounding, rate > high + rounding, ~np.isnan(rate)]
    return np.select(sides, ["below", "above", "within"], "")
