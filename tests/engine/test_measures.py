"""Summaries against their definitions, and their Monte Carlo SEs against repeated studies."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import methodsim
from methodsim import Dataset, Estimate, Metric, NotConverged, PValue, Study, StudyError
from methodsim.stats import measures, sweep

pytestmark = [pytest.mark.xdist_group("run"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def repeated(rng, studies=1000, n=400):
    shape = studies, n
    truth = rng.uniform(1, 2, shape)
    estimate = truth + rng.laplace(0.1, 0.4, shape) / 2 + rng.gamma(2, 0.2, shape)
    se = rng.uniform(0.3, 0.9, shape)
    ends = {"lower": estimate - 2 * se, "upper": estimate + 2 * se}
    return {"truth": truth, "estimate": estimate, "se": se, "null": np.ones(shape), **ends}


@pytest.mark.parametrize("name", measures.OF_ESTIMATES)
def test_each_monte_carlo_se_is_the_spread_over_repeated_studies(name):
    rng = np.random.default_rng(1)
    a = repeated(rng)
    found = measures.OF_ESTIMATES[name](a)
    assert found.se.mean() == pytest.approx(found.value.std(), rel=0.08)

    # So is that of a difference from a second method, on the same datasets.
    shift, se = rng.normal(0, 0.3, a["se"].shape), a["se"] * rng.uniform(0.8, 1.1, a["se"].shape)
    b = a | {"estimate": (moved := a["estimate"] + shift), "se": se}
    other = measures.OF_ESTIMATES[name](b | {"lower": moved - 2 * se, "upper": moved + 2 * se})
    paired = measures.length(found.deviations - other.deviations)
    assert paired.mean() == pytest.approx((found.value - other.value).std(), rel=0.08)


def test_relative_precision_and_its_se():
    rng = np.random.default_rng(1)
    a = repeated(rng)
    b = a | {"estimate": a["estimate"] + rng.normal(0, 0.3, a["se"].shape)}
    found = measures.relative_precision(a, b)
    assert found.value.mean() == pytest.approx(0.09 / (0.08 + 0.08), rel=0.02)
    assert found.se.mean() == pytest.approx(found.value.std(), rel=0.08)


@pytest.mark.parametrize("failing", [False, True])
def test_adjusted_means_are_unbiased_with_honest_ses_at_30_replicates(failing):
    rng = np.random.default_rng(3)
    z, skewed = rng.normal(size=(4000, 30)), rng.exponential(size=(4000, 30)) - 1
    y = 2 * z + skewed + 0.3 * skewed**2 + 0.3 * rng.normal(size=z.shape) * (1 + abs(z))
    truth = 0.3
    if failing:  # on datasets that the controls tell apart
        y[z > 1.5] = np.nan
        truth -= 2 * stats.norm.pdf(1.5) / stats.norm.cdf(1.5)
    plain = measures.mean(y)
    found = measures.adjusted(plain, np.stack([z, skewed, 0 * z], axis=2))
    assert abs(found.value.mean() - truth) < 0.15 * found.value.std()
    assert np.sqrt((found.se**2).mean()) == pytest.approx(found.value.std(), rel=0.12)
    assert found.value.var() < plain.value.var() / (2 if failing else 3)


def test_estimates_by_hand():
    estimate, se = np.array([[1.0, 2.0, 6.0, np.inf, np.nan]]), np.array([[1, 2, np.nan, 1, 1]])
    rows = {"truth": 2 + np.zeros((1, 5)), "estimate": estimate, "se": se, "null": np.zeros((1, 5))}
    rows |= {"lower": estimate - 1.5 * se, "upper": estimate + 0.5 * se}
    found = {name: formula(rows) for name, formula in measures.OF_ESTIMATES.items()}
    expected = {"bias": 1, "median_bias": 0, "empirical_se": 7**0.5, "rmse": (17 / 3) ** 0.5}
    expected |= {"model_se": 2.5**0.5, "coverage": 0.5, "power": 0, "mse": 17 / 3, "width": 3}
    expected |= {"relative_bias": 0.5, "relative_se_error": 5**0.5 - 1}
    expected |= {"bias_eliminated_coverage": 1}
    assert {name: one.value[0] for name, one in found.items()} == pytest.approx(expected)
    assert (found["bias"].n, found["coverage"].n) == (3, 2)


def run(fit, score=None, simulate=None, metrics={}, own={}, **settings):  # noqa: B006
    study = Study(
        factors={"size": 10, "effect": 0.0, "spread": 1.0},
        simulate=simulate or (lambda cell, rng: rng.normal(cell.effect, cell.spread, cell.size)),
        methods=fit if isinstance(fit, dict) else {"fit": fit},
        score=score,
        metrics=metrics,
        measures=own,
    )
    return methodsim.run(study, **{"cores": 1, "replicates": 200, "progress": False} | settings)


def test_intervals_follow_df_level_null_and_sides():
    def fit(x, cell, rng):
        m, se = x.mean(), stats.sem(x)
        return {
            "t": Estimate(0, m, se, df=9),
            "ninety": Estimate(0, m, se, df=9, level=0.9),
            "ratio": Estimate(
                1, math.exp(m), lower=math.exp(m - 2 * se), upper=math.exp(m + 2 * se), null=1
            ),
            "above": Estimate(0, m, se, upper=math.inf, df=9),
            "given": Estimate(0, m, lower=m - stats.t.ppf(0.95, 9) * se),
        }

    results = run(fit, replicates=50)
    rows = results.estimates_by_dataset.set_index(["parameter", "replicate"])
    t = rows.loc["t"]
    for name, level in {"t": 0.95, "ninety": 0.9}.items():
        ends = stats.t.interval(level, 9, t.estimate, t.se)
        assert pytest.approx(np.array(ends)) == rows.loc[name, ["lower", "upper"]].to_numpy().T
    for name in ("above", "given"):
        assert rows.loc[name].lower.to_numpy() == pytest.approx(rows.loc["ninety"].lower.to_numpy())
        assert np.isposinf(rows.loc[name].upper).all()
    agg = results.estimates_agg.set_index("parameter")
    assert (agg.power + agg.coverage).tolist() == pytest.approx([1] * 5) and agg.power.max() < 0.3
    assert agg.level.tolist() == [0.95, 0.9, 0.95, 0.95, 0.95] and agg.null.tolist() == [
        0,
        0,
        1,
        0,
        0,
    ]
    assert agg.width.isna().tolist() == [False, False, False, True, True]


def test_a_missing_p_value_is_counted_and_is_no_acceptance():
    def fit(x, cell, rng):
        p = stats.ttest_1samp(x, 0).pvalue
        return {"reject": PValue(None if x[0] > 1 else p), "always": PValue(0.05)}

    null = {
        name: Metric(name, null_is_true=lambda c: c.effect == 0) for name in ("reject", "always")
    }
    results = run(fit, metrics=null, design={"effect": [0, 1]}, alpha=[0.05, 0.01])
    p, agg = results.perf_by_dataset.groupby("effect").reject, results.perf_agg
    assert agg.reject_n.tolist() == p.count().tolist() and (agg.reject_n < agg.n).all()
    for column, alpha in {"reject": 0.05, "reject_at_0.01": 0.01}.items():
        assert agg[column].tolist() == pytest.approx([(x.dropna() <= alpha).mean() for _, x in p])
    assert agg.reject_se.tolist() == pytest.approx(
        np.sqrt(agg.reject * (1 - agg.reject) / agg.reject_n)
    )
    assert agg["always_bradley"].fillna("").tolist() == ["above", ""]
    assert agg["always_at_0.01_bradley"][0] == "below"
    with pytest.raises(StudyError, match="must be a number from 0 to 1"):
        run(lambda x, cell, rng: {"p": PValue(x[0] < 0.05)})


def test_differences_are_paired_on_the_datasets_that_both_have():
    def a(x, cell, rng):
        return {"first": x[0], "mu": Estimate(0, x.mean(), 0.3)}

    def b(x, cell, rng):
        if x[0] > 1:
            raise NotConverged("gave up")
        return {"first": x[1], "mu": Estimate(0, np.median(x), 0.3)}

    results = run({"a": a, "b": b}, own={"top": lambda rows: rows["first"].max()})
    wide = results.perf_by_dataset.pivot(
        index="replicate", columns="method", values="first"
    ).dropna()
    mu = results.estimates_by_dataset.pivot(
        index="replicate", columns="method", values="estimate"
    ).dropna()
    paired = results.paired_differences.set_index("metric")
    difference = wide.a - wide.b
    assert paired.loc["first", ["n", "difference", "difference_se"]].tolist() == pytest.approx(
        [len(wide), difference.mean(), difference.sem()]
    )
    assert paired.difference["empirical_se"] == pytest.approx(mu.a.std() - mu.b.std())
    assert paired.difference["top"] == pytest.approx(wide.a.max() - wide.b.max())
    common = results.common_datasets.query("metric == 'first'")
    assert common.value.tolist() == pytest.approx(wide.mean().tolist()) and set(common.n) == {
        len(wide)
    }
    assert results.perf_agg.convergence_rate.tolist() == [1, len(wide) / 200]
    assert set(results.perf_by_dataset.status) == {"ok", "not_converged"}


def test_an_own_measure_gets_a_bootstrap_se():
    results = run(lambda x, cell, rng: {"m": x.mean()}, own={"again": lambda rows: rows.m.mean()})
    row = results.perf_agg.iloc[0]
    assert row.again == pytest.approx(row.m) and row.again_se == pytest.approx(row.m_se, rel=0.15)


def test_controls_give_adjusted_means():
    def simulate(cell, rng):
        x = rng.normal(size=cell.size)
        return Dataset(x, controls={"mean": x.mean()})

    row = run(
        lambda x, cell, rng: {"m": 3 + x.mean() + x[0] / 100}, simulate=simulate
    ).perf_agg.iloc[0]
    assert abs(row.m_adjusted - 3) < 4 * row.m_adjusted_se < row.m_se / 5


def test_common_random_numbers_pair_cells():
    design = {"effect": [0, 1, 3], "size": [4, 6]}
    results = run(
        lambda x, c, r: {"m": x.mean()},
        design=design,
        common_random_numbers=["effect"],
        replicates=9,
    )
    found = results.paired_cells
    assert found[["size", "effect", "b"]].to_numpy().tolist() == [
        [4, 1, "0.0"],
        [4, 3, "1.0"],
        [6, 1, "0.0"],
        [6, 3, "1.0"],
    ]
    assert (
        found.difference.tolist() == pytest.approx([1, 2, 1, 2])
        and found.difference_se.max() < 1e-15
    )
    assert results.perf_by_dataset.dataset_id.is_unique


def test_eta_squared_is_that_of_the_full_unbalanced_anova_for_any_measure():
    def fit(x, cell, rng, by=1):
        estimate = by * x.mean() if x[0] < 1 else np.nan
        return {"mu": Estimate(0, estimate, 0.3)}

    methods = [{"method": "fit", "sweep": {"by": [1, 2]}}]
    design = {"effect": [0, 0.3, 0.6], "spread": [1, 2]}
    results = run(fit, methods=methods, design=design, replicates=40, target_mcse={"mu.bias": 0.01})
    data = results.estimates_by_dataset.dropna(subset="estimate")
    covered = ((data.lower <= 0) & (data.upper >= 0)).astype(float)
    for name, y in {"mu.bias": data.estimate, "mu.coverage": covered}.items():
        fitted = ols("y ~ (C(effect) + C(spread) + C(method))**2", data.assign(y=y)).fit()
        table = anova_lm(fitted, typ=2).sum_sq / ((y - y.mean()) ** 2).sum()
        found = results.eta_squared.set_index("term")[name]
        for term, share in table.drop("Residual").items():
            assert found[
                term.replace("C(", "").replace(")", "").replace(":", " × ")
            ] == pytest.approx(share, abs=1e-9)
    needed = results.replicates_needed.query("metric == 'bias'").iloc[0]
    assert needed.replicates_needed == math.ceil(40 * (needed.largest_mcse / 0.01) ** 2)


def test_replicates_grow_with_the_square_of_the_precision():
    table = pd.DataFrame(
        {"method": "a", "metric": "x", "parameter": "", "se": [0.01, 0.04], "replicates": 50}
    )
    assert sweep.replicates_needed(table, {"x": 0.01}).replicates_needed.tolist() == [800]
    assert sweep.replicates_needed(table, None).target_mcse.tolist() == [0.02]


def test_the_tables_do_not_depend_on_how_many_cells_are_summarised_at_once(monkeypatch):
    def fit(x, cell, rng):
        found = {"m": x.mean(), "mu": Estimate(0, x.mean(), 1)}
        return found | (
            {"late": x[0], "nu": Estimate(0, x[0], 1, level=0.9)} if cell.size > 4 else {}
        )

    settings = {"design": {"size": [3, 4, 5]}, "replicates": 12, "batch_size": 5}
    whole = run({"a": fit, "b": fit}, **settings)
    monkeypatch.setattr("methodsim.engine.summaries.tables.ROWS_AT_ONCE", 7)
    monkeypatch.setattr("methodsim.engine.summaries.blocks.VALUES_AT_ONCE", 1)
    pieces = run({"a": fit, "b": fit}, **settings)
    for name in (
        "perf_agg",
        "perf_by_dataset",
        "estimates_agg",
        "estimates_by_dataset",
        "paired_differences",
    ):
        pd.testing.assert_frame_equal(getattr(whole, name), getattr(pieces, name), check_exact=True)
