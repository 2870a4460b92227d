import numpy as np
import pytest

from methodsim import ega
from methodsim.ega.thin import steadied


def test_rare_binary_items_get_pearson_correlations(awkward):
    items = awkward("rare_binary_3x6")
    result = ega.fit(items)
    assert result.membership.tolist() == [1] * 6 + [2] * 6 + [3] * 6
    assert result.correlations.to_numpy() == pytest.approx(items.corr().to_numpy())
    assert result.thin_items == tuple(items.columns) and "too thin" in result.summary()
    assert "places some items differently" in result.summary()
    with pytest.warns(UserWarning):
        assert ega.fit(items, correlation="polychoric").correlation == "polychoric"


def test_one_thin_item_leaves_the_others_tetrachoric(simulated):
    latent = simulated()
    items = latent > 0
    expected = ega.fit(items).correlations
    # The first is rare, and the second's table with q0 has an empty cell.
    for extra in (latent.q0 + latent.q1 > 3, (latent.q0 > 0) & (latent.q1 > 0.3)):
        result = ega.fit(items.assign(extra=extra))
        assert result.thin_items == ("extra",) and result.membership["extra"] == 1
        assert result.correlations.iloc[:12, :12].equals(expected)


def test_a_pair_with_few_rows_does_not_make_an_edge(awkward):
    items = awkward("thin_overlap")
    result, eganet = ega.fit(items), ega.fit(items, check="louvain")
    assert result.membership.tolist() == [1] * 4 + [2] * 4 + [3] * 4
    assert eganet.network.q0.q4 < -0.4 and result.network.q0.q4 == 0
    assert result.thin_pairs == (("q0", "q4"),) and "q0 × q4" in result.summary()
    assert (result.correlations != eganet.correlations).sum().sum() == 2


def test_correlations_without_weight_are_completed_from_the_others():
    truth = 0.2 + 0.3 * np.kron(np.eye(3), np.ones((5, 5))) + 0.5 * np.eye(15)
    weights = np.ones((15, 15))
    for pair in ([0, 1], [2, 7], [2, 8], [3, 7]):
        weights[pair, pair[::-1]] = 0
    assert steadied(np.where(weights, truth, -0.9), weights) == pytest.approx(truth, abs=1e-4)


def test_ebic_takes_the_rows_that_pairs_share(simulated):
    items = simulated(N=600)
    items = items.mask(np.random.default_rng(0).random(items.shape) < 0.35).dropna(how="all")
    shared = [len(items[[a, b]].dropna()) for a in items for b in items if a < b]
    result, n = ega.fit(items), round(np.mean(shared))
    assert (result.nobs, result.effective_nobs) == (len(items), n)
    assert f"shares {n} rows" in result.summary()
    expected = ega.fit(items.corr(), n=n, check="louvain").network
    assert result.network.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)
    assert ega.fit(items, check="louvain").effective_nobs == len(items)
