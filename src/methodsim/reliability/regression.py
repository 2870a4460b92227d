"""Least squares, and its correction for the predictors' unreliability."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.special import ndtri, stdtrit

from methodsim.core.errors import FitError, InputError
from methodsim.reporting.text import plain


@dataclass(frozen=True)
class LinearFit:
    """Slopes with standard errors. Predictions use `weights`, which `sem` keeps uncorrected."""

    params: np.ndarray
    bse: np.ndarray
    critical: float  # standard errors on each side of a 95% interval
    intercept: float
    weights: np.ndarray

    def summary(self) -> str:
        margin = self.critical * self.bse
        columns = {"slope": self.params, "se": self.bse}
        columns |= {"lower": self.params - margin, "upper": self.params + margin}
        return plain(pd.DataFrame(columns, [f"X{j + 1}" for j in range(len(margin))]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights + self.intercept


def ols(X: ArrayLike, y: ArrayLike) -> LinearFit:
    """Regress y (n) on X (n × k) and an intercept. Intervals use the t distribution."""
    n, means, S = _moments(X, y)
    inverse = _inverse(S[:-1, :-1], "the predictors are collinear")
    slopes = inverse @ S[:-1, -1]
    df = n - len(S)
    variance = max(S[-1, -1] - slopes @ S[:-1, -1], 0) / df
    bse = np.sqrt(variance * inverse.diagonal())
    return LinearFit(slopes, bse, stdtrit(df, 0.975), means[-1] - means[:-1] @ slopes, slopes)


def sem(X: ArrayLike, y: ArrayLike, reliability: ArrayLike) -> LinearFit:
    """Slopes on unit-variance factors, each measured by one column of X with known reliability.

    The error variance of column j is (1 − ρ_j) Var(X_j). The model is saturated, so its ML
    estimates are functions of the covariance matrix S. Their standard errors follow by the delta
    method under normality, with Var(X_j) treated as estimated, and E[Y | X] is that of OLS.
    """
    n, means, S = _moments(X, y)
    k, rho = len(S) - 1, np.asarray(reliability, dtype=float)
    if rho.shape not in ((), (k,)) or not 0 < rho.min() <= rho.max() <= 1:
        raise InputError(f"reliability {rho} should be one or {k} values in (0, 1].")
    variances, covariances = S.diagonal()[:k], S[:k, k]
    latent = S[:k, :k] - np.diag((1 - rho) * variances)
    inverse = _inverse(latent, "inadmissible: the corrected covariances are not positive definite")
    raw = inverse @ covariances
    if S[k, k] - raw @ covariances <= 0:
        raise FitError("inadmissible: the outcome's corrected residual variance is negative")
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
    weights = _inverse(S[:k, :k], "the predictors are collinear") @ covariances
    intercept = means[k] - means[:k] @ weights
    return LinearFit(slopes, np.sqrt(variance / n), ndtri(0.975), intercept, weights)


def _moments(X: ArrayLike, y: ArrayLike) -> tuple[int, np.ndarray, np.ndarray]:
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


def _inverse(matrix: np.ndarray, failure: str) -> np.ndarray:
    root, info = dpotrf(matrix)
    if info or (root.diagonal() ** 2 <= 1e-12 * matrix.diagonal()).any():
        raise FitError(failure)
    return dpotrs(root, np.eye(len(matrix)))[0]
