"""The elastic net's path of penalties, and the choice among them by cross-validation.

For a penalty λ and a mixing ratio a, the coefficients b minimise

    loss(b) + λ (a |b|₁ + (1 − a) |b|² / 2),

where the loss is half the mean squared error, or the mean negative log-likelihood of a binary
outcome. The solver is the coordinate descent of Friedman, Hastie and Tibshirani (2010).
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from methodsim.core.errors import NotConverged
from methodsim.stats.compiled import kernel

# Most of a path lies far from the best penalty, and is slow to solve exactly. So every penalty is
# first solved roughly, and again more exactly while its error is within a margin of the least.
# A tolerance bounds the squared change that one coefficient makes to the fit, over Var(y).
TOLERANCES = (1e-4, 1e-6, 1e-8, 1e-12)
MARGINS = (np.inf, 0.1, 0.01, 0.001)
# With few rows a rough error is further off, so the margins widen by (FEW_ROWS / n)² of themselves.
FEW_ROWS = 300
MAX_SWEEPS = 100_000
MAX_REWEIGHTINGS = 100


def path(X: np.ndarray, y: np.ndarray, l1_ratio: float, count: int) -> np.ndarray:
    """Falling penalties, from the least at which every coefficient is 0."""
    largest = np.abs(X.T @ (y - y.mean())).max() / (len(y) * l1_ratio)
    return np.geomspace(largest, largest * depth(X), count)


def depth(X: np.ndarray) -> float:
    """The last penalty over the first. As in glmnet, it is larger when columns outnumber rows."""
    return 1e-2 if X.shape[1] >= len(X) else 1e-3


def choose(
    X: np.ndarray, y: np.ndarray, l1_ratios: Sequence[float], count: int, folds: int
) -> tuple[float, float]:
    """The penalty and mixing ratio of least mean squared error over consecutive folds."""
    penalties = np.array([path(X, y, ratio, count) for ratio in l1_ratios])
    lasso = penalties * np.array(l1_ratios)[:, None]
    parts = [_Fold(X, y, held, lasso, penalties - lasso) for held in _held_out(len(y), folds)]
    errors, margins = np.zeros(penalties.shape), np.array(MARGINS) * (1 + (FEW_ROWS / len(y)) ** 2)
    reached, wanted = np.full(penalties.shape, -1), np.zeros(penalties.shape, int)
    while (due := reached < wanted).any():
        level = reached[due].min() + 1
        due &= reached < level
        tolerance = TOLERANCES[level] * y.var()
        errors[due] = np.mean([part.errors(due, tolerance, level == 0) for part in parts], axis=0)
        reached[due] = level
        # A penalty is as promising as its neighbours, so that the search follows a falling error.
        padded = np.pad(errors, ((0, 0), (1, 1)), mode="edge")
        nearby = np.minimum(errors, np.minimum(padded[:, :-2], padded[:, 2:]))
        wanted = (nearby[..., None] / errors.min() - 1 <= margins).sum(axis=2) - 1
    ratio, step = np.unravel_index(errors.argmin(), errors.shape)
    return float(penalties[ratio, step]), l1_ratios[int(ratio)]


def logistic(
    X: np.ndarray, y: np.ndarray, l1_ratios: Sequence[float], count: int, folds: int
) -> np.ndarray:
    """The intercept and slopes of a binary y, at the least deviance over consecutive folds."""
    paths = [path(X, y, ratio, count) for ratio in l1_ratios]
    deviances = np.zeros((len(paths), count))
    for held in _held_out(len(y), folds):
        kept = np.delete(X, held, axis=0), np.delete(y, held)
        for deviance, ratio, penalties in zip(deviances, l1_ratios, paths, strict=True):
            fits = _logistic_path(*kept, ratio, penalties)
            log_odds = fits[:, :1] + fits[:, 1:] @ X[held].T
            deviance += (np.logaddexp(0, log_odds) - y[held] * log_odds).sum(axis=1)
    best, step = np.unravel_index(deviances.argmin(), deviances.shape)
    return _logistic_path(X, y, l1_ratios[int(best)], paths[best][: step + 1])[-1]


def _held_out(n: int, folds: int) -> list[np.ndarray]:
    return np.array_split(np.arange(n), folds)


class _Fold:
    """The rows outside one fold, and their coefficients so far for each ratio and penalty."""

    def __init__(
        self, X: np.ndarray, y: np.ndarray, held: np.ndarray, lasso: np.ndarray, ridge: np.ndarray
    ) -> None:
        rows, target = np.delete(X, held, axis=0), np.delete(y, held)
        centre = rows.mean(axis=0)
        self.held_X, self.held_y = X[held] - centre, y[held] - target.mean()
        # Scaled, so that sums over the rows are means.
        rows -= centre
        rows /= np.sqrt(len(rows))
        target = (target - target.mean()) / np.sqrt(len(rows))
        if len(rows) > 2 * X.shape[1]:  # a triangle has the same cross-products in fewer rows
            triangle = np.asarray(np.linalg.qr(np.column_stack([rows, target]), mode="r"))
            rows, target = triangle[:, :-1], triangle[:, -1].copy()
        self.columns, self.target = np.ascontiguousarray(rows.T), target
        self.norms = np.einsum("ji,ji->j", self.columns, self.columns)
        self.lasso, self.ridge = lasso, ridge
        self.coefficients = np.zeros((*lasso.shape, X.shape[1]))

    def errors(self, due: np.ndarray, tolerance: float, first: bool) -> np.ndarray:
        """Solve for the penalties that are due, and give their errors on the held-out rows."""
        for ratio, step in np.argwhere(due).tolist():
            start = self.coefficients[ratio, step]
            if first and step:
                start[:] = self.coefficients[ratio, step - 1]
            lasso, ridge = self.lasso[ratio, step], self.ridge[ratio, step]
            # Between nearly collinear columns the steps are small, though there is far to go.
            # They are not small beside the penalty.
            bound = min(tolerance, (lasso / 2) ** 2)
            if not _descend(self.columns, self.norms, self.target, start, lasso, ridge, bound):
                warnings.warn("a penalty was compared before it had converged", stacklevel=1)
        return ((self.coefficients[due] @ self.held_X.T - self.held_y) ** 2).mean(axis=1)


def _logistic_path(
    X: np.ndarray, y: np.ndarray, l1_ratio: float, penalties: np.ndarray
) -> np.ndarray:
    """A row per penalty: the intercept and slopes, by reweighted least squares."""
    if y.min() == y.max():
        raise NotConverged("a fold of the training rows has only one outcome")
    plain, fits = np.ascontiguousarray(X.T), []
    intercept, slopes = logit(y.mean()), np.zeros(X.shape[1])
    for penalty in penalties:
        for _ in range(MAX_REWEIGHTINGS):
            log_odds = intercept + slopes @ plain
            risk = expit(log_odds)
            weights = np.maximum(risk * (1 - risk), 1e-5)
            working = log_odds + (y - risk) / weights
            centre, level = plain @ weights / weights.sum(), working @ weights / weights.sum()
            root = np.sqrt(weights / len(y))
            columns = (plain - centre[:, None]) * root
            norms = np.einsum("ji,ji->j", columns, columns)
            parts = penalty * l1_ratio, penalty * (1 - l1_ratio)
            _descend(columns, norms, (working - level) * root, slopes, *parts, 1e-9)
            intercept = level - centre @ slopes
            if (((intercept + slopes @ plain - log_odds) * root) ** 2).sum() < 1e-7:
                break
        else:
            raise NotConverged(f"the elastic net took over {MAX_REWEIGHTINGS} reweightings")
        fits.append(np.append(intercept, slopes))
    return np.array(fits)


@kernel
def _descend(
    columns: np.ndarray,
    norms: np.ndarray,
    target: np.ndarray,
    slopes: np.ndarray,
    lasso: float,
    ridge: float,
    tolerance: float,
) -> bool:
    """Improve `slopes` in place, until a sweep over all columns changes none by `tolerance`."""
    residuals = target.copy()
    for used in np.flatnonzero(slopes):
        _subtract(residuals, slopes[used], columns[used])
    over_all = True  # in between, sweeps leave out the slopes that are 0
    for _ in range(MAX_SWEEPS):
        largest = 0.0
        for j in range(len(slopes)):
            if slopes[j] == 0 and not over_all:
                continue
            pull = np.dot(columns[j], residuals) + norms[j] * slopes[j]
            new = 0.0
            if abs(pull) > lasso:
                new = (pull - np.sign(pull) * lasso) / (norms[j] + ridge)
            if new != slopes[j]:
                _subtract(residuals, new - slopes[j], columns[j])
                largest = max(largest, norms[j] * (new - slopes[j]) ** 2)
                slopes[j] = new
        if largest < tolerance and over_all:
            return True
        over_all = largest < tolerance
    return False


@kernel
def _subtract(residuals: np.ndarray, factor: float, column: np.ndarray) -> None:
    for i in range(len(residuals)):
        residuals[i] -= factor * column[i]
