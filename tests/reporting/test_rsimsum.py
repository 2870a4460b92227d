"""Every measure of estimates, and its Monte Carlo SE, against rsimsum.

rsimsum_estimates.csv is simulated. rsimsum_values.csv is what rsimsum 0.13.1.9000 gives for it:
simsum(true = 0.5, ref = "a", df = 11 for every row, control = list(level = 0.9, power_df = 11)).
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from methodsim.stats import measures

HERE = Path(__file__).parent
THEIRS = pd.read_csv(HERE / "rsimsum_values.csv").set_index(["stat", "method"])
# Ours, theirs, their unit, and whether the two formulas for the SE are the same.
PAIRS = [
    ("bias", "bias", 1, True),
    ("relative_bias", "rbias", 1, True),
    ("mse", "mse", 1, True),
    ("model_se", "modelse", 1, True),
    ("coverage", "cover", 1, True),
    ("bias_eliminated_coverage", "becover", 1, True),
    ("power", "power", 1, True),
    ("empirical_se", "empse", 1, False),
    ("relative_se_error", "relerror", 100, False),
]


def estimates(estimate, se):
    margin = stats.t.ppf(0.95, 11) * se
    ends = {"lower": estimate - margin, "upper": estimate + margin}
    return {"truth": 0 * se + 0.5, "null": 0 * se, "estimate": estimate, "se": se, **ends}


def case(method):
    rows = pd.read_csv(HERE / "rsimsum_estimates.csv").query("method == @method")
    return estimates(rows.estimate.to_numpy()[None], rows.se.to_numpy()[None])


@pytest.mark.parametrize("method", "ab")
def test_the_measures_are_rsimsums(method):
    found = {name: formula(case(method)) for name, formula in measures.OF_ESTIMATES.items()}
    for ours, theirs, unit, same_se in PAIRS:
        value, se = THEIRS.loc[theirs, method] / unit
        assert found[ours].value[0] == pytest.approx(value, rel=1e-9), ours
        assert not same_se or found[ours].se[0] == pytest.approx(se, rel=1e-9), ours
    assert found["median_bias"].value[0] == pytest.approx(THEIRS.est["thetamedian", method] - 0.5)
    mse, se = THEIRS.loc["mse", method]
    rmse = found["rmse"]
    assert [rmse.value[0], rmse.se[0]] == pytest.approx([mse**0.5, se / (2 * mse**0.5)])


def test_relative_precision_is_rsimsums():
    found = measures.relative_precision(case("b"), case("a"))
    assert 100 * found.value[0] == pytest.approx(THEIRS.est["relprec", "b"], rel=1e-9)


def test_the_other_ses_are_those_of_morris_and_others_where_estimates_are_normal():
    rng, n = np.random.default_rng(1), 200_000
    a = estimates(rng.normal(size=(1, n)), np.sqrt(rng.chisquare(11, (1, n)) / 11))
    b = estimates(a["estimate"] + rng.normal(size=(1, n)), a["se"])
    spread, model = measures.empirical_se(a), measures.model_se(a)
    assert spread.se == pytest.approx(spread.value / np.sqrt(2 * (n - 1)), rel=0.02)
    relative = np.sqrt((model.se / model.value) ** 2 + 1 / (2 * (n - 1)))
    assert measures.relative_se_error(a).se == pytest.approx(relative, rel=0.02)
    expected = 2 * 0.5 * np.sqrt((1 - 0.5) / (n - 1))  # the ratio of variances and ρ² are both ½
    assert measures.relative_precision(b, a).se == pytest.approx(expected, rel=0.02)
