import shutil

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from methodsim import FitError, InputError, mixed


def test_the_example_runs_end_to_end(project):
    (project.folder / "data/raw").mkdir(parents=True)
    shutil.copy(ROOT / "data/raw/mixed_trial.csv", project.folder / "data/raw")
    project.configure((ROOT / "config/examples/mixed_analysis.yaml").read_text()).run()
    assert project.table("trial", "selection")["model"][0] == "heterogeneous AR(1)"
    assert project.table("trial", "fixed_selection")["model"][0] == "variety*week"
    fit = mixed.fit(
        "Plant height ~ C(variety)*C(week) + (1|block)",
        pd.read_csv(ROOT / "data/raw/mixed_trial.csv"),
        "ar1(week|plot) * diag(week)",
    )
    np.testing.assert_allclose(project.table("trial", "anova")["p"], fit.anova()["p"], rtol=1e-5)
    pairs = project.table("trial", "pairs_variety_by_week")
    np.testing.assert_allclose(pairs["p"], fit.pairwise("variety", "week")["p"], rtol=1e-5)
    page = (project.folder / "results/trial/report.html").read_text()
    assert page.count("data:image/png") == 5 and "same 118 rows" in page


def test_fixed_parts_are_compared_by_ml_and_the_winner_refitted(run, trial):
    fixed = ["variety + week + x", "variety*week + x", "variety"]
    tables, _ = run(trial, fixed=fixed, factors="week", structures=["iid", "ar1(week|plot)"])
    fits = {
        text: mixed.fit(f"y ~ {text.replace('week', 'C(week)')}", trial, "ar1(week|plot)", "ml")
        for text in fixed
    }
    assert tables["fixed_selection"]["aic"].to_dict() == pytest.approx(
        {text: fit.aic for text, fit in fits.items()}
    )
    assert tables["selection"]["aic"].iloc[0] == pytest.approx(
        fits[fixed[1]].refit(None, "reml").aic
    )
    winner = fits[mixed.compare(fits).best].refit(method="reml")
    np.testing.assert_allclose(tables["anova"], winner.anova(), rtol=1e-6)


def test_a_transformed_response_has_means_on_both_scales(run, trial):
    data = trial.rename(columns={"y": "Yield (t/ha)"})
    tables, _ = run(data, response="yield (t/ha)", transform="log", fixed="Variety", means=None)
    geometric = np.exp(np.log(trial["y"]).groupby(trial["variety"]).mean())
    np.testing.assert_allclose(tables["means_variety"]["mean_back"], geometric)
    assert tables["pairs_variety"]["ratio"][0] == pytest.approx(geometric["V1"] / geometric["V2"])
    with pytest.raises(InputError, match=r"log.y. is infinite or undefined in 1 .* line 2"):
        run(trial.assign(y=trial["y"].where(trial.index > trial.index[0], 0)), transform="log")


def test_few_whole_numbers_must_be_declared(run, trial):
    for options in ({"fixed": "week"}, {"fixed": "log(x)*week"}, {"random": "(week|plot)"}):
        with pytest.raises(InputError, match=r"'week' holds few whole numbers.*`factors`"):
            run(trial, **options)
    for options, df in [
        ({"fixed": "week", "factors": "week"}, 3),
        ({"fixed": "C(week)"}, 3),
        ({"fixed": "week", "covariates": "week"}, 1),
        ({"fixed": "poly(week, 2)"}, 2),
    ]:
        assert run(trial, **options)[0]["anova"]["df_num"].item() == df


def test_a_failed_candidate_is_shown_and_the_others_go_on(run, balanced):
    structures = ["us(week|plot)", "(1|plot) + cs(week|plot)", "(1|plot)"]
    tables, text = run(balanced.head(16), fixed="C(week)", structures=structures)
    status = tables["selection"]["status"]
    assert status.str.startswith("failed").to_dict() == {s: s != "(1|plot)" for s in structures}
    assert "did not converge" in status["us(week|plot)"] and "could not be fitted" in text
    with pytest.raises(FitError, match="no candidate could be fitted"):
        run(balanced.head(16), fixed="C(week)", structures=structures[:2])


def test_every_candidate_uses_the_same_rows(run, balanced):
    data = balanced.assign(plot=balanced["plot"].mask(balanced.index == 3))
    tables, text = run(data, structures=["iid", "(1|plot)"])
    assert "same 71 rows of the file's 72" in text and "plot in 1" in text and "lines 5" in text
    expected = mixed.fit("y ~ variety", balanced.drop(3)).llf
    assert tables["selection"]["llf"]["iid"] == pytest.approx(expected)


