"""Small random-slope models: the highest maximum, and the default test where it is singular."""

import numpy as np
import pytest

from methodsim import mixed

MODEL = "y ~ x + (x|id)"


@pytest.mark.parametrize("sign", [1, -1])
def test_the_higher_peak_is_lme4_s(read, sign):
    data = read("slope_lower_peak")
    fit = mixed.fit(MODEL, data.assign(x=sign * data["x"]))
    assert [fit.llf, sign * fit.params["x"]] == pytest.approx([-102.929811, 0.295503], abs=1e-5)
    assert not fit.singular and "more than one peak" in fit.summary()


def test_a_saddle_does_not_stop_the_search(read, monkeypatch):
    monkeypatch.setattr(mixed.estimation.optimiser, "MANY_ROWS_FOR_SLOPES", 0)
    fit = mixed.fit(MODEL, read("slope_no_convergence"))
    assert fit.llf == pytest.approx(-59.079911, abs=1e-5) and fit.singular


def test_the_default_test_survives_a_singular_slope(read, run):
    fit = mixed.fit(MODEL, read("kr_boundary"))
    default, pbkrtest = fit.anova(), fit.anova("kenward-roger")
    assert default["df_den"].item() > 5 and default["p"].item() < 0.01
    assert pbkrtest.loc["x", ["df_den", "p"]].tolist() == pytest.approx([0.896, 0.216], abs=1e-3)
    assert "held on their boundary" in default.attrs["df"] and "held" not in pbkrtest.attrs["df"]
    tables, text = run(read("kr_boundary"), fixed="x", random="(x|id)")
    np.testing.assert_allclose(tables["anova"], default, rtol=1e-5)
    assert default.attrs["df"] in text and default.attrs["df"] in fit.summary()


def test_a_slope_variance_held_at_zero_is_the_model_without_it(read):
    data = read("kr_boundary")
    fit, without = mixed.fit("y ~ x + (x||id)", data), mixed.fit("y ~ x + (1|id)", data)
    assert fit.boundary == ("var(x|id)",)
    np.testing.assert_allclose(fit.coefficients(), without.coefficients("kenward-roger"), rtol=1e-5)


def test_off_the_boundary_the_default_is_pbkrtest_s(read):
    fit = mixed.fit(MODEL, read("slope_lower_peak"))
    assert fit.anova().equals(fit.anova("kenward-roger"))
