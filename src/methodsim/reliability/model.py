"""The population of a cell: how its data are drawn, and what is true of it in closed form.

Latent predictors X* are standard normal with correlations Σ, and X = √ρ X* + √(1 − ρ) E. The
signal has variance β′Σβ. A share s of that is a nonlinear term g, uncorrelated with every X*:

    Y = √(1 − s) X*β + √(s β′Σβ) g(X*) / sd(g) + ε
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from methodsim.core.settings import Settings

MAX_VALUES = 50_000_000  # in one dataset
MAX_PREDICTORS = 2000
MEAN_ABS = np.sqrt(2 / np.pi)  # of a standard normal

Reliability = Annotated[float, Field(gt=0, le=1)]
Correlation = Annotated[float, Field(gt=-1, lt=1)]
Form = Literal["products", "steps", "piecewise"]


class Cell(Settings):
    N: int = Field(
        1000, ge=1, title="Sample size N", description="Rows, training and test together."
    )
    p: int = Field(
        4,
        ge=1,
        le=MAX_PREDICTORS,
        description="True predictors; the length of beta if that is given.",
    )
    r_betweenX: Correlation | tuple[tuple[float, ...], ...] = Field(
        0.0, description="The true predictors' latent correlation: one value, or a whole matrix."
    )
    beta: tuple[float, ...] = Field(
        (0.6, 0.5, 0.4, 0.3),
        min_length=1,
        description="Their slopes; given only p, these fall evenly from .6 to .3.",
    )
    R2_target: float = Field(
        0.5, gt=0, lt=1, description="The share of the latent outcome's variance that they explain."
    )
    rho_X: Reliability | tuple[Reliability, ...] = Field(
        1.0,
        title="Reliability of the predictors, ρ",
        description="The predictors' reliability: one value, or a list with one for each.",
    )
    test_share: float = Field(
        0.3, gt=0, lt=1, description="The share of rows held out for testing."
    )
    rho_Y: Reliability = Field(1.0, description="The outcome's reliability.")
    n_irrelevant: int = Field(
        0, ge=0, le=MAX_PREDICTORS, description="Further predictors, independent of everything."
    )
    nonlinear_share: float = Field(
        0.0, ge=0, le=1, description="The share of the signal that no linear model can capture."
    )
    nonlinear_form: Form = Field(
        "products", description="Its form: products of neighbours, steps at 0, or kinks at 0."
    )

    @property
    def n_predictors(self) -> int:
        return self.p + self.n_irrelevant

    @property
    def n_train(self) -> int:
        return self.N - round(self.N * self.test_share)

    @model_validator(mode="before")
    @classmethod
    def _p_and_beta_imply_each_other(cls, raw: Any) -> Any:
        p, beta, matrix = raw.get("p"), raw.get("beta"), raw.get("r_betweenX")
        if p is None:
            p = next((len(v) for v in (beta, matrix) if isinstance(v, list | tuple) and v), 4)
        if beta is None and isinstance(p, int | float) and 1 <= p <= MAX_PREDICTORS:
            raw = {"beta": np.linspace(0.6, 0.3, int(p)).round(12).tolist(), **raw}
        return {"p": p, **raw}

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        p, k = self.p, self.n_predictors
        if len(self.beta) != p:
            raise ValueError(f"beta {list(self.beta)} has {len(self.beta)} slopes, but p is {p}.")
        if not any(self.beta):
            raise ValueError(f"beta {list(self.beta)} is all 0, so R2_target cannot be reached.")
        if isinstance(self.rho_X, tuple) and len(self.rho_X) not in (p, k):
            raise ValueError(
                f"rho_X {list(self.rho_X)} has {len(self.rho_X)} values, but p is {p}."
            )
        if min(self.n_train, self.N - self.n_train) < 3:
            raise ValueError(
                f"N {self.N} with test_share {self.test_share} leaves {self.n_train} training and "
                f"{self.N - self.n_train} test rows; each needs at least 3."
            )
        if self.N * k > MAX_VALUES:
            raise ValueError(
                f"N {self.N:,} × {k} predictors passes the limit of {MAX_VALUES:,} values."
            )
        if self.nonlinear_share and self.nonlinear_form == "products" and p < 2:
            raise ValueError("nonlinear_form 'products' needs p of at least 2.")
        _correlations(self.r_betweenX, p)
        return self


@dataclass(frozen=True)
class Population:
    """Arrays run over all predictors, the irrelevant ones last."""

    root: np.ndarray  # Cholesky factor of the true predictors' Σ
    reliability: np.ndarray
    slopes: np.ndarray  # of the best linear predictor of Y from X*
    observed_slopes: np.ndarray  # of that from X, to which OLS converges
    nonlinear_weight: float
    residual_sd: float
    outcome_error_sd: float
    outcome_variance: float  # as observed
    linear_ceiling: float  # the R² of the best linear predictor from X
    ceiling: float  # the R² of E[Y | X], which no method can beat

    @property
    def rmse_floor(self) -> float:
        return float(np.sqrt(self.outcome_variance * (1 - self.ceiling)))


@lru_cache(maxsize=64)
def population(cell: Cell) -> Population:
    p, beta, share = cell.p, np.array(cell.beta), cell.nonlinear_share
    sigma = _correlations(cell.r_betweenX, p)
    reliability = per_predictor(cell.rho_X, cell.n_predictors)
    signal = beta @ sigma @ beta
    latent_variance = signal / cell.R2_target
    variance = latent_variance / cell.rho_Y
    slopes = np.sqrt(1 - share) * beta

    loading = np.sqrt(reliability[:p])
    cross = loading[:, None] * sigma  # Cov(X, X*)
    weights = np.linalg.solve(cross * loading + np.diag(1 - reliability[:p]), cross)
    recovered = cross.T @ weights  # Cov(E[X* | X])
    linear = slopes @ recovered @ slopes
    weight = nonlinear = 0.0
    if share:
        weight = np.sqrt(share * signal / _nonlinear_covariance(cell.nonlinear_form, sigma))
        nonlinear = weight**2 * _nonlinear_covariance(cell.nonlinear_form, recovered)
    padding = (0, cell.n_irrelevant)
    return Population(
        root=np.linalg.cholesky(sigma),
        reliability=reliability,
        slopes=np.pad(slopes, padding),
        observed_slopes=np.pad(weights @ slopes, padding),
        nonlinear_weight=float(weight),
        residual_sd=float(np.sqrt(latent_variance - signal)),
        outcome_error_sd=float(np.sqrt(variance - latent_variance)),
        outcome_variance=float(variance),
        linear_ceiling=float(linear / variance),
        ceiling=float((linear + nonlinear) / variance),
    )


def per_predictor(reliability: float | tuple[float, ...], k: int) -> np.ndarray:
    """Predictors past the end of a list, the irrelevant ones, take its mean."""
    if not isinstance(reliability, tuple):
        return np.full(k, reliability)
    return np.append(reliability, np.full(k - len(reliability), np.mean(reliability)))


def draw(cell: Cell, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, dict[str, float]]:
    """Observed predictors (N × k), the observed outcome, and the sample's empirical checks."""
    truth, p = population(cell), cell.p
    # A row per variable while it is built: sums over a variable then run along memory.
    latent = rng.standard_normal((cell.n_predictors, cell.N))
    if cell.r_betweenX:
        latent[:p] = truth.root @ latent[:p]
    signal = truth.slopes[:p] @ latent[:p]
    if cell.nonlinear_share:
        signal += truth.nonlinear_weight * _nonlinear(cell.nonlinear_form, latent[:p])
    y = signal + truth.residual_sd * rng.standard_normal(cell.N)
    checks = {"empirical_rho_X": 1.0, "empirical_R2": squared_correlation(signal, y)}
    X = latent
    if cell.rho_X != 1:
        X = rng.standard_normal(latent.shape)
        X *= np.sqrt(1 - truth.reliability)[:, None]
        X += np.sqrt(truth.reliability)[:, None] * latent
        checks["empirical_rho_X"] = sum(map(squared_correlation, X[:p], latent[:p])) / p
    if cell.rho_Y < 1:
        y += truth.outcome_error_sd * rng.standard_normal(cell.N)
    return X.T, y, checks


