"""Least squares, logistic regression, and the correction by latent variables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.special import expit, logit, ndtri, stdtrit

from methodsim.core.errors import FitError, InputError, NotConverged
from methodsim.reporting.text import plain

MAX_STEPS = 30
NOT_DEFINITE = "inadmissible: the corrected covariances are not positive definite"
NEGATIVE_RESIDUAL = "inadmissible: the outcome's corrected residual variance is negative"


@dataclass(frozen=True)
class LinearFit:
    """Slopes with standard errors.

    Attributes:
        params: The slopes.
        bse: Their standard errors.
        critical: The standard errors on each side of a 95% interval.
        intercept: That of the predictions.
        weights: The slopes of the predictions, which a correction leaves uncorrected.
        df: The degrees of freedom of tests and intervals.
        binary: Whether slopes are log odds ratios, and predictions are probabilities.
    """

    params: np.ndarray
    bse: np.ndarray
    critical: float
    intercept: float
    weights: np.ndarray
    df: float = np.inf
    binary: bool = False

    def summary(self) -> str:
        """A table of the slopes, with their standard errors and 95% intervals."""
        margin = self.critical * self.bse
        columns = {"slope": self.params, "se": self.bse}
        columns |= {"lower": self.params - margin, "upper": self.params + margin}
        return plain(pd.DataFrame(columns, [f"X{j + 1}" for j in range(len(margin))]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The expected outcome for each row of observed predictors."""
        linear = X @ self.weights + self.intercept
        return expit(linear) if self.binary else linear


class Naive(NamedTuple):
    """A linear or logistic regression that ignores measurement error, in its parts."""

    design: np.ndarray  # a column of ones, and X
    coefficients: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray  # the derivative of each row's mean
    inverse: np.ndarray  # of the weighted cross-products of the design, over n

    @property
    def influence(self) -> np.ndarray:
        """A row for each row of the data. The slopes' error is about the mean of these rows."""
        return (self.design * self.residuals[:, None]) @ self.inverse[:, 1:]


def ols(X: ArrayLike, y: ArrayLike) -> LinearFit:
    """Regress y (n) on X (n × k) and an intercept. Intervals use the t distribution."""
    n, means, S = moments(X, y)
    inverse = invert(S[:-1, :-1], "the predictors are collinear")
    slopes = inverse @ S[:-1, -1]
    df = n - len(S)
    variance = max(S[-1, -1] - slopes @ S[:-1, -1], 0) / df
    bse = np.sqrt(variance * inverse.diagonal())
    return LinearFit(slopes, bse, stdtrit(df, 0.975), means[-1] - means[:-1] @ slopes, slopes, df)


def logistic(X: ArrayLike, y: ArrayLike) -> LinearFit:
    """Regress y (n, each 0 or 1) on X (n × k) and an intercept. Intervals are Wald's.

    Raises:
        NotConverged: If the predictors separate the outcomes, so that there is no estimate.
    """
    n, means, _ = moments(X, y)
    fit = naive(np.asarray(X) - means[:-1], np.asarray(y, dtype=float), binary=True)
    slopes, bse = fit.coefficients[1:], np.sqrt(fit.inverse.diagonal()[1:] / n)
    intercept = fit.coefficients[0] - means[:-1] @ slopes
    return LinearFit(slopes, bse, ndtri(0.975), intercept, slopes, binary=True)


def naive(X: np.ndarray, y: np.ndarray, binary: bool) -> Naive:
    """Least squares, or Newton's method for a binary y."""
    n, design = len(y), np.column_stack([np.ones(len(y)), X])
    inverse = invert(design.T @ design / n, "the predictors are collinear")
    if not binary:
        coefficients = inverse @ (y @ design) / n
        return Naive(design, coefficients, y - design @ coefficients, np.ones(n), inverse)
    if ((y != 0) & (y != 1)).any():
        raise InputError("a binary y must be 0 or 1.")
    require_both_outcomes(y)
    coefficients = np.append(logit(y.mean()), np.zeros(X.shape[1]))
    for _ in range(MAX_STEPS):
        risk = expit(design @ coefficients)
        weights = risk * (1 - risk)
        try:
            inverse = invert((design.T * weights) @ design / n, "")
        except FitError:
            break
        step = inverse @ ((y - risk) @ design) / n
        if np.abs(design @ step).max() < 1e-8:
            return Naive(design, coefficients + step, y - risk, weights, inverse)
        coefficients += step
    raise NotConverged("the predictors separate the outcomes")


