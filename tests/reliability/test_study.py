"""The study against its closed forms and an independent R implementation."""

import numpy as np
import pytest
import xgboost
from support import estimates, scores

from methodsim.reliability import Cell, methods, population
from methodsim.reliability.study import score, simulate, study


def within(values, expected, se=0.0):
    """Four combined Monte Carlo SEs."""
    return abs(values.mean() - expected) < 4 * np.hypot(values.sem(), se)


@pytest.mark.parametrize(
    ("rho", "r2", "rmse", "boosted"),
    [(0.6, 0.294, 1.100, 1.184), (0.8, 0.395, 1.018, 1.099), (1, 0.494, 0.930, 1.002)],
)
def test_the_values_of_the_r_implementation(rho, r2, rmse, boosted):
    linear = scores("reliability", {"rho_X": rho}, ["ols"], 1000)
    assert within(linear.R2, r2, 0.0005) and within(linear.RMSE, rmse, 0.0005)
    assert within(scores("reliability", {"rho_X": rho}, ["xgboost"], 15).RMSE, boosted, 0.003)


@pytest.mark.parametrize("r", [0, 0.4])
def test_ols_is_attenuated_and_sem_is_not(r):
    design = {"N": 4000, "rho_X": 0.7, "r_betweenX": r}
    found = estimates(scores("reliability", design, ["ols", "sem"], 500))
    truth = population(Cell(**design))
    for j in range(4):
        rows = found[found.parameter == f"X{j + 1}"]
        plain, corrected = rows[rows.method == "ols"], rows[rows.method == "sem"]
        assert within(plain.estimate, truth.observed_slopes[j])
        assert within(corrected.estimate, truth.slopes[j])
        assert within(corrected.truth.between(corrected.lower, corrected.upper), 0.95)


def test_an_assumed_reliability_is_used():
    assumed = {"method": "sem", "options": {"reliability": 1}}
    found = estimates(scores("reliability", {"N": 4000, "rho_X": 0.6}, [assumed], 200))
    assert within(found[found.parameter == "X1"].estimate, np.sqrt(0.6) * 0.6)


def test_sem_is_mostly_inadmissible_with_many_unreliable_predictors():
    found = scores("reliability", {"N": 100, "rho_X": 0.6, "n_irrelevant": 10}, ["sem"], 500)
    assert within(found.status == "failed", 0.87)


def test_products_let_the_elastic_net_find_the_signal():
    design = {"N": 1429, "rho_X": 0.8, "r_betweenX": 0.4, "beta": [0.5] * 4}
    design |= {"n_irrelevant": 10, "nonlinear_share": 0.8}
    both = ["elastic_net", {"method": "elastic_net", "label": "p", "options": {"products": True}}]
    found = scores("reliability", design, both, 10).groupby("method").R2_cor.mean()
    assert found.to_dict() == pytest.approx({"elastic_net": 0.08, "p": 0.36}, abs=0.04)


@pytest.mark.parametrize(
    "name", [*study.methods, "sklearn.svm.SVR", "sklearn.tree.ExtraTreeRegressor"]
)
def test_no_method_learns_from_the_test_rows(name):
    cell = Cell(N=100, rho_X=0.9)
    data = simulate(cell, np.random.default_rng(3)).data
    changed = {"X": data["X"].copy(), "y": data["y"].copy()}
    changed["y"][70:] += 100
    changed["X"][71:] *= 50
    fit = study.method(name).fit
    a, b = (fit(d, cell, np.random.default_rng(1)) for d in (data, changed))
    assert a["y"].tolist() == data["y"][70:].tolist()
    assert a["y_hat"][0] == pytest.approx(b["y_hat"][0], rel=1e-12)


def test_xgboost_is_the_library_s_own_training():
    cell = Cell(N=200)
    data = simulate(cell, np.random.default_rng(3)).data
    ours = methods.xgboost(data, cell, np.random.default_rng(1), n_estimators=30)
    seed = int(np.random.default_rng(1).integers(2**31))
    settings = {"learning_rate": 0.05, "max_depth": 4, "subsample": 0.8, "colsample_bytree": 0.8}
    model = xgboost.XGBRegressor(n_estimators=30, random_state=seed, n_jobs=1, **settings)
    theirs = model.fit(data["X"][:140], data["y"][:140]).predict(data["X"][140:])
    assert ours["y_hat"].tolist() == theirs.tolist()


def test_scores_follow_their_definitions():
    y, y_hat = np.array([1.0, 2, 4, 7]), np.array([2.0, 2, 3, 5])
    found = score({"y": y, "y_hat": y_hat}, None, Cell())
    expected = {"R2": 1 - 1.5 / 7, "RMSE": 1.5**0.5, "R2_cor": np.corrcoef(y, y_hat)[0, 1] ** 2}
    assert found == pytest.approx(expected)
    assert score({"y": y, "y_hat": np.full(4, 0.1)}, None, Cell())["R2_cor"] == 0