def squared_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """0 if either is constant: such a prediction explains nothing."""
    n = len(a)
    a, b = a - a[0], b - b[0]  # exactly 0 for a constant
    sum_a, sum_b = float(a.sum()), float(b.sum())
    spread = (float(a @ a) - sum_a**2 / n) * (float(b @ b) - sum_b**2 / n)
    return (float(a @ b) - sum_a * sum_b / n) ** 2 / spread if spread > 0 else 0.0


@lru_cache(maxsize=64)
def _correlations(r: float | tuple[tuple[float, ...], ...], p: int) -> np.ndarray:
    if not isinstance(r, tuple):
        if 1 + (p - 1) * r < 1e-8:
            raise ValueError(
                f"r_betweenX {r} is impossible for {p} predictors; "
                f"it must be above {-1 / (p - 1):.3g}."
            )
        return np.where(np.eye(p), 1.0, r)
    shown = f"r_betweenX {[list(row) for row in r]!s:.80}"
    if len(r) != p or any(len(row) != p for row in r):
        raise ValueError(f"{shown} should be {p} × {p}, as p is {p}.")
    sigma = np.array(r)
    if not np.array_equal(sigma, sigma.T) or (np.diag(sigma) != 1).any():
        raise ValueError(f"{shown} should be symmetric, with 1 on its diagonal.")
    if np.linalg.eigvalsh(sigma)[0] < 1e-8:
        raise ValueError(f"{shown} is impossible: it is not positive definite.")
    return sigma


def _neighbours(p: int) -> tuple[np.ndarray, np.ndarray]:
    """Each predictor with the next, in a ring: 1×2, 2×3, 3×4 and 4×1."""
    return np.arange(p), (np.arange(p) + 1) % p


def _nonlinear(form: Form, latent: np.ndarray) -> np.ndarray:
    """g(X*), up to a constant. A step's own linear trend is taken out of it."""
    if form == "products":
        first, second = _neighbours(len(latent))
        return (latent[first] * latent[second]).sum(axis=0)
    if form == "steps":
        return (np.sign(latent) - MEAN_ABS * latent).sum(axis=0)
    return (np.abs(latent) - MEAN_ABS).sum(axis=0)


def _nonlinear_covariance(form: Form, c: np.ndarray) -> float:
    """Cov(g(U), g(V)) for U and V like X*, with Cov(U, V) = c.

    With c = Σ that is Var g. With c = Cov(E[X* | X]), U and V are two draws of X* given the same
    X, and it is Var E[g | X].
    """
    if form == "products":  # Isserlis' theorem
        i, j = _neighbours(len(c))
        return float((c[np.ix_(i, i)] * c[np.ix_(j, j)] + c[np.ix_(i, j)] * c[np.ix_(j, i)]).sum())
    c = np.clip(c, -1, 1)
    if form == "steps":
        return float(2 / np.pi * (np.arcsin(c) - c).sum())
    return float(2 / np.pi * (np.sqrt(1 - c**2) + c * np.arcsin(c) - 1).sum())