def require_both_outcomes(y: np.ndarray) -> None:
    if y.min() == y.max():
        raise FitError(f"every outcome is {y[0]:g}")


def sem(X: ArrayLike, y: ArrayLike, reliability: ArrayLike) -> LinearFit:
    """Slopes on unit-variance factors, each measured by one column of X with known reliability.

    The error variance of column j is (1 − ρ_j) Var(X_j). The model is saturated, so its ML
    estimates are functions of the covariance matrix S. Their standard errors follow by the delta
    method under normality, with Var(X_j) treated as estimated, and E[Y | X] is that of OLS.
    `calibration` gives the same slopes with standard errors that need no normality.
    """
    n, means, S = moments(X, y)
    k = len(S) - 1
    rho = reliabilities(reliability, k)
    variances, covariances = S.diagonal()[:k], S[:k, k]
    latent = S[:k, :k] - np.diag((1 - rho) * variances)
    inverse = invert(latent, NOT_DEFINITE)
    raw = inverse @ covariances
    if S[k, k] - raw @ covariances <= 0:
        raise FitError(NEGATIVE_RESIDUAL)
    scale = np.sqrt(rho * variances)
    slopes = scale * raw

    # d slope_j = h_j′ dS w + Σ_m q_jm dS_mm, and n Cov(S_ab, S_cd) = S_ac S_bd + S_ad S_bc.
    w = np.append(-raw, 1.0)
    h = scale[:, None] * inverse
    q = h * ((1 - rho) * raw) + np.diag(slopes / (2 * variances))
    Sw, hS = S @ w, h @ S[:k, :k]
    variance = (
        (hS * h).sum(axis=1) * (w @ Sw)
        + (h @ Sw[:k]) ** 2
        + 4 * (q * hS) @ Sw[:k]
        + 2 * ((q @ S[:k, :k] ** 2) * q).sum(axis=1)
    )
    weights = invert(S[:k, :k], "the predictors are collinear") @ covariances
    intercept = means[k] - means[:k] @ weights
    return LinearFit(slopes, np.sqrt(variance / n), ndtri(0.975), intercept, weights)


def reliabilities(given: ArrayLike, k: int) -> np.ndarray:
    """One for each of k predictors."""
    rho = np.asarray(given, dtype=float)
    if rho.shape not in ((), (k,)) or not 0 < rho.min() <= rho.max() <= 1:
        raise InputError(f"reliability {rho} should be one or {k} values in (0, 1].")
    return np.broadcast_to(rho, k)


def moments(X: ArrayLike, y: ArrayLike) -> tuple[int, np.ndarray, np.ndarray]:
    """The rows, means and covariances (divisor n) of X's columns and then y."""
    X, y = np.asarray(X), np.asarray(y)
    if X.ndim != 2 or y.shape != X.shape[:1]:
        raise InputError(f"X should be n × k and y of length n, not {X.shape} and {y.shape}.")
    n, k = X.shape
    if n < k + 2:
        raise InputError(f"{k} predictors need at least {k + 2} rows, not {n}.")
    Z = np.empty((k + 1, n))
    Z[:k], Z[k] = X.T, y
    means = Z.sum(axis=1) / n
    if not np.isfinite(means.sum()):
        raise InputError("X and y must have no missing or infinite values.")
    Z -= means[:, None]
    return n, means, Z @ Z.T / n


def invert(matrix: np.ndarray, failure: str) -> np.ndarray:
    """The inverse of a positive definite matrix, or a FitError that says `failure`."""
    root, info = dpotrf(matrix)
    if info or (root.diagonal() ** 2 <= 1e-12 * matrix.diagonal()).any():
        raise FitError(failure)
    return dpotrs(root, np.eye(len(matrix)))[0]
