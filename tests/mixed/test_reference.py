"""Agreement with lme4, lmerTest, pbkrtest, nlme, mmrm and emmeans, and with SAS."""

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE, needs_reference, reference_cases

from methodsim import mixed

pytestmark = needs_reference
CASES = reference_cases("mixed")


def fitted(case):
    data = pd.read_csv(REFERENCE / "mixed" / case["data"])
    return mixed.fit(case["formula"], data, case["residual"], case["method"])


@pytest.mark.parametrize("case", CASES)
def test_matches_r(case, split):
    fit, expected = fitted(case), case["expected"]
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-5)
    assert fit.aic == pytest.approx(expected["aic"], abs=2e-5)
    assert fit.n_variance_params == expected["n_variance_params"]
    components = expected["variance_components"]
    zero = 1e-6 * components.get("var(residual)", 0)
    assert fit.variance_components.to_dict() == pytest.approx(components, rel=1e-3, abs=zero)
    for df, terms in expected.get("anova", {}).items():
        table = fit.anova(df=df)
        assert list(table.index) == list(terms)
        no_basis = df == "satterthwaite" and case["name"] == "oats_empty_cell"
        for term, row in terms.items():
            ours = table.loc[term]
            assert ours.df_num == row["df_num"]
            assert row["F"] == pytest.approx(ours.F, rel=1e-3)
            assert ours.df_den == pytest.approx(row["df_den"], rel=1e-2 if no_basis else 1e-3)
            assert ours.p == pytest.approx(row["p"], abs=1e-3 if no_basis else 1e-4)
    if pairs := expected.get("pairwise"):
        ours, theirs = fit.pairwise(pairs["factor"], df=pairs["df"]), pd.DataFrame(pairs["rows"])
        assert ours[["a", "b"]].astype(str).equals(theirs[["a", "b"]].astype(str))
        assert (abs(ours.estimate - theirs.estimate) < 1e-4 * theirs.se).all()
        np.testing.assert_allclose(ours[["se", "df"]], theirs[["se", "df"]], rtol=1e-3)
        np.testing.assert_allclose(ours.p, theirs.p_tukey, atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", [case for case in CASES if "published" in case.values[0]])
def test_matches_sas(case):
    fit, sas = fitted(case), case["published"]
    if "aic" in sas:  # SAS's BIC has another N
        ours = [-2 * fit.llf, fit.aic, fit.aicc]
        assert ours == pytest.approx([sas["minus2_llf"], sas["aic"], sas["aicc"]], abs=0.05)
    for name, value in sas.get("variance_components", {}).items():
        assert fit.variance_components[name] == pytest.approx(value, rel=5e-4)
    if row := sas.get("trt_minus_pbo"):
        first, second = (fit.pairwise("arm", second_order=flag).iloc[0] for flag in (False, True))
        assert [-first.estimate, first.df] == pytest.approx([row["estimate"], row["df"]], rel=5e-4)
        assert first.se == pytest.approx(row["se_kr_first_order"], rel=1e-4)
        assert second.se == pytest.approx(row["se_kr_default"], rel=1e-4)
