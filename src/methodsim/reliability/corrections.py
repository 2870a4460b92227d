"""Regression calibration and SIMEX, with sandwich standard errors.

An estimate's error is about the mean of its *influence*, which has a row for each row of the data.
Adding the influences of the regression, the variances and an estimated reliability gives standard
errors that allow for them all, and that assume neither normality nor equal error variances.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from methodsim.core.errors import FitError, InputError
from methodsim.reliability.items import Estimated
from methodsim.reliability.regression import (
    NEGATIVE_RESIDUAL,
    NOT_DEFINITE,
    LinearFit,
    Naive,
    invert,
    moments,
    naive,
    reliabilities,
)

ADDED_ERRORS = np.array([0, 0.5, 1, 1.5, 2])  # SIMEX's multiples of the error variance


def calibration(
    X: ArrayLike, y: ArrayLike, reliability: ArrayLike | Estimated, *, binary: bool = False
) -> LinearFit:
    """Regression calibration: regress y on the best linear predictions of the latent predictors.

    For a continuous y the slopes are those of `sem`. For a binary one they are an approximation,
    which falls short of large log odds ratios.

    Args:
        X: The observed predictors, n × k, whose errors are uncorrelated.
        y: The outcome.
        reliability: One known value, one for each predictor, or the result of `alpha` or `omega`.
        binary: Whether the regression is logistic.

    Returns:
        The slopes on latent predictors of variance 1. Predictions are the uncorrected model's.

    Raises:
        FitError: If the corrected covariance matrix is not positive definite.
    """
    data = _prepare(X, y, reliability)
    fit = naive(data.X, data.y, binary)
    plain, S = fit.coefficients[1:], data.covariances
    inverse = invert(S - np.diag(data.errors), NOT_DEFINITE)
    raw = inverse @ S @ plain
    if not binary and data.y.var() - raw @ S @ plain <= 0:
        raise FitError(NEGATIVE_RESIDUAL)
    of_covariances = data.X * (data.X @ (plain - raw))[:, None] - S @ (plain - raw)
    of_errors = data.error_influence * data.errors * raw
    return _standardised(
        data, fit, raw, (fit.influence @ S + of_covariances + of_errors) @ inverse, binary
    )


def simex(
    X: ArrayLike,
    y: ArrayLike,
    reliability: ArrayLike | Estimated,
    rng: np.random.Generator,
    *,
    binary: bool = False,
    draws: int = 50,
    degree: int = 2,
) -> LinearFit:
    """Simulation-extrapolation (Cook and Stefanski 1994): add error, and extrapolate to none.

    A polynomial removes only part of the bias, and the standard errors do not cover the rest.

    Args:
        X, y, reliability, binary: As in `calibration`.
        rng: The generator of the added errors.
        draws: The datasets at each of 0.5, 1, 1.5 and 2 times the error variance.
        degree: That of the extrapolating polynomial, from 1 to 4.

    Returns:
        The slopes on latent predictors of variance 1. Predictions are the uncorrected model's.
    """
    if draws < 1 or degree not in range(1, len(ADDED_ERRORS)):
        raise InputError(f"draws must be at least 1 and degree 1 to 4, not {draws} and {degree}.")
    data = _prepare(X, y, reliability)
    n, k = data.X.shape
    # The polynomial's value at −1 is a weighted sum of the mean slopes.
    shares = np.vander([-1.0], degree + 1)[0] @ np.linalg.pinv(np.vander(ADDED_ERRORS, degree + 1))
    plain = naive(data.X, data.y, binary)
    raw, influence = shares[0] * plain.coefficients[1:], shares[0] * plain.influence
    by_errors = np.zeros((k, k))  # the slopes' derivatives by the log error variances
    for multiple, share in zip(ADDED_ERRORS[1:], shares[1:] / draws, strict=True):
        for _ in range(draws):
            noise = rng.standard_normal((n, k)) * np.sqrt(multiple * data.errors)
            fit = naive(data.X + noise, data.y, binary)
            slopes = fit.coefficients[1:]
            raw += share * slopes
            influence += share * fit.influence
            by_noise = -(fit.design.T * fit.weights) @ noise * slopes
            by_noise[1:] += np.diag(fit.residuals @ noise)
            by_errors += share * fit.inverse[1:] @ by_noise / (2 * n)
    return _standardised(data, plain, raw, influence + data.error_influence @ by_errors.T, binary)


class _Data(NamedTuple):
    X: np.ndarray  # centred
    y: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    errors: np.ndarray  # their variances
    error_influence: np.ndarray  # on the logarithms of those
    latent_influence: np.ndarray  # on the logarithms of the true scores' variances


def _prepare(X: ArrayLike, y: ArrayLike, reliability: ArrayLike | Estimated) -> _Data:
    n, means, S = moments(X, y)
    centred, variances = np.asarray(X) - means[:-1], S.diagonal()[:-1]
    invert(S[:-1, :-1], "the predictors are collinear")
    of_variances = centred**2 / variances - 1
    if isinstance(reliability, Estimated):
        rho, of_rho = reliability.values, reliability.influence
        if of_rho.shape != centred.shape:
            raise InputError(
                f"the reliabilities were estimated for {len(of_rho)} rows and {len(rho)} "
                f"predictors, but X has {n} and {len(variances)}."
            )
    else:
        rho, of_rho = reliabilities(reliability, len(variances)), np.zeros_like(centred)
    return _Data(
        centred,
        np.asarray(y, dtype=float),
        means[:-1],
        S[:-1, :-1],
        (1 - rho) * variances,
        of_variances - of_rho / np.where(rho < 1, 1 - rho, np.inf),
        of_variances + of_rho / rho,
    )


def _standardised(
    data: _Data, plain: Naive, raw: np.ndarray, influence: np.ndarray, binary: bool
) -> LinearFit:
    """From slopes on the true scores, and their influence, to slopes per SD of those."""
    n, k = influence.shape
    scale = np.sqrt(data.covariances.diagonal() - data.errors)
    influence = scale * (influence + raw * data.latent_influence / 2)
    df, weights = n - k - 1, plain.coefficients[1:]
    bse = np.sqrt(influence.var(axis=0) / df)
    intercept = plain.coefficients[0] - data.means @ weights
    return LinearFit(scale * raw, bse, stdtrit(df, 0.975), intercept, weights, df, binary)
