"""Summaries against their definitions, and their Monte Carlo SEs against repeated studies."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from methodsim.stats import measures, sweep


def test_each_monte_carlo_se_is_the_spread_over_repeated_studies():
    rng, studies, n = np.random.default_rng(1), 1000, 400
    truth = rng.uniform(-1, 1, studies * n)
    estimate = truth + rng.laplace(0.1, 0.4, studies * n) / 2 + rng.gamma(2, 0.2, studies * n)
    se = rng.uniform(0.3, 0.6, studies * n)
    rows = {"truth": truth, "estimate": estimate, "se": se, "lower": estimate - 2 * se}
    table = pd.DataFrame(rows).assign(upper=estimate + 2 * se, cell=np.repeat(range(studies), n))
    found = measures.summarize_estimates(table, ["cell"])
    for name in ("bias", "empirical_se", "model_se", "rmse", "coverage", "power", "median_bias"):
        assert found[f"{name}_se"].mean() == pytest.approx(found[name].std(), rel=0.08), name


def test_estimates_by_hand():
    estimate = np.array([1.0, 2.0, 6.0, np.inf, np.nan])
    table = pd.DataFrame(
        {"cell": 0, "truth": 2.0, "estimate": estimate, "se": [1, 2, np.nan, 1, 1]}
    )
    table = table.assign(lower=estimate - 1.5 * table.se, upper=estimate + 0.5 * table.se)
    found = measures.summarize_estimates(table, ["cell"]).iloc[0]
    expected = {"n": 3, "n_intervals": 2, "bias": 1, "median_bias": 0, "empirical_se": 7**0.5}
    expected |= {"rmse": (17 / 3) ** 0.5, "model_se": 2.5**0.5, "coverage": 0.5, "power": 0}
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_metrics_count_what_they_rest_on():
    columns = {"x": [1, 3, np.nan, np.nan], "hit": [1, 0, 0, np.nan]}
    table = pd.DataFrame({"cell": 0, "status": ["ok", "ok", "ok", "failed"], **columns})
    found = measures.summarize_metrics(table, ["cell"], ["x", "hit"], ["hit"]).iloc[0].to_dict()
    expected = {"cell": 0, "n": 3, "n_failed": 1, "x": 2, "x_se": 1, "x_n": 2}
    assert found == pytest.approx(expected | {"hit": 1 / 3, "hit_se": (2 / 27) ** 0.5})


def test_eta_squared_is_that_of_the_full_unbalanced_anova():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.integers(0, [3, 2, 4], (600, 3)), columns=["a", "b", "c"])
    data["y"] = data.a * data.b + (data.c == 1) + rng.normal(size=600)
    table = anova_lm(ols("y ~ (C(a) + C(b) + C(c))**2", data).fit(), typ=2).sum_sq
    found = sweep.eta_squared(data, ["a", "b", "c"], "y") * ((data.y - data.y.mean()) ** 2).sum()
    assert found.iloc[:6].to_numpy() == pytest.approx(table.iloc[:6].to_numpy())
    assert found.iloc[6:].sum() == pytest.approx(table["Residual"])


def test_differences_are_paired():
    values = {"a": [10, 20, 30, 40], "b": [9, 18, 27, np.nan]}
    table = pd.DataFrame(values).assign(cell=0, replicate=range(4))
    table = table.melt(["cell", "replicate"], var_name="method", value_name="x")
    found = sweep.paired_differences(table, ["x"]).iloc[0]
    assert (found.n, found.difference, found.difference_se) == pytest.approx((3, 2, 3**-0.5))


def test_replicates_grow_with_the_square_of_the_precision():
    agg = pd.DataFrame({"method": "a", "x_se": [0.01, 0.04]})
    assert sweep.replicates_needed(agg, ["x"], 50, {"x": 0.01}).replicates_needed.tolist() == [800]
    assert sweep.replicates_needed(agg, ["x"], 50, None).target_mcse.tolist() == [0.02]
