"""Terms whose coefficients are given. They weigh the graphs, or rule some of them out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from methodsim.core.errors import InputError, listing
from methodsim.ergm.inference.estimation import Likelihood, Solution
from methodsim.ergm.space.sample_space import Space, space_of
from methodsim.ergm.space.supports import Moments
from methodsim.ergm.terms.model import Model
from methodsim.ergm.terms.parameters import coefficients
from methodsim.ergm.terms.sample import Sample


@dataclass(frozen=True)
class OffsetSpace(Space):
    """The `whole` space as the estimated terms see it."""

    whole: Space
    fixed: np.ndarray  # each term's finite coefficient, or NaN if it is estimated

    @classmethod
    def of(cls, whole: Space, fixed: np.ndarray) -> "OffsetSpace":
        return cls(whole.shares, whole.n_networks, whole, fixed)

    @cached_property
    def free(self) -> np.ndarray:
        return np.flatnonzero(np.isnan(self.fixed))

    @cached_property
    def spans(self) -> np.ndarray:
        return self.whole.spans[self.free]

    def moments(self, weights: list[np.ndarray], theta: np.ndarray, states: np.ndarray) -> Moments:
        full = np.tile(self.fixed, (len(theta), 1))
        full[:, self.free] = theta
        return self._of_free(self.whole.moments(weights, full, states))

    def uniform_moments(self, weights: list[np.ndarray]) -> Moments:
        return self._of_free(self.whole.uniform_moments(weights))

    def extremes(self, direction: np.ndarray) -> np.ndarray:
        return self.whole.extremes(self._padded(direction))[:, self.free]

    def face(self, direction: np.ndarray, tolerance: float) -> "OffsetSpace":
        return self.of(self.whole.face(self._padded(direction), tolerance), self.fixed)

    def _padded(self, direction: np.ndarray) -> np.ndarray:
        padded = np.zeros(len(self.fixed))
        padded[self.free] = direction
        return padded

    def _of_free(self, moments: Moments) -> Moments:
        cov = moments.cov.take(self.free, axis=1).take(self.free, axis=2)
        return Moments(moments.log_z, moments.mean.take(self.free, axis=1), cov)


def given_offsets(model: Model, offsets: Any) -> dict[str, float]:
    """The coefficient of each offset, by its label."""
    positions = [j for j, term in enumerate(model.terms) if term.offset]
    labels = [model.labels[j] for j in positions]
    if offsets is None and not positions:
        return {}
    if offsets is None:
        raise InputError(f"give the coefficient of {listing(labels)} in `offsets`.")
    if not positions:
        raise InputError("`offsets` is given, but no term stands inside offset().")
    if len(positions) == len(model.terms):
        raise InputError("every term is an offset, so there is nothing to estimate.")
    return dict(zip(labels, coefficients(model, offsets, positions), strict=True))


def likelihood_of(
    model: Model, sample: Sample, offsets: dict[str, float]
) -> tuple[Likelihood, float]:
    """The likelihood of the estimated terms, and what the offsets add to its logarithm."""
    space = space_of(model)  # first: it refuses at once what would take long to count
    observed = model.statistics(sample.stacks)
    if not offsets:
        return Likelihood(space, observed), 0.0
    fixed = np.array([offsets.get(label, np.nan) for label in model.labels])
    for j in np.flatnonzero(np.isinf(fixed)):
        direction = np.sign(fixed[j]) * np.eye(len(fixed))[j]
        short = (space.extremes(direction) - observed) @ direction > 0.5
        if short.any():
            raise InputError(
                f"the infinite coefficient of {model.labels[j]} rules out network "
                f"{sample.labels[int(short.argmax())]!r}, which was observed."
            )
        space, fixed[j] = space.face(direction, 0.5), 0
    space = OffsetSpace.of(space, fixed)
    constant = float(observed.sum(axis=0) @ np.nan_to_num(fixed))
    return Likelihood(space, observed.take(space.free, axis=1)), constant


def with_offsets(
    labels: list[str], offsets: dict[str, float], found: Solution
) -> tuple[np.ndarray, np.ndarray]:
    """Every term's coefficient, and their covariances, which are NaN for the offsets."""
    if not offsets:
        return found.params, found.cov
    params = np.array([offsets.get(label, np.nan) for label in labels])
    free, cov = np.isnan(params), np.full((len(labels), len(labels)), np.nan)
    params[free], cov[np.ix_(free, free)] = found.params, found.cov
    return params, cov
