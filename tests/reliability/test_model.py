"""The population's closed forms, against brute force on a million rows."""

import numpy as np
import pytest
from scipy.special import ndtr

from methodsim.reliability import Cell, population
from methodsim.reliability.datasets import simulate

MATRIX = ((1, 0.5, -0.2), (0.5, 1, 0.1), (-0.2, 0.1, 1))
N = 1_000_000


def big(**levels):
    cell = Cell(N=N, **levels)
    made = simulate(cell, np.random.default_rng(1))
    return cell, made.data["X"], made.data["y"], made.checks


@pytest.mark.parametrize("rho", [0.6, 0.8, 1.0])
def test_independent_predictors(rho):
    truth = population(Cell(rho_X=rho))
    assert truth.ceiling == pytest.approx(rho * 0.5)
    assert truth.observed_slopes == pytest.approx(np.sqrt(rho) * np.array([0.6, 0.5, 0.4, 0.3]))
    assert population(Cell(rho_X=rho, rho_Y=0.7)).ceiling == pytest.approx(rho * 0.5 * 0.7)


def test_correlated_predictors():
    sigma, beta = np.where(np.eye(4), 1, 0.4), np.array([0.6, 0.5, 0.4, 0.3])
    c = np.sqrt(0.7) * sigma @ beta
    slopes = np.linalg.solve(0.7 * sigma + 0.3 * np.eye(4), c)
    truth = population(Cell(rho_X=0.7, r_betweenX=0.4))
    assert truth.observed_slopes == pytest.approx(slopes)
    assert truth.ceiling == pytest.approx(c @ slopes / (beta @ sigma @ beta / 0.5))


@pytest.mark.parametrize(
    "levels",
    [
        {"rho_X": 0.6, "r_betweenX": 0.4, "n_irrelevant": 2, "rho_Y": 0.8},
        {"rho_X": (0.5, 0.9, 1.0), "r_betweenX": MATRIX, "beta": (1, -0.5, 0), "R2_target": 0.2},
        {"rho_X": (0.5, 0.7), "beta": (1, 0.3), "r_errors": 0.5, "items": 2, "loading_ratio": 0.5},
        *(
            {"rho_X": 0.7, "r_betweenX": 0.4, "nonlinear_share": 0.6, "nonlinear_form": form}
            for form in ("products", "steps", "piecewise")
        ),
    ],
)
def test_least_squares_reaches_its_limit(levels):
    cell, X, y, checks = big(**levels)
    truth = population(cell)
    slopes, (residual,), *_ = np.linalg.lstsq(np.column_stack([X, np.ones(N)]), y)
    assert slopes[:-1] == pytest.approx(truth.observed_slopes, abs=0.01)
    assert 1 - residual / N / y.var() == pytest.approx(truth.linear_ceiling, abs=0.003)
    assert y.var() == pytest.approx(truth.outcome_variance, rel=0.01)
    assert X.var(axis=0) == pytest.approx(1, abs=0.006)
    assert checks["empirical_R2"] == pytest.approx(cell.R2_target, abs=0.003)
    assert checks["empirical_rho_X"] == pytest.approx(np.mean(cell.rho_X), abs=0.003)


@pytest.mark.parametrize("form", ["products", "steps", "piecewise"])
def test_the_nonlinear_ceiling_is_that_of_the_conditional_mean(form):
    cell, X, y, _ = big(rho_X=0.7, r_betweenX=0.4, nonlinear_share=0.8, nonlinear_form=form)
    sigma = np.where(np.eye(4), 1, 0.4)
    weights = np.linalg.solve(0.7 * sigma + 0.3 * np.eye(4), np.sqrt(0.7) * sigma)
    mean = X @ weights
    z = mean / np.sqrt(1 - np.sqrt(0.7) * np.diag(sigma @ weights))
    basis = {  # E[term | X], up to scale and a linear part
        "products": mean * np.roll(mean, 1, axis=1),
        "steps": ndtr(z),
        "piecewise": z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi),
    }[form]
    _, (residual,), *_ = np.linalg.lstsq(np.column_stack([X, basis, np.ones(N)]), y)
    assert 1 - residual / N / y.var() == pytest.approx(population(cell).ceiling, abs=0.003)
    assert population(cell).ceiling > population(cell).linear_ceiling + 0.02


def test_p_and_beta_imply_each_other():
    assert Cell(beta=[1, 2]).p == 2
    assert Cell(p=3).beta == (0.6, 0.45, 0.3)
    assert Cell(p=4) == Cell()
    assert Cell(r_betweenX=MATRIX).p == 3
