"""The simple-structure factor model Σ = ΛΦΛ′ + Θ, and the search that its estimators share.

Parameters are the p loadings, the factor correlations and, for ML, the p residual variances.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from methodsim.core.errors import FitError
from methodsim.ega.correlations import pairs_of

TOLERANCE = 1e-13  # of the fall in the discrepancy that a further step promises
MOST_STEPS = 2000
RUNAWAY = 100  # no parameter of standardised items comes back from here
SINGULAR = 1e-10  # the least eigenvalue of an information matrix scaled to a unit diagonal
CAUSES = "A factor of two items needs another that it correlates with."

Slope = Callable[[], tuple[np.ndarray, np.ndarray]]  # the gradient and the information


class Solution(NamedTuple):
    parameters: np.ndarray
    loadings: np.ndarray  # standardised
    bse: np.ndarray
    residuals: np.ndarray  # standardised, for the SRMR
    chisq: tuple[float, float]  # of the model and of independence
    scaled: tuple[float, float] | None = None


@dataclass(frozen=True)
class Model:
    factor: np.ndarray  # of each item, from 0

    @cached_property
    def k(self) -> int:
        return int(self.factor.max()) + 1

    @cached_property
    def pattern(self) -> np.ndarray:
        return np.eye(self.k)[self.factor]

    @property
    def size(self) -> int:
        """The number of loadings and factor correlations."""
        return len(self.factor) + self.k * (self.k - 1) // 2

    def matrices(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Λ and Φ."""
        p, between = len(self.factor), np.eye(self.k)
        between[pairs_of(self.k)] = between.T[pairs_of(self.k)] = parameters[p : self.size]
        return self.pattern * parameters[:p, None], between

    def common(self, parameters: np.ndarray) -> np.ndarray:
        loadings, between = self.matrices(parameters)
        return loadings @ between @ loadings.T

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """U and V such that Σ's derivative in parameter a is u_a v_a′ + v_a u_a′."""
        loadings, between = self.matrices(parameters)
        (g, h), unit = pairs_of(self.k), np.eye(len(self.factor))
        U = np.hstack([unit, loadings[:, g], unit])
        V = np.hstack([(loadings @ between)[:, self.factor], loadings[:, h], unit / 2])
        return U, V

    def start(self, matrix: np.ndarray) -> np.ndarray:
        """Loadings from each factor's own items, and then the correlations that suit them."""
        between, loadings = matrix - np.diag(matrix.diagonal()), np.empty(len(matrix))
        for items in self.pattern.T > 0:
            block = between[items][:, items]
            roots, vectors = np.linalg.eigh(block + np.diag(np.abs(block).max(axis=0)))
            loadings[items] = (vectors[:, -1] * np.sqrt(max(roots[-1], 0.01))).clip(-0.95, 0.95)
        weights = self.pattern * loadings[:, None]
        lengths = (weights**2).sum(axis=0)
        correlations = weights.T @ between @ weights / np.outer(lengths, lengths)
        correlations = correlations[pairs_of(self.k)].clip(-0.95, 0.95)
        parameters = np.concatenate([loadings, correlations])
        while np.linalg.eigvalsh(self.matrices(parameters)[1])[0] < 0.01:
            parameters[len(matrix) :] *= 0.9
        return parameters


def minimise(
    evaluate: Callable[[np.ndarray], tuple[float, Slope]], x: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """Fisher scoring with step halving: the minimum's place, value and information."""
    value, slope = evaluate(x)
    for _ in range(MOST_STEPS):
        gradient, information = slope()
        # The ridge carries the search through flat directions; `invert` names them afterwards.
        step = np.linalg.solve(
            information + np.diag(1e-12 * (1 + information.diagonal())), gradient
        )
        promise = float(gradient @ step)
        if promise < TOLERANCE:
            return x, value, information
        for length in 0.5 ** np.arange(30) / max(1, np.abs(step).max()):
            trial, slope = evaluate(x - length * step)
            if trial < value - 0.1 * length * promise:
                break
        else:
            if promise < 1e-9 * max(1, abs(value)):  # rounding hides the rest
                return x, value, information
            break
        x, value = x - length * step, trial
        if np.abs(x).max() > RUNAWAY:
            break
    raise FitError(f"the CFA did not converge: these data may not identify the model. {CAUSES}")


def invert(information: np.ndarray) -> np.ndarray:
    if (information.diagonal() > SINGULAR).all():
        scale = np.outer(*[information.diagonal() ** -0.5] * 2)
        roots, vectors = np.linalg.eigh(information * scale)
        if roots[0] > SINGULAR:
            return (vectors / roots) @ vectors.T * scale
    raise FitError(f"the model is not identified: its information matrix is singular. {CAUSES}")