def test_times_may_be_dates_or_have_a_stated_order(run, trial):
    months = ["Jun", "Jul", "Aug", "Sep"]
    data = trial.assign(month=np.array(months)[trial["week"] - 1])
    data["date"] = (pd.Timestamp("2024-07-12") + pd.to_timedelta(7 * data["week"], "D")).dt.date
    structures = [f"ar1({time}|plot)" for time in ("week", "month", "date")]
    tables, _ = run(data, structures=structures, order={"month": months}, fixed="date")
    assert np.ptp(tables["selection"]["llf"]) < 1e-8
    with pytest.raises(InputError, match=r"'month'.*no known order"):
        run(data, structures=structures)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": "varety"}, "no column 'varety'"),
        ({"response": "z"}, "no column 'z'"),
        ({"factors": "wek"}, "no column 'wek'"),
        ({"structures": ["iid", "ar1(week|plt)"]}, "no column 'plt'"),
        ({"structures": ["iid", "ar1(week|block)"]}, "block 1 has week 1 3 times"),
        ({"structures": ["iid", "(1|site)"]}, "'site' has only one level"),
        ({"response": "variety", "fixed": "x"}, "line 2.*'V1' is not a number"),
        ({"fixed": "y ~ variety"}, "only the fixed terms"),
        ({"random": "block"}, "terms such as"),
        ({"factors": "week", "covariates": "week"}, "both"),
        ({"order": {"variety": ["V1", "V2"]}}, "lacks 'V3'"),
    ],
)
def test_mistakes_are_named(run, balanced, options, message):
    with pytest.raises(InputError, match=message):
        run(balanced.assign(site="north"), **options)


def test_the_further_questions_are_those_of_python(run, read, tmp_path):
    data = read("doses")
    (tmp_path / "new.csv").write_text("Arm,time,dose,id\nlow,3,1,2\nmid,9,2,99\n")
    tables, text = run(
        data,
        transform=["none", "log"],
        weights="W",
        fixed="arm*time",
        covariates="time",
        structures=["(1|id)", "cs(time|id, by=sex)"],
        control={"arm": "placebo"},
        at={"time": 4},
        slopes="time | arm",
        contrasts={"arm": {"gain": {"high": 1, "low": -1}, "any": [1, 1, 1, -3]}},
        intervals="profile",
        predict=tmp_path / "new.csv",
        df="kenward-roger-2009",
    )
    assert tables["transforms"].index[0] == "log" and "At time = 4." in text
    assert tables["selection"].index[0] == "(1|id)"
    fit = mixed.fit("log(y) ~ arm*time + (1|id)", data, weights="w")
    expected = {
        "pairs_arm": fit.pairwise("arm", control="placebo", at={"time": 4}),
        "slopes_time_by_arm": fit.slopes("time", "arm"),
        "slope_pairs_time_by_arm": fit.pairwise("arm", control="placebo", slope="time"),
        "variance_components": fit.variance_intervals(),
    }
    for name, table in expected.items():
        pd.testing.assert_frame_equal(tables[name], table)
    gain = fit.pairwise("arm", at={"time": 4})["estimate"][0]
    assert tables["contrasts_arm"]["estimate"][0] == pytest.approx(gain)
    new = pd.DataFrame({"arm": ["low", "mid"], "time": [3, 9], "id": [2, 99]})
    found = tables["predictions"]["predicted_in_group_back"]
    np.testing.assert_allclose(found, np.exp(fit.predict(new, new_levels=True)))


def test_a_field_trial_chooses_among_spatial_structures(run, read):
    data = read("field")
    structures = ["(1|block)", "ar1(Row) * ar1(column)", "exponential(row, column, nugget=true)"]
    tables, _ = run(data, fixed="1", random="(1|gen)", structures=structures, heritability="Gen")
    assert tables["selection"].index[-1] == "(1|block)"
    fit = mixed.fit("y ~ 1 + (1|gen)", data, tables["selection"].index[0].lower())
    assert tables["heritability"]["heritability"]["gen"] == pytest.approx(fit.heritability("gen"))
    np.testing.assert_allclose(tables["random_effects"]["se"], fit.random_effects_se()["gen"]["1"])
    pd.testing.assert_frame_equal(tables["variogram"], fit.variogram())
    assert "variogram" in run(data, fixed="gen", field=["row", "column"])[0]
