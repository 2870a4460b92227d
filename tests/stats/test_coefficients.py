import numpy as np
import pytest
import statsmodels.api as sm

from methodsim.stats.coefficients import coefficient_table


@pytest.mark.parametrize("use_t", [True, False])
def test_the_table_is_that_of_statsmodels(use_t):
    rng = np.random.default_rng(1)
    fit = sm.OLS(rng.normal(size=12), rng.normal(size=(12, 3))).fit(use_t=use_t)
    table = coefficient_table(fit.params, fit.bse, 9 if use_t else None, alpha=0.1)
    np.testing.assert_allclose(table["t" if use_t else "z"], fit.tvalues)
    np.testing.assert_allclose(table["p"], fit.pvalues)
    np.testing.assert_allclose(table[["lower", "upper"]], fit.conf_int(0.1))
