"""Means at chosen values, slopes, contrasts, Dunnett's test and predictions, beside R's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from methodsim import InputError, mixed
from methodsim.mixed.inference import dunnett
from methodsim.mixed.inference.studentized_range import largest_p

CURVES = "log(y) ~ arm*poly(time, 2) + log(base) + sex + (time|id)"
TEST = ["estimate", "se", "df", "p"]


@pytest.fixture
def fit(read):
    return mixed.fit(CURVES, read("doses"))


def test_means_at_chosen_values_and_transformed_back(fit, in_r):
    means = fit.means("arm", at={"time": [1, 4], "base": 2})
    assert list(means.table)[:2] == ["time", "arm"] and "At base = 2." in means.note
    assert_allclose(means.table[["mean", "se", "df"]], in_r["means_at"], rtol=1e-4)
    back = means.table[["mean_back", "lower_back", "upper_back"]]
    assert_allclose(back, in_r["means_back"], rtol=1e-5)
    pairs = fit.pairwise("arm", at={"time": 4}, adjust="bonferroni")
    assert_allclose(pairs[TEST], in_r["bonferroni"], rtol=1e-4)
    assert_allclose(pairs[["ratio", "ratio_lower", "ratio_upper"]], in_r["ratios"], rtol=1e-5)
    over_time = fit.pairwise("time", by="arm", at={"time": [0, 4], "sex": "m"})
    assert_allclose(over_time[TEST], in_r["over_time"], rtol=1e-4)


@pytest.mark.parametrize(
    ("response", "forward", "back"),
    [
        ("log(y + 1.5)", lambda y: np.log(y + 1.5), lambda z: np.exp(z) - 1.5),
        ("sqrt(2 + y)", lambda y: np.sqrt(y + 2), lambda z: z * z - 2),
        ("np.log10(y)", np.log10, lambda z: 10**z),
        ("log(y, 2)", np.log2, np.exp2),
        ("log(p / (1 - p))", lambda y: np.log(y / (100 - y)), lambda z: 1 / (1 + np.exp(-z))),
        ("log(y) + log(x)", None, None),
        ("log(y, 3)", None, None),
    ],
)
def test_the_transformation_is_read_from_the_response(trial, response, forward, back):
    fit = mixed.fit(f"{response} ~ variety", trial.assign(p=trial["y"] / 100))
    table = fit.means("variety").table
    if back:
        assert_allclose(
            table["mean_back"], back(forward(trial["y"]).groupby(trial["variety"]).mean())
        )
    assert ("mean_back" in table) == bool(back)
    assert ("ratio" in fit.pairwise("variety")) == (response in ("np.log10(y)", "log(y, 2)"))


def test_slopes(fit, in_r):
    slopes = fit.slopes("time", by="arm", at={"time": 3})
    assert list(slopes)[:4] == ["arm", "slope", "se", "df"]
    assert_allclose(slopes[["slope", "se", "df"]], in_r["slopes"], rtol=1e-4)
    pairs = fit.pairwise("arm", slope="time", at={"time": 3})
    assert_allclose(pairs[TEST], in_r["slope_pairs"], rtol=2e-4)
    assert_allclose(fit.slopes("base")[["slope", "se", "df"]], in_r["slope_of_log"], rtol=1e-4)


def test_offsets_conditions_and_nesting_follow_at(trial):
    data = trial.assign(site=trial["block"] % 2)
    fit = mixed.fit("y ~ C(site) + C(block) + x + I(x > 2) + offset(3*x)", data)
    slope, jump = fit.params["x"] + 3, fit.params.iloc[-1]
    assert fit.slopes("x", at={"x": 2})["slope"].item() == pytest.approx(slope)
    found = fit.pairwise("x", by="site", at={"x": [2.5, 1.5]})["estimate"]
    assert_allclose(found, [slope + jump] * 2)


def test_a_covariate_follows_the_factor_that_is_made_of_it(trial):
    fit = mixed.fit("y ~ C(week) + variety + variety:week", trial)
    table = fit.means("variety", by="week").table
    assert_allclose(table["mean"], fit.predict(table))
    assert_allclose(fit.means("variety", at={"week": 4}).table["mean"], table["mean"][-3:])


def test_contrasts(fit, read, in_r):
    weights = {"a": [1, 1, 1, -3], "b": {"high": 1, "low": -1}}
    found = fit.contrast("arm", weights, at={"time": [2, 4]}, adjust="holm")
    assert_allclose(found[TEST], in_r["custom"], rtol=1e-4)
    assert found["weights"][1] == "[high] +1, [low] -1"
    even = mixed.fit("y ~ C(block)", read("field")).contrast("block", "poly")
    assert_allclose(even[TEST], in_r["poly_even"], rtol=1e-6)
    uneven = mixed.fit("y ~ C(dose)*C(time) + (1|id)", read("doses")).contrast("time", "poly")
    assert_allclose(uneven[["t", "df", "p"]], in_r["poly"], rtol=1e-4)


def test_a_contrast_that_the_model_makes_zero_has_no_test(trial):
    fit = mixed.fit("y ~ variety + week", trial)
    with pytest.warns(UserWarning, match="no test of quadratic"):
        found = fit.contrast("week", "poly", at={"week": [0.1, 0.7, 2.3]})
    assert found["p"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "terms", "tolerance"),
    [("dunnett_plain", "", 1e-5), ("dunnett_adjusted", "+ I(column*row) + sin(row)", 5e-4)],
)
def test_dunnett(read, in_r, name, terms, tolerance):
    found = mixed.fit(f"y ~ C(block) {terms}", read("field")).pairwise("block", control="2")
    assert found["a"].tolist() == [1, 3, 4, 5] and (found["b"] == 2).all()
    assert_allclose(found[["estimate", "se", "p", "upper"]], in_r[name], atol=tolerance)


def test_dunnetts_two_ways_agree_far_into_the_tail(monkeypatch):
    covariance, t = np.diag([1, 2, 0.5, 1, 3.0]) + 1, np.array([0.5, 2, 3, 6, 12])
    exact = largest_p(t, dunnett.excess_of(covariance), np.full(5, 30))
    monkeypatch.setattr(dunnett, "NEAR", 0)
    assert_allclose(largest_p(t, dunnett.excess_of(covariance), np.full(5, 30)), exact, rtol=2e-3)
    sidak = -np.expm1(5 * np.log1p(-2 * stats.norm.sf(t[:4])))
    monkeypatch.undo()
    assert_allclose(largest_p(t[:4], dunnett.excess_of(np.eye(5)), np.full(4, 1e8)), sidak, 1e-4)


def test_predictions(fit, read, in_r):
    new = pd.DataFrame({"id": [3, 7, 99], "time": [3, 6, 0.5], "base": [2, 3, 9]}, index=[5, 5, 1])
    new = new.assign(arm=["mid", "low", "high"], sex=["f", "m", "m"])
    found = [fit.predict(new, new_levels=True), fit.predict(new.drop(columns="id"), random=False)]
    assert_allclose(np.transpose(found), in_r["predict"], rtol=1e-6)
    assert_allclose(fit.predict(read("doses")), fit.fittedvalues)
    assert_allclose(fit.predict(read("doses"), random=False), fit.predict(random=False))
    gaps = fit.predict(new.assign(base=[2, None, 3]), random=False)
    assert gaps.isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    "terms",
    [
        "ns(x, 3) + scale(week) + offset(x) + (x||block/plot)",
        "relevel(variety, 'V2')*I(x - mean(x)) + cut(x, quantile(x), include.lowest=TRUE)",
        "bs(x, 4) + day + as.numeric(day):x + I(x > 2) + (0 + variety|block)",
    ],
)
def test_a_few_rows_are_predicted_as_among_all(trial, terms):
    data = trial.assign(day=pd.Timestamp("2024-05-01") + pd.to_timedelta(trial["week"], "D"))
    fit = mixed.fit(f"y ~ {terms}", data)
    assert_allclose(fit.predict(data.iloc[[40, 7]]), fit.fittedvalues.iloc[[40, 7]])


def test_an_empty_cell_has_no_prediction(trial):
    lost = (trial["variety"] == "V1") & (trial["week"] == 2)
    with pytest.warns(UserWarning, match="empty cell"):
        found = mixed.fit("y ~ variety*C(week)", trial[~lost]).predict(trial)
    assert (found.isna() == lost).all()


def test_intervals_and_p_values_of_coefficients(fit, in_r):
    found = fit.conf_int().assign(p=fit.pvalues).head(2)
    assert_allclose(found, in_r["conf_int"], rtol=1e-3, atol=1e-12)


def test_transformations_are_compared_on_the_scale_of_the_response(read, in_r):
    data = read("doses")
    found = mixed.compare_transforms("y ~ arm*time + (1|id)", data)
    assert_allclose(found.table["llf"], in_r["transforms"], atol=1e-5)
    assert found.best == "log" and "mean_back" in found.fits["log"].means("arm").table
    shares = data.assign(y=data["y"] / 100)
    found = mixed.compare_transforms("y ~ 1", shares, ["logit", "log1p", "log10", "log2"]).table
    z = np.log(data["y"] / (100 - data["y"]))
    density = stats.norm.pdf(z, z.mean(), z.std(ddof=0)) / (shares["y"] * (1 - shares["y"]))
    assert found["llf"]["logit"] == pytest.approx(np.log(density).sum())
    assert found["llf"]["log10"] == pytest.approx(found["llf"]["log2"])
    with pytest.raises(InputError, match="sqrt has no likelihood where the response is 0"):
        mixed.compare_transforms("y ~ 1", data.assign(y=data["time"]), ["none", "sqrt"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit, _: fit.pairwise("arm", control="Placebo"), "no level 'Placebo'.*placebo"),
        (lambda fit, _: fit.pairwise("arm", adjust="dunnett"), "needs a control"),
        (lambda fit, _: fit.means("arm", at={"tme": 1}), "Did you mean 'time'"),
        (lambda fit, _: fit.means("arm", at={"sex": "x"}), "sex has no level 'x'"),
        (lambda fit, _: fit.means("arm", at={"time": "late"}), "must be numbers"),
        (lambda fit, _: fit.means("arm", at={"base": -1}), r"log\(base\) is infinite or undefined"),
        (lambda fit, _: fit.means("arm", at={"time": range(2000)}), "limit is 1,000"),
        (lambda fit, _: fit.slopes("arm"), "not a numeric covariate"),
        (lambda fit, _: fit.contrast("arm", {"c": [1, -1]}), "each of the 4 levels.*high, low"),
        (lambda fit, _: fit.contrast("arm", "poly"), "no known order"),
        (lambda fit, data: fit.predict(data.assign(id=99)), "no id 99.*new_levels"),
        (lambda fit, data: fit.predict(data.assign(arm="top")), "no level 'top'"),
        (lambda fit, data: fit.predict(data.drop(columns="id")), "random=False"),
        (lambda _, data: mixed.fit("y ~ C(time)", data).predict(data.assign(time=3)), "level '3'"),
        (
            lambda _, data: mixed.fit("y ~ I(base - np.mean(base))", data).predict(data.head()),
            "changes when rows are added",
        ),
    ],
)
def test_mistakes_are_named(fit, read, ask, message):
    with pytest.raises(InputError, match=message):
        ask(fit, read("doses"))
