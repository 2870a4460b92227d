"""Items, skew, unruly errors and binary outcomes, against brute force."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from methodsim import InputError
from methodsim.core.settings import validate
from methodsim.reliability import Cell, false_positive_rate, logistic, ols, population
from methodsim.reliability.datasets import simulate
from methodsim.reliability.measurement import measure
from methodsim.reliability.model import draw_signal

BASE = {"N": 200_000, "beta": (0.6, 0.3), "r_betweenX": 0.4, "rho_X": 0.7, "test_share": 0.5}
HALF = 100_000


def observe(**levels):
    cell, rng = Cell(**BASE | levels), np.random.default_rng(1)
    latent, _ = draw_signal(cell, population(cell), rng, cell.n_predictors, cell.N)
    return latent, *measure(cell, latent, population(cell).error_root, rng)


def data_of(**levels):
    cell = Cell(**BASE | levels)
    return population(cell), simulate(cell, np.random.default_rng(1)).data


@pytest.mark.parametrize(
    "levels",
    [
        {},
        {"categories": 5},
        {"items": 4, "loading_ratio": 0.5},
        {"items": 5, "categories": 2},
        {"items": 4, "loading_ratio": 0.6, "categories": 5, "skew": 1.5, "error_growth": 2},
        {"skew": 2, "error_growth": 3, "r_errors": 0.4},
    ],
)
def test_each_part_of_the_rows_has_its_reliability(levels):
    latent, X, _ = observe(rho_X_test=0.5, **levels)
    for rows, rho in ((slice(HALF), 0.7), (slice(HALF, None), 0.5)):
        assert np.corrcoef(X[0, rows], latent[0, rows])[0, 1] ** 2 == pytest.approx(rho, abs=0.008)
    assert X[:, :HALF].mean(axis=1) == pytest.approx(0, abs=0.012)
    assert X[:, :HALF].std(axis=1) == pytest.approx(1, abs=0.015)


def test_the_factors_mean_what_they_say():
    latent, _, _ = observe(skew=1.5, n_irrelevant=1)
    assert stats.skew(latent, axis=1) == pytest.approx(1.5, abs=0.06)
    assert np.corrcoef(latent)[0] == pytest.approx([1, 0.4, 0], abs=0.01)
    latent, X, _ = observe(r_errors=0.3)
    assert np.corrcoef(X - 0.7**0.5 * latent)[0, 1] == pytest.approx(0.3, abs=0.01)
    latent, X, _ = observe(error_growth=3)
    high, low = ((X - 0.7**0.5 * latent)[abs(latent - at) < 0.1].std() for at in (1, -1))
    assert high / low == pytest.approx(3, rel=0.03)
    latent, _, items = observe(items=3, loading_ratio=0.5)
    loadings = items[:, 0] @ latent[0] / len(latent[0])
    assert loadings / loadings[0] == pytest.approx([1, 0.75, 0.5], abs=0.01)
    codes, counts = np.unique(observe(items=3, categories=4)[2], return_counts=True)
    assert codes.tolist() == [1, 2, 3, 4] and counts / counts.sum() == pytest.approx(0.25, abs=0.01)


def test_the_ceiling_is_that_of_the_test_rows_items():
    truth, data = data_of(items=3, loading_ratio=0.3, r_errors=0.3, rho_X=0.6, rho_X_test=0.5)
    y = data["y"][HALF:]
    for columns, ceiling in ((data["items"], truth.ceiling), (data["X"], truth.linear_ceiling)):
        columns = columns[HALF:].reshape(HALF, -1)
        explained = ols(columns, y).predict(columns).var() / y.var()
        assert explained == pytest.approx(ceiling, abs=0.008)
    assert truth.ceiling > truth.linear_ceiling + 0.03


@pytest.mark.parametrize("levels", [{"skew": 2}, {"error_growth": 3}, {"categories": 5}])
def test_a_ceiling_that_does_not_hold_is_left_out(levels):
    truth, data = data_of(**levels)
    assert np.isnan(truth.ceiling)
    if "categories" in levels:
        assert np.isnan(truth.observed_slopes).all()
    else:
        assert ols(data["X"], data["y"]).params == pytest.approx(truth.observed_slopes, abs=0.01)


@pytest.mark.parametrize("levels", [{}, {"skew": 2}, {"nonlinear_share": 0.5}])
def test_a_binary_outcome_has_its_prevalence_and_log_odds_ratios(levels):
    truth, data = data_of(prevalence=0.2, rho_X=1, **levels)
    assert data["y"].mean() == pytest.approx(0.2, abs=0.003)
    assert (truth.risk is None) == bool(levels)
    if "nonlinear_share" not in levels:
        assert logistic(data["X"], data["y"]).params == pytest.approx(truth.slopes, abs=0.03)


def test_the_best_auc_and_brier_score_are_those_of_the_true_risk():
    truth, data = data_of(prevalence=0.2)
    sigma = np.array([[1, 0.4], [0.4, 1]])
    c = 0.7**0.5 * sigma @ truth.slopes
    weights = np.linalg.solve(0.7 * sigma + 0.3 * np.eye(2), c)
    nodes, shares = np.polynomial.hermite_e.hermegauss(12)
    unknown = np.sqrt(truth.slopes @ sigma @ truth.slopes - c @ weights) * nodes
    risk = expit(truth.intercept + (data["X"] @ weights)[:, None] + unknown) @ shares / shares.sum()
    assert roc_auc_score(data["y"], risk) == pytest.approx(truth.risk.auc, abs=0.004)
    assert ((data["y"] - risk) ** 2).mean() == pytest.approx(truth.risk.brier, abs=0.002)


@pytest.mark.parametrize(
    "levels",
    [
        {"rho_Y": 0.8, "n_irrelevant": 1},
        {"rho_X": 1, "nonlinear_share": 0.8, "nonlinear_form": "steps"},
        *(
            {"nonlinear_share": 0.8, "nonlinear_form": form, "rho_X_test": 0.5}
            for form in ("products", "steps", "piecewise")
        ),
        {"nonlinear_share": 0.5, "error_growth": 3},
        {"skew": 1, "items": 2, "loading_ratio": 0.5, "r_errors": 0.4},
        {"categories": 3, "rho_X": 0.5},
        {"prevalence": 0.2, "rho_X_test": 0.5},
    ],
)
def test_controls_have_expectation_0(levels):
    cell = Cell(**BASE | {"N": 4000, "test_share": 0.99, "R2_target": 0.8} | levels)
    rng = np.random.default_rng(2)
    found = np.array([list(simulate(cell, rng).controls.values()) for _ in range(100)])
    assert found.size and (abs(found.mean(axis=0)) < 4 * stats.sem(found)).all()


def test_the_false_positive_rate_is_that_of_simulated_t_tests():
    levels = {"N": 30, "beta": (1, 0), "r_betweenX": 0.7, "R2_target": 0.8, "n_irrelevant": 1}
    assert false_positive_rate(Cell(**levels), alpha=0.01) == pytest.approx(0.01)
    cell, rng, rejected = Cell(rho_X=(0.5, 0.9), **levels), np.random.default_rng(1), []
    for _ in range(3000):
        data = simulate(cell, rng).data
        fit = ols(data["X"][:21], data["y"][:21])
        rejected.append(abs(fit.params[1]) > fit.critical * fit.bse[1])
    assert np.mean(rejected) == pytest.approx(false_positive_rate(cell), abs=0.03)
    assert np.isnan(false_positive_rate(Cell(skew=1, **levels)))


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ({"items": 4}, "rho_X 1 is out of reach"),
        ({"categories": 2, "rho_X": 0.8}, r"up to 0\.63"),
        ({"items": 3, "rho_X": 0.7, "rho_X_test": 1}, "rho_X_test 1 is out of reach"),
        ({"rho_X_test": [0.5, 0.6]}, "has 2 values"),
        ({"loading_ratio": 0.5}, "needs items"),
        ({"categories": 1}, "no variance"),
        ({"r_errors": -0.5}, "r_errors -0.5 is impossible"),
        ({"skew": 1, "nonlinear_share": 0.5}, "cannot be combined"),
        ({"skew": 3, "p": 2, "r_betweenX": -0.9}, "does not go with skew"),
        ({"prevalence": 0.3, "rho_Y": 0.8}, "continuous outcome"),
    ],
)
def test_impossible_levels_are_named(levels, message):
    with pytest.raises(InputError, match=message):
        validate(Cell, levels, "design")
