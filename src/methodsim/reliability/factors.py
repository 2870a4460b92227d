"""Maximum likelihood for factors that each have their own items, with the rows' influence.

Σ = ΛΦΛ′ + Ψ, where Φ holds correlations and Ψ is diagonal. The parameters are the loadings, the
unique variances and the correlations, in that order.
"""

from typing import NamedTuple

import numpy as np

from methodsim.core.errors import FitError, NotConverged
from methodsim.reliability.regression import invert

MAX_STEPS = 500
MAX_HALVINGS = 30


class Factors(NamedTuple):
    """A fitted model, in the units of its columns.

    Each `_influence` has a row for each row of the data, and the estimates' errors are about the
    means of these rows.
    """

    loadings: np.ndarray
    uniques: np.ndarray  # of the columns that have error
    correlations: np.ndarray
    implied: np.ndarray  # Σ
    loading_influence: np.ndarray
    unique_influence: np.ndarray
    correlation_influence: np.ndarray  # for the pairs of np.triu_indices(factors, 1)


def fit(columns: np.ndarray, factor_of: np.ndarray) -> Factors:
    """Fisher scoring. A factor with one column, which must come last, is that column itself."""
    centred = columns - columns.mean(axis=0)
    sd = centred.std(axis=0)
    if not sd.all():
        raise FitError("an item is constant")
    Z = centred / sd
    S = Z.T @ Z / len(Z)
    invert(S, "the items are collinear")
    model = _Model(factor_of)
    parameters = model.start(S)
    for _ in range(MAX_STEPS):
        implied = model.implied(parameters)
        W = invert(implied, "the items are collinear")
        # Each parameter's derivative of Σ is ab′ + ba′, for a column of A and one of B.
        A, B = model.derivatives(parameters)
        WA, WB = W @ A, W @ B
        mixed = A.T @ WB
        try:
            inverse = invert((A.T @ WA) * (B.T @ WB) + mixed * mixed.T, "")
        except FitError:
            raise NotConverged("the factor model is not identified in these data") from None
        gradient = (WA * ((S - implied) @ WB)).sum(axis=0)
        step = inverse @ gradient
        if step @ gradient < 1e-14:
            break
        limit = _discrepancy(implied, S) + 1e-13
        for _ in range(MAX_HALVINGS):
            if _discrepancy(model.implied(parameters + step), S) <= limit:
                break
            step /= 2
        else:
            raise NotConverged("no step improves the factor model")
        parameters = parameters + step
    else:
        raise NotConverged(f"the factor model took over {MAX_STEPS} steps")
    scores = (Z @ WA) * (Z @ WB)
    influence = (scores - scores.mean(axis=0)) @ inverse
    units = np.concatenate([sd, sd[: model.with_error] ** 2, np.ones(len(model.pairs[0]))])
    return Factors(
        *model.parts(parameters * units),
        implied * np.outer(sd, sd),
        *np.split(influence * units, model.ends, axis=1),
    )


class _Model:
    def __init__(self, factor_of: np.ndarray) -> None:
        self.factor_of, self.sizes = factor_of, np.bincount(factor_of)
        self.pattern = np.eye(len(self.sizes))[factor_of]
        self.with_error = int((self.sizes[factor_of] > 1).sum())
        self.pairs = np.triu_indices(len(self.sizes), 1)
        self.ends = [len(factor_of), len(factor_of) + self.with_error]

    def start(self, S: np.ndarray) -> np.ndarray:
        """From each factor's first principal component, which also copes with reversed items."""
        loadings = np.ones(len(S))
        for factor in np.flatnonzero(self.sizes > 1):
            own = np.flatnonzero(self.factor_of == factor)
            values, vectors = np.linalg.eigh(S[np.ix_(own, own)])
            first = vectors[:, -1] * np.copysign(1, vectors[:, -1].sum())
            loadings[own] = first * np.sqrt(values[-1] - values[:-1].mean())
        weights = self.pattern * loadings[:, None]
        sums = weights.T @ S @ weights
        correlations = sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))
        uniques = 1 - loadings[: self.with_error] ** 2
        return np.concatenate([loadings, uniques, correlations[self.pairs]])

    def parts(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        loadings, uniques, upper = np.split(parameters, self.ends)
        correlations = np.eye(len(self.sizes))
        correlations[self.pairs] = correlations[self.pairs[::-1]] = upper
        return loadings, uniques, correlations

    def implied(self, parameters: np.ndarray) -> np.ndarray:
        loadings, uniques, correlations = self.parts(parameters)
        matrix = self.pattern * loadings[:, None]
        implied = matrix @ correlations @ matrix.T
        implied[np.diag_indices(len(uniques))] += uniques
        return implied

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loadings, uniques, correlations = self.parts(parameters)
        matrix, unit = self.pattern * loadings[:, None], np.eye(len(loadings))
        own = unit[:, : len(uniques)]
        return (
            np.hstack([unit, own, matrix[:, self.pairs[0]]]),
            np.hstack(
                [matrix @ correlations[:, self.factor_of], own / 2, matrix[:, self.pairs[1]]]
            ),
        )


def _discrepancy(implied: np.ndarray, S: np.ndarray) -> float:
    try:
        return np.linalg.slogdet(implied)[1] + (invert(implied, "") * S).sum()
    except FitError:
        return np.inf
