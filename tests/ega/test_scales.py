import numpy as np
import pandas as pd
import pytest

from methodsim import InputError, ega
from methodsim.ega.network.loadings import keys_of


def near(expected, tolerance=1e-4):
    return pytest.approx(np.array(expected), abs=tolerance)


def test_overlap_loadings_and_scores_are_eganets(keyed, keyed_from_r):
    found, fit = ega.redundancy(keyed), ega.fit(keyed)
    assert found.overlap.to_numpy() == near(keyed_from_r["overlap"])
    assert list(found.removable) == keyed_from_r["removed"] and "i07" in found.summary()
    assert fit.loadings.to_numpy() == near(keyed_from_r["loadings"])
    assert fit.scores(keyed)[:5].to_numpy() == near(keyed_from_r["scores"])


def test_a_near_copy_is_redundant_and_nothing_else(simulated):
    items = simulated(N=1000, items=8)
    assert ega.redundancy(items).pairs.empty
    items["copy"] = items.q3 + np.random.default_rng(0).normal(0, 0.6, 1000)
    found = ega.redundancy(items)
    assert found.pairs[["a", "b"]].to_numpy().tolist() == [["q3", "copy"]]
    assert len(found.removable) == 1
    with pytest.raises(InputError, match="cutoff must lie"):
        ega.redundancy(items, cutoff=25)


def test_reversed_items_that_hold_on_to_each_other_are_found():
    signs = np.array([1, 1, 1, -1, -1])
    weights = 0.1 * (1 - np.eye(5))
    weights[3, 4] = weights[4, 3] = weights[0, 1] = weights[1, 0] = 0.4
    weights[2, :2] = weights[:2, 2] = 0.2
    assert keys_of(weights * np.outer(signs, signs), np.ones(5, int)).tolist() == signs.tolist()


def test_scores_keep_the_fitted_norms_and_prorate_gaps(simulated):
    items = simulated()
    fit = ega.fit(items)
    few = items.iloc[[7, 3], ::-1].assign(note="not an item")
    pd.testing.assert_frame_equal(fit.scores(few), fit.scores(items).loc[[7, 3]])
    high = pd.DataFrame([items.mean() + items.std()] * 3)
    high.iloc[1, :1] = high.iloc[2, :3] = np.nan
    total = fit.loadings[1][:4].sum()
    assert fit.scores(high)[1].tolist() == pytest.approx([total, total, np.nan], nan_ok=True)
    with pytest.raises(InputError, match="not in the data: q0"):
        fit.scores(items.drop(columns="q0"))


def test_alpha_and_omega_are_psychs(keyed, keyed_from_r):
    table = ega.omega(keyed, ega.fit(keyed).membership)
    columns = ["alpha", "alpha_standardised", "omega_standardised"]
    assert table[columns].to_numpy() == near(keyed_from_r["reliability"], 1e-6)
    assert table.reversed.tolist() == ["i02", "", ""]


def test_omega_is_the_true_share_of_the_sums_variance():
    rng, loadings = np.random.default_rng(0), np.array([2.0, 1, 0.5, -0.5])
    factor = rng.standard_normal((50_000, 1))
    items = pd.DataFrame(factor * loadings + rng.standard_normal((50_000, 4)), columns=list("abcd"))
    assert ega.omega(items, dict.fromkeys("abcd", 1)).omega[1] == pytest.approx(16 / 20, abs=0.005)
    short = ega.omega(items, {"a": 1, "b": 1, "c": 2})
    assert short.alpha[1] == pytest.approx(8 / 11, abs=0.005)
    assert short.omega.isna().all() and np.isnan(short.alpha[2])


def test_efa_is_psychs(keyed, keyed_from_r):
    result, expected = ega.efa(keyed, 3), keyed_from_r["efa"]
    assert result.loadings.to_numpy() == near(expected["loadings"])
    assert result.factor_correlations.to_numpy() == near(expected["factor_correlations"])
    assert result.explained.sum() == pytest.approx(result.communalities.mean())
    assert result.membership.value_counts().tolist() == [5, 5, 5] and "oblimin" in result.summary()


def test_efa_recovers_a_simple_structure_exactly():
    pattern = np.kron(np.eye(2), np.ones((3, 1))) * np.array([[0.8, 0.7, 0.6, 0.6, 0.5, 0.2]]).T
    matrix = pattern @ [[1, 0.6], [0.6, 1]] @ pattern.T
    np.fill_diagonal(matrix, 1)
    result = ega.efa(matrix, 2, n=500)
    assert result.loadings.to_numpy() == near(pattern) and result.rmsr < 1e-6
    assert result.factor_correlations.loc[1, 2] == pytest.approx(0.6, abs=1e-4)
    assert result.membership.fillna(0).tolist() == [1, 1, 1, 2, 2, 0]
    with pytest.raises(InputError, match="6 items identify at most 3 factors"):
        ega.efa(matrix, 4, n=500)


def test_simulated_respondents_are_like_the_fitted_ones(keyed):
    items = keyed.assign(i03=keyed.i03.mask(keyed.index % 5 == 0))
    fit = ega.fit(items)
    new = fit.simulate(30_000, seed=1)
    assert new.columns.equals(items.columns) and fit.simulate(seed=2).equals(fit.simulate(600, 2))
    assert all(new[name].dropna().isin(items[name]).all() for name in items)
    assert ((new.mean() - items.mean()) / items.std()).abs().max() < 0.02
    assert new.isna().mean().to_numpy() == near(items.isna().mean(), 0.01)
    assert new.corr().to_numpy() == near(items.corr(), 0.04)
    normal = ega.fit(fit.correlations, n=600).simulate(30_000, seed=1)
    assert normal.cov().to_numpy() == near(fit.correlations, 0.03)
    with pytest.raises(InputError, match="n must be a whole number"):
        fit.simulate(10**9)
