"""scipy's distributions as margins, recognised by their values."""

import reprlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from methodsim.core.errors import InputError
from methodsim.generate.arguments import pack
from methodsim.generate.margins import GRID, Continuous, Discrete, Margin, thresholds_of

MAX_VALUES = 2**21
# The probability of a tail that no simulation reaches.
NEGLIGIBLE = 1e-13


@dataclass(frozen=True)
class Distribution:
    """A scipy distribution that equals any other of the same family and parameters."""

    key: tuple
    frozen: Any = field(compare=False)

    def at(self, z: np.ndarray) -> np.ndarray:
        # A probability that was rounded to 1 would give an infinite value.
        return self.frozen.ppf(np.minimum(scipy.special.ndtr(z), 1 - 2**-53))


def recognise(frozen: Any) -> Distribution:
    family = getattr(frozen, "dist", frozen)
    if not isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        raise InputError(
            "`margins` must be frozen scipy distributions, such as `scipy.stats.gamma(2)`, not "
            f"{reprlib.repr(frozen)}."
        )
    if family is frozen and family.numargs:
        raise InputError(f"The margin {family.name} needs its parameters: {family.shapes}.")
    args, keywords = getattr(frozen, "args", ()), getattr(frozen, "kwds", {})
    values = [pack(value, "margins") for value in (*args, *keywords.values())]
    if type(getattr(scipy.stats, family.name, None)) is not type(family):
        # A histogram, a table or a user's class is more than its parameters.
        arrays = [value for value in vars(family).values() if isinstance(value, np.ndarray)]
        arrays.append(frozen.ppf([0.01, 0.2, 0.5, 0.8, 0.99]))
        values += [(array.shape, array.tobytes()) for array in arrays]
    return Distribution((type(family), family.name, *keywords, *values), frozen)


@lru_cache(maxsize=256)
def margin_of(distribution: Distribution) -> Margin:
    """The margin. A continuous one is only used to solve for correlations."""
    frozen = distribution.frozen
    family = getattr(frozen, "dist", frozen)
    if hasattr(family, "xk"):
        shift = frozen.support()[0] - family.xk[0]
        return Discrete(family.xk + float(shift), thresholds_of(family.pk))
    if isinstance(family, scipy.stats.rv_discrete):
        return _counts(frozen)
    lower = GRID <= 0
    tails = scipy.special.ndtr(-np.abs(GRID))
    with np.errstate(all="ignore"):
        quantiles = np.concatenate([frozen.ppf(tails[lower]), frozen.isf(tails[~lower])])
    # Some of scipy's quantile functions give up in the farthest tails.
    known = np.isfinite(quantiles)
    if not known[np.abs(GRID) < 6].all():
        raise InputError(f"scipy cannot compute the quantiles of the margin {_label(frozen)}.")
    quantiles = np.interp(GRID, GRID[known], quantiles[known])
    return Continuous((quantiles - frozen.mean()) / frozen.std())


def is_discrete(distribution: Distribution) -> bool:
    frozen = distribution.frozen
    return isinstance(getattr(frozen, "dist", frozen), scipy.stats.rv_discrete)


def check(distribution: Distribution, correlated: bool) -> None:
    """Refuse a margin that is not one distribution, or that can have no correlation."""
    frozen = distribution.frozen
    start = frozen.support()[0]
    if np.ndim(start):
        raise InputError(
            f"The margin {_label(frozen)} has several values of a parameter. Pass a list with "
            "one distribution for each variable."
        )
    if np.isnan(start):
        raise InputError(f"The parameters of the margin {_label(frozen)} are not valid.")
    if correlated and not 0 < frozen.var() < np.inf:
        raise InputError(
            f"The margin {_label(frozen)} has no finite, positive variance, and so no Pearson "
            "correlation. With `latent=True`, the correlations are those of the normal scores."
        )


def _counts(frozen: Any) -> Discrete:
    """The table of a distribution on consecutive integers, without its negligible tails."""
    start = max(frozen.ppf(NEGLIGIBLE), frozen.support()[0])
    size = 64
    while size <= MAX_VALUES:
        values = start + np.arange(size, dtype=float)
        shares = frozen.pmf(values)
        # The sum alone cannot tell, because rounding in the pmf is larger than the tail.
        if shares.sum() > 1 - 1e-6 and shares[size // 2 :].sum() < NEGLIGIBLE:
            return Discrete(values[shares > 0], thresholds_of(shares[shares > 0]))
        size *= 2
    raise InputError(
        f"The margin {_label(frozen)} spreads over more than a million values. Use a continuous "
        "distribution, and round the result."
    )


def _label(frozen: Any) -> str:
    parameters = [str(value) for value in getattr(frozen, "args", ())]
    parameters += [f"{name}={value}" for name, value in getattr(frozen, "kwds", {}).items()]
    return f"{getattr(frozen, 'dist', frozen).name}({', '.join(parameters)})"
