import numpy as np
import pytest
from scipy import stats
from support import scores

from methodsim import InputError, mixed
from methodsim.mixed import methods
from methodsim.mixed.simulation import Cell, covariance, draw
from methodsim.mixed.study import as_table


@pytest.mark.parametrize("structure", ["iid", "cs", "ar1", "toep", "us"])
@pytest.mark.parametrize("heterogeneity", [1, 4])
def test_large_trials_reveal_the_true_structure(structure, heterogeneity):
    cell = Cell(structure=structure, heterogeneity=heterogeneity, plots=1000, times=4, missing=0.1)
    rng = np.random.default_rng(1)
    data = as_table(draw(cell, rng), cell)
    fits = {
        name: mixed.fit("y ~ C(time) + (1|block)", data, methods.CANDIDATES[name].residual)
        for name in {methods.true_structure(cell), "us"}
    }
    truth, found = covariance(cell), fits["us"].variance_components
    assert data["y"].isna().mean() == pytest.approx(0.1, abs=0.02)
    assert truth[-1, -1] / truth[0, 0] == pytest.approx(heterogeneity)
    expected = [*truth.diagonal(), *truth[np.triu_indices(4, 1)]]
    np.testing.assert_allclose(found[1:], expected, atol=0.25)
    if len(fits) == 2:
        assert mixed.lr_test(*fits.values()).p > 0.001


def test_scores_are_those_of_the_public_functions():
    cell = Cell(plots=12, treatments=3, times=4, missing=0.1, effect=1, heterogeneity=4)
    rng = np.random.default_rng(3)
    y = draw(cell, rng)
    outputs = methods.select(y, cell, rng)
    fits = {
        name: mixed.fit("y ~ C(treatment)*C(time) + C(block)", as_table(y, cell), found.residual)
        for name, found in methods.CANDIDATES.items()
    }
    chosen = {rule: mixed.compare(fits, rule).best for rule in ("aic", "aicc", "bic")}
    for rule, name in (chosen | {"oracle": "arh1", "naive": "iid"}).items():
        assert list(fits)[outputs[rule]["chosen"]] == name
        for short, df in methods.DF.items():
            p = fits[name].anova(df)["p"]
            expected = [p.iloc[0], p.iloc[-1], fits[name].pairwise("treatment", df=df)["p"][0]]
            found = [outputs[rule][f"{k}_{short}"] for k in ("treatment", "interaction", "tukey")]
            assert found == pytest.approx(expected)
    for name, candidate in methods.CANDIDATES.items():
        assert not any(
            "½" in mixed.lr_test(fits[name], fits[wider]).law for wider in candidate.wider
        )
    last = list(fits)[outputs["lrt"]["chosen"]]
    assert last != "iid"
    assert all(mixed.lr_test(fits[last], fits[w]).p >= 0.05 for w in methods.CANDIDATES[last].wider)


def test_rates_are_those_of_exact_theory():
    """Under compound symmetry the right test is exact, and the naive one is a scaled F."""
    n, design = 200, {"structure": "cs", "plots": 16, "times": 3, "effect": 1}
    table = scores("mixed", design, ["oracle", "naive", "bic"], n)
    rates = table.groupby("method").mean(numeric_only=True)
    noncentrality = 4 * 0.75 / ((1 + 2 * 0.6) / 3)
    power = stats.ncf.sf(stats.f.isf(0.05, 3, 9), 3, 9, noncentrality)
    for name, rate in {"power_kr": power, "type1_interaction_kr": 0.05}.items():
        assert abs(rates.loc["oracle", name] - rate) < 3 * np.sqrt(rate * (1 - rate) / n)
    assert rates.loc["oracle", "familywise_kr"] < 0.08 < 0.12 < rates.loc["naive", "familywise_kr"]
    assert rates["correct"].round(0).to_dict() == {"bic": 1, "naive": 0, "oracle": 1}
    assert "type1_kr" not in table


def test_a_candidate_that_cannot_be_fitted_is_counted_and_not_chosen():
    design = {"structure": "us", "plots": 8, "times": 6}
    table = scores("mixed", design, ["aic", "oracle"], 3).set_index("method")
    assert (table.loc["aic", "failed_candidates"] >= 1).all() and not table["chose_us"].sum()
    assert table.loc["oracle", "message"].str.startswith("us: the fit did not converge").all()


def test_the_adjustment_of_2009_is_scored_beside_the_others_when_asked():
    cell, rng = Cell(plots=12, times=4, missing=0.1, kr_2009=True), np.random.default_rng(3)
    y = draw(cell, rng)
    found = methods.select(y, cell, rng)["oracle"]
    fit = mixed.fit("y ~ C(treatment)*C(time) + C(block)", as_table(y, cell), "ar1(time|plot)")
    assert found["treatment_kr2009"] == pytest.approx(fit.anova("kenward-roger-2009")["p"].iloc[0])
    assert found["treatment_kr2009"] != pytest.approx(found["treatment_kr"])
    assert "type1_kr2009" in scores("mixed", {"kr_2009": True}, ["oracle"], 1)


def test_plots_must_make_whole_blocks():
    with pytest.raises(InputError, match="10 plots do not make"):
        scores("mixed", {"plots": 10}, ["aic"], 1)


def test_tukey_is_scored_on_the_means_that_an_empty_cell_leaves():
    cell, rng = Cell(times=3), np.random.default_rng(0)
    data = as_table(draw(cell, rng), cell)
    data.loc[(data["treatment"] == 1) & (data["time"] == 2), "y"] = np.nan
    with pytest.warns(UserWarning, match="empty cell"):
        pairs = mixed.fit("y ~ C(treatment)*C(time) + C(block)", data).pairwise("treatment")
    found = methods.select(data["y"].to_numpy(), cell, rng)["naive"]
    assert found["tukey_kr"] == pytest.approx(pairs["p"].min())
