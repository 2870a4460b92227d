"""Formulas as R's users write them, and times and identifiers as files hold them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from methodsim import InputError, mixed

LME4 = json.loads((Path(__file__).parent / "data/spellings.json").read_text())
BY_DAYS = -94.405387  # of dotted_dates.csv


@pytest.mark.parametrize("formula", LME4)
def test_a_formula_means_what_it_does_in_r(read, formula):
    fit = mixed.fit(formula, read("spellings"))
    assert fit.llf == pytest.approx(LME4[formula]["llf"], abs=1e-5)
    np.testing.assert_allclose(sorted(fit.params), sorted(LME4[formula]["params"]), atol=1e-3)


def test_names_keep_their_spelling_and_columns_come_before_constants(read):
    data = read("spellings").rename(columns={"x": "T", "z": "pi"})
    fit = mixed.fit("y ~ as.factor(k) + T + I(2*pi) + (1|interaction(g, h))", data)
    assert list(fit.anova().index) == ["as.factor(k)", "T", "I(2 * pi)"]
    assert fit.means("k").table["k"].tolist() == [2, 4, 10]
    plain = mixed.fit("y ~ C(k) + x + I(2*z) + (1|g:h)", read("spellings"))
    assert fit.llf == pytest.approx(plain.llf)


def test_ave_centres_within_groups(read):
    data = read("spellings")
    between = data.groupby("id")["x"].transform("mean")
    plain = mixed.fit("y ~ g + b + w", data.assign(b=between, w=data["x"] - between))
    fit = mixed.fit("y ~ g + ave(x, id) + I(x - ave(x, id))", data)
    np.testing.assert_allclose(fit.params, plain.params)
    np.testing.assert_allclose(fit.means("g").table["mean"], plain.means("g").table["mean"])


def test_the_analysis_reads_r_s_spellings(run, read):
    fixed = "as.factor(k) + splines::ns(x, 3) + I(x > 2 | z < 0) + offset(z) + sin(pi*x)"
    tables, text = run(read("spellings"), fixed=fixed, random="(1|as.factor(id))", means=None)
    fit = mixed.fit(f"y ~ {fixed} + (1|id)", read("spellings"))
    np.testing.assert_allclose(tables["anova"], fit.anova(), rtol=1e-6)
    assert "as.factor(k)" in text and "_dot_" not in text


def test_an_offset_is_in_the_fitted_values_and_the_comparisons(read):
    data = read("spellings")
    fit, moved = (mixed.fit(f"{f} + (1|id)", data) for f in ("y ~ offset(x)", "I(y - x) ~ 1"))
    np.testing.assert_allclose(fit.fittedvalues, moved.fittedvalues + data["x"])
    gaps = data["y"].mask(data.index < 2)
    assert fit.refit(gaps).llf == pytest.approx(moved.refit(gaps - data["x"]).llf)
    assert (
        mixed.lr_test(fit.refit(method="ml"), mixed.fit("y ~ x + (1|id)", data, None, "ml")).df == 1
    )
    with pytest.raises(InputError, match="not nested"):
        mixed.lr_test(fit.refit(method="ml"), mixed.fit("y ~ z + (1|id)", data, None, "ml"))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("g*offset(x)", "in no interaction"),
        ("z - offset(x)", "cannot be subtracted"),
        ("(offset(x)|id)", "among the fixed terms"),
        ("as.numeric(factor(k))", "positions and not their numbers"),
        ("relevel(factor(g), 'q')", "no level 'q'"),
        ("factor(k, c(2, 4))", "levels lack '10'"),
        ("ns(k, 9)", "knots must lie inside"),
        ("mean(x)", "row by row"),
        ("as.complex(x)", r"cannot use 'as\.complex"),
    ],
)
def test_what_has_no_clear_meaning_is_refused(read, terms, message):
    with pytest.raises(InputError, match=message):
        mixed.fit(f"y ~ {terms}", read("spellings"))


def test_a_stated_order_counts_positions_whatever_the_labels_say(read, run):
    data, weeks = read("week_labels"), ["Week 2", "Week 4", "Week 12", "Week 24"]

    def fit(visit):
        return mixed.fit("y ~ g*C(visit)", data.assign(visit=visit), "ar1(visit|id)")

    stated = pd.Categorical(data["visit"], weeks, ordered=True)
    for labels in (weeks, ["Baseline", *weeks[1:]], [2, 4, 12, 24]):
        found = fit(stated.rename_categories(labels))
        assert found.llf == pytest.approx(-137.85215, abs=1e-5)
        assert f"positions in its stated order: {labels[0]} = 1" in found.summary()
    assert "numbers in its labels: Week 2 = 2, Week 4 = 4" in fit(data["visit"]).summary()
    tables, text = run(data, fixed="g*visit", structures="ar1(visit|id)", order={"visit": weeks})
    assert tables["selection"]["llf"].item() == pytest.approx(-137.85215, abs=1e-5)
    assert "Week 12 = 3" in text


@pytest.mark.parametrize(
    "spelling",
    [
        "%d.%m.%Y",
        "%d.%m.%y",
        "%d.%m.%Y 8:30",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%Y-%m-%d",
        "%d%b%Y",
        "%Y%m%d",
    ],
)
def test_dates_in_text_are_dates(read, run, spelling):
    data = read("dotted_dates")
    data["date"] = pd.to_datetime(data["day"]).dt.strftime(spelling)
    fit = mixed.fit("y ~ trt*date", data, "ar1(date|plot)")
    assert fit.llf == pytest.approx(BY_DAYS, abs=1e-5) and "differences of days" in fit.summary()
    assert fit.means("date").table["date"].tolist() == data["date"][:6].tolist()
    tables, _ = run(data, fixed="trt*date", factors="date", structures="ar1(date|plot)")
    assert tables["selection"]["llf"].item() == pytest.approx(BY_DAYS, abs=1e-5)


@pytest.mark.parametrize("spelling", ["%d.%m.", "%d.%m", "%m.%d", "%d/%m", "Visit %d.%m.%Y"])
def test_unclear_dates_are_refused(read, run, spelling):
    data = read("dotted_dates")
    data["date"] = pd.to_datetime(data["day"]).dt.strftime(spelling)
    with pytest.raises(InputError, match="look like dates"):
        mixed.fit("y ~ trt*date", data, "ar1(date|plot)")
    for declared in ([], ["date"]):
        with pytest.raises(InputError, match="look like dates"):
            run(data, fixed="trt*date", factors=declared, structures="ar1(date|plot)")


def test_days_can_be_computed_from_dates(read):
    data = read("dotted_dates")
    days = (pd.to_datetime(data["day"]) - pd.Timestamp("2024-05-06")).dt.days
    expected = mixed.fit("y ~ days", data.assign(days=days)).params.iloc[1]
    for term in ("as.numeric(date)", "I(as.Date(day) - min(as.Date(date, '%d.%m.%Y')))"):
        assert mixed.fit(f"y ~ {term}", data).params.iloc[1] == pytest.approx(expected)


def test_long_identifiers_stay_distinct(balanced, run):
    data = balanced.assign(plot=balanced["plot"] + 2024 * 10**15)
    for terms in ("C(plot)", "as.factor(plot)", "C(plot, contr.sum)", "interaction(plot)"):
        assert len(mixed.fit(f"y ~ {terms}", data).params) == 18
    means = mixed.fit("y ~ C(plot)", data).means("plot").table
    assert means["plot"].tolist() == sorted(set(data["plot"]))
    assert mixed.fit("y ~ x + (1|plot)", data).random_effects["plot"].index.nunique() == 18
    for options in ({"fixed": "plot", "factors": "plot"}, {"fixed": "C(plot)"}):
        assert run(data, **options)[0]["anova"]["df_num"].item() == 17
    for terms in ("C(plot)", "(1|plot)"):
        with pytest.raises(InputError, match="last digits are lost"):
            mixed.fit(f"y ~ {terms}", data.astype({"plot": float}))
