import numpy as np
import pytest
from scipy import stats

from methodsim import InputError, mixed

FIXED = "y ~ variety*C(week)"
AR1, US = "ar1(week|plot)", "us(week|plot)"


def fit(data, structure, fixed=FIXED, method="reml"):
    random, _, residual = structure.partition(";")
    return mixed.fit(f"{fixed} + {random or 1}", data, residual or None, method)


@pytest.mark.parametrize(("method", "extra", "n"), [("reml", 0, 65 - 12), ("ml", 12, 65)])
def test_criteria_count_as_stated(trial, method, extra, n):
    fits = {name: fit(trial, name, method=method) for name in ("", f";{AR1}", f";{US}")}
    found = mixed.compare(fits)
    table, d = found.table, np.array([1, 2, 10]) + extra
    deviance = -2 * np.array([one.llf for one in fits.values()])
    assert table["parameters"].tolist() == d.tolist()
    np.testing.assert_allclose(table["aic"], deviance + 2 * d)
    np.testing.assert_allclose(table["aicc"], deviance + 2 * d * n / (n - d - 1))
    np.testing.assert_allclose(table["bic"], deviance + d * np.log(n))
    weights = np.exp(-table["aic"] / 2)
    np.testing.assert_allclose(table["weight"], weights / weights.sum())
    assert found.best == table["aic"].idxmin() and table["delta"].min() == 0
    assert mixed.compare(fits, "bic").best == table["bic"].idxmin()
    assert method.upper() in found.summary()


def test_likelihoods_that_do_not_compare_are_refused(trial):
    first = fit(trial, "(1|plot)")
    tied = trial.assign(y=trial["y"].round())
    for one, other, message in [
        (first, fit(trial, "(1|plot)", "y ~ variety + C(week)"), "fixed parts.*ML.*Wald"),
        (fit(trial, "", "y ~ x"), fit(trial, "", "y ~ week"), "different fixed parts"),
        (fit(trial, "", "y ~ x"), fit(trial, "", "y ~ I(10*x)"), "code or scale"),
        (first, fit(trial, "(1|plot)", f"log(y){FIXED[1:]}"), "different responses"),
        (first, fit(trial[1:], "(1|plot)"), "different rows"),
        (fit(tied[1:], ""), fit(tied[:-1], ""), "different rows"),
        (first, first.refit(method="ml"), "one by ML"),
    ]:
        with pytest.raises(InputError, match=message):
            mixed.compare({"one": one, "other": other})
        with pytest.raises(InputError, match=message):
            mixed.lr_test(one, other)


def test_the_order_of_rows_and_terms_is_no_difference(trial):
    expected = mixed.lr_test(fit(trial, ""), fit(trial, f";{AR1}")).p
    data = trial.reset_index(drop=True)
    shuffled = data.sample(frac=1, random_state=0)
    for other in (shuffled, shuffled.reset_index(drop=True)):
        fits = {"iid": fit(data, ""), "ar1": fit(other, f";{AR1}", "y ~ C(week)*variety")}
        assert mixed.compare(fits).lr_test("iid", "ar1").p == pytest.approx(expected)


@pytest.mark.parametrize(
    ("small", "large", "dfs"),
    [
        ("", ";diag(week)", [3]),
        ("", ";cs(week|plot)", [1]),
        ("", f";{AR1}", [1]),
        (f";{AR1}", ";toep(week|plot)", [2]),
        (f";{AR1}", f";{AR1} * diag(week)", [3]),
        (";diag(week)", ";diag(week) * diag(variety)", [2]),
        (";diag(week) * diag(variety)", ";diag(week:variety)", [6]),
        ("(1|plot)", ";toep(week|plot)", [2]),
        ("(week|plot)", f";{US}", [6]),
        ("(week||plot)", "(week|plot)", [1]),
        ("(1|plot)", f"(1|plot);{AR1}", [1]),
        ("", "(1|plot)", [0, 1]),
        (f";{AR1}", f"(1|block);{AR1}", [0, 1]),
        ("(1|plot)", "(week||plot)", [0, 1]),
        ("(1|plot)", "(week|plot)", [1, 2]),
        ("", "(1|plot);diag(week)", [3, 4]),
    ],
)
def test_the_law_of_the_likelihood_ratio(trial, small, large, dfs):
    one, other = fit(trial, small), fit(trial, large)
    test = mixed.lr_test(other, one)
    assert test.statistic == pytest.approx(2 * (other.llf - one.llf)) and test.df == dfs[-1]
    tails = [stats.chi2.sf(test.statistic, df) if df else 0 for df in dfs]
    assert test.p == pytest.approx(np.mean(tails), abs=0) and ("½" in test.law) == (len(dfs) == 2)


def test_two_variances_at_zero_get_the_conservative_law(trial):
    assert mixed.lr_test(fit(trial, ""), fit(trial, "(1|block/plot)")).law == "χ²(2), conservative"


def test_a_statistic_of_zero_has_p_one(balanced):
    data = balanced.assign(y=balanced["y"] - balanced.groupby("plot")["y"].transform("mean"))
    assert mixed.lr_test(fit(data, ""), fit(data, "(1|plot)")).p == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (";cs(week|plot)", f";{AR1}"),
        (";cs(week|plot)", f";{AR1} * diag(week)"),
        (";toep(week|plot)", f";{AR1} * diag(week)"),
        (";diag(variety)", f";{US}"),
        ("(1|block)", f";{US}"),
        ("(1|block)", "(week|plot)"),
        (";cs(week|plot)", "(week|plot)"),
        ("(1|plot)", ";cs(week|plot)"),
    ],
)
def test_models_that_are_not_nested_are_refused(trial, one, other):
    with pytest.raises(InputError, match="not nested"):
        mixed.lr_test(fit(trial, one), fit(trial, other))


def test_fixed_terms_are_tested_under_ml(trial):
    full = fit(trial, "(1|plot)", method="ml")
    assert mixed.lr_test(fit(trial, "(1|plot)", "y ~ variety + week", "ml"), full).law == "χ²(8)"
    with pytest.raises(InputError, match="not nested"):
        mixed.lr_test(fit(trial, "(1|plot)", "y ~ x", "ml"), full)
