"""F tests, means and comparisons against the exact tests that they must reproduce."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from methodsim import InputError, mixed
from methodsim.mixed.inference.letters import letters
from methodsim.mixed.inference.studentized_range import largest_critical, of_range, tukey_p

DF = ["kenward-roger", "satterthwaite"]
SPLIT_PLOT = "y ~ variety*C(week) + (1|block) + (1|plot)"


@pytest.mark.parametrize("df", DF)
def test_a_balanced_split_plot_is_the_classical_anova(balanced, df):
    def squares(*names):
        means = balanced.groupby(list(names))["y"].transform("mean")
        return ((means - balanced["y"].mean()) ** 2).sum()

    variety, week = squares("variety"), squares("week")
    both = squares("variety", "week") - variety - week
    main = (squares("plot") - squares("block") - variety) / 10
    sub = (squares("plot", "week") - squares("plot") - week - both) / 45
    table = mixed.fit(SPLIT_PLOT, balanced).anova(df)
    expected = np.array(
        [[variety / 2 / main, 2, 10], [week / 3 / sub, 3, 45], [both / 6 / sub, 6, 45]]
    )
    np.testing.assert_allclose(table[["F", "df_num", "df_den"]], expected, rtol=1e-6)
    np.testing.assert_allclose(table["p"], stats.f.sf(*expected.T), rtol=1e-4)
    assert table.attrs["df"].lower().startswith(df)


@pytest.mark.parametrize("residual", ["us(week|plot)", "cs(week|plot)", "ar1(week|plot)"])
@pytest.mark.parametrize("plots", [3, 18])
def test_kenward_roger_gives_the_paired_t_test(balanced, residual, plots):
    data = balanced.query("week <= 2 and plot <= @plots")
    exact = stats.ttest_rel(*data.pivot(index="week", columns="plot", values="y").to_numpy())
    fit = mixed.fit("y ~ C(week)", data, residual)
    row = fit.pairwise("week").iloc[0]
    assert [row.t, row.df, row.p] == pytest.approx([exact.statistic, plots - 1, exact.pvalue], 1e-5)
    assert [row.lower, row.upper] == pytest.approx(exact.confidence_interval(), 1e-5)
    assert fit.anova()["p"].item() == pytest.approx(exact.pvalue, 1e-5)
    assert fit.coefficients()["p"].iloc[1] == pytest.approx(exact.pvalue, 1e-5)


@pytest.mark.parametrize("n", [5, 6, 7, 18])
def test_kenward_roger_gives_hotelling_s_test(balanced, n):
    data = balanced.query("plot <= @n")
    steps = np.diff(data.pivot(index="plot", columns="week", values="y"))
    T2 = n * steps.mean(0) @ np.linalg.solve(np.cov(steps.T), steps.mean(0))
    row = mixed.fit("y ~ C(week)", data, "us(week|plot)").anova().iloc[0]
    assert [row.F, row.df_den] == pytest.approx([T2 * (n - 3) / (3 * (n - 1)), n - 3], 1e-4)


def test_satterthwaite_gives_welch_s_test(trial):
    data = trial.query("variety != 'V3'")
    exact = stats.ttest_ind(*(y for _, y in data.groupby("variety")["y"]), equal_var=False)
    row = mixed.fit("y ~ variety", data, "diag(variety)").pairwise("variety", df=DF[1]).iloc[0]
    assert [row.t, row.df, row.p] == pytest.approx([exact.statistic, exact.df, exact.pvalue], 1e-6)


def test_kenward_roger_follows_the_paper_s_dense_formulas(trial):
    fit = mixed.fit("y ~ variety + week + (1|plot)", trial, "diag(variety)")
    X = formulaic.model_matrix("variety + week", trial).to_numpy(float)
    parts = [1.0 * (trial["plot"].to_numpy() == trial[["plot"]].to_numpy())]
    parts += [np.diag(1.0 * (trial["variety"] == level)) for level in ("V1", "V2", "V3")]
    inverse = np.linalg.inv(np.tensordot(fit.variance_components, parts, 1))
    T = inverse @ X
    phi = np.linalg.inv(X.T @ T)
    P = inverse - T @ phi @ T.T
    W = np.linalg.inv([[np.trace(P @ a @ P @ b) / 2 for a in parts] for b in parts])
    total = sum(W[i, j] * T.T @ parts[i] @ P @ parts[j] @ T for i, j in np.ndindex(W.shape))
    adjusted = np.sqrt((phi + 2 * phi @ total @ phi).diagonal())
    np.testing.assert_allclose(fit.coefficients()["se"], adjusted, rtol=1e-8)
    assert (adjusted > 1.0001 * fit.bse).any()


@pytest.mark.parametrize("df", DF)
def test_a_hypothesis_has_one_answer_however_it_is_coded(trial, df):
    usual = mixed.fit(SPLIT_PLOT, trial, "diag(variety)").anova(df).to_numpy()
    for terms in ("C(variety, contr.sum)*C(week, contr.helmert)", "0 + variety*C(week)"):
        table = mixed.fit(f"y ~ {terms} + (1|block/plot)", trial, "diag(variety)").anova(df)
        np.testing.assert_allclose(table, usual, rtol=1e-5)
    nested = mixed.fit("y ~ variety/C(week) + (1|block/plot)", trial, "diag(variety)").anova(df)
    np.testing.assert_allclose(nested.iloc[0], usual[0], rtol=1e-5)
    assert nested["df_num"].tolist() == [2, 9]


def test_type_three_is_least_squares_with_sum_coding(trial):
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    exact = anova_lm(ols("y ~ C(variety, Sum)*(C(week, Sum) + x)", trial).fit(), typ=3)[1:-1]
    table = mixed.fit("y ~ variety*(C(week) + x)", trial).anova()
    assert sorted(table["F"]) == pytest.approx(sorted(exact["F"]))


def test_an_empty_cell_loses_only_what_it_must(balanced):
    data = balanced.query("not (variety == 'V1' and week == 1)")
    fit = mixed.fit(SPLIT_PLOT, data)
    assert fit.anova()["df_num"].tolist() == [2, 3, 5] and len(fit.aliased) == 1
    renamed = mixed.fit(SPLIT_PLOT, data.replace({"variety": {"V1": "V9"}}))
    for df in DF:
        pd.testing.assert_frame_equal(renamed.anova(df), fit.anova(df), rtol=1e-5)
    with pytest.warns(UserWarning, match="no estimate of the mean of variety V1"):
        table = fit.means("variety").table
    assert table["mean"].isna().tolist() == [True, False, False] and table["letters"][0] == ""
    with pytest.warns(UserWarning, match="2 of the differences"):
        assert fit.pairwise("variety", by="week")["p"].isna().sum() == 2
    with pytest.warns(UserWarning, match=r"no test of [xz]: other terms absorb it"):
        mixed.fit("y ~ x + z", data.assign(z=-data["x"])).anova()


def test_means_weigh_levels_equally_with_covariates_at_their_mean(trial):
    fit = mixed.fit("y ~ variety*C(week) + variety:log(x) + (1|plot)", trial)
    spec = formulaic.model_matrix("variety*C(week) + variety:log(x)", trial).model_spec
    grid = trial[["variety", "week"]].drop_duplicates().assign(x=trial["x"].mean())
    grid["y"] = spec.get_model_matrix(grid) @ fit.params
    np.testing.assert_allclose(fit.means("variety").table["mean"], grid.groupby("variety").y.mean())
    cells = grid.groupby(["week", "variety"])["y"].mean()
    for means in (fit.means("variety", by="week"), fit.means("C(week):variety")):
        pd.testing.assert_series_equal(
            means.table.set_index(["week", "variety"])["mean"], cells, check_names=False
        )


def test_comparisons_are_tukey_s_holm_s_or_plain(trial):
    fit = mixed.fit("y ~ C(week)", trial)
    exact = stats.tukey_hsd(*(y for _, y in trial.groupby("week")["y"]))
    table, pairs = fit.pairwise("week"), np.triu_indices(4, 1)
    np.testing.assert_allclose(table["estimate"], exact.statistic[pairs])
    np.testing.assert_allclose(table["p"], exact.pvalue[pairs], rtol=1e-5)
    np.testing.assert_allclose(table["lower"], exact.confidence_interval().low[pairs], rtol=1e-5)
    plain = fit.pairwise("week", adjust="none")["p"].sort_values()
    np.testing.assert_allclose(plain, 2 * stats.t.sf(abs(table["t"][plain.index]), 61))
    holm = (plain * np.arange(6, 0, -1)).cummax().clip(upper=1).sort_index()
    np.testing.assert_allclose(fit.pairwise("week", adjust="holm")["p"], holm)


def test_each_level_of_by_is_a_family_whose_letters_match_its_tests(trial):
    fit = mixed.fit(SPLIT_PLOT, trial)
    table = fit.pairwise("week", by="variety")
    np.testing.assert_allclose(
        table["p"], tukey_p(table["t"].to_numpy(), 4, table["df"].to_numpy())
    )
    marks = fit.means("week", by="variety").table.set_index(["variety", "week"])["letters"]
    share = [bool({*marks[r.variety, r.a]} & {*marks[r.variety, r.b]}) for r in table.itertuples()]
    assert share == (table["p"] >= 0.05).tolist() and 0 < sum(share) < len(share)


@pytest.mark.parametrize("k", [3, 24, 400])
def test_the_studentized_range_is_scipy_s(k):
    t, df = (grid.ravel() for grid in np.meshgrid([0.5, 3, 5.5], [1, 4.6, 2500]))
    expected = stats.studentized_range.sf(t * np.sqrt(2), k, df)
    np.testing.assert_allclose(tukey_p(t, k, df), expected, rtol=1e-5, atol=1e-9)
    df = np.geomspace(2, 1e5, 40)
    np.testing.assert_allclose(
        tukey_p(largest_critical(0.05, of_range(k), df), k, df), 0.05, rtol=1e-6
    )


def test_letters_show_any_pattern():
    rng = np.random.default_rng(0)
    for size in (2, 5, 9, 12):
        upper = np.triu(rng.random((size, size)) < 0.6, 1)
        alike = upper | upper.T | np.eye(size, dtype=bool)
        marks = letters(rng.random(size), alike)
        assert [[bool({*a} & {*b}) for a in marks] for b in marks] == alike.tolist()
    means = np.array([1.0, 2, 3, 4, 9])
    assert letters(means, abs(means - means[:, None]) < 2.5) == ["c", "bc", "bc", "b", "a"]
    assert len(set(letters(np.arange(60.0), np.eye(60, dtype=bool)))) == 60


def test_what_cannot_be_done_is_refused_and_not_replaced(trial):
    fit = mixed.fit("y ~ variety + week + (1|plot)", trial)
    by_ml = fit.refit(method="ml")
    assert "Kenward" in fit.anova().attrs["df"] and "Satterthwaite" in by_ml.anova().attrs["df"]
    for call, message in [
        (lambda: by_ml.anova("kenward-roger"), "needs a REML fit"),
        (lambda: fit.anova("kenward"), "Did you mean 'kenward-roger'"),
        (lambda: fit.anova(information="average"), "unknown information"),
        (lambda: fit.pairwise("week"), r"covariate.*C\(week\)"),
        (lambda: fit.pairwise("plot"), "not a fixed factor"),
        (lambda: fit.pairwise("variety", by="variety"), "only once"),
        (lambda: fit.pairwise("variety", adjust="sidak"), "unknown adjustment"),
        (lambda: fit.means("variety", alpha=5), "between 0 and 1"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
