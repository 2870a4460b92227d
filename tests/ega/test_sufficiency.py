import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from methodsim import ega
from methodsim.ega.correlations import sample_of
from methodsim.ega.items import as_items
from methodsim.ega.simulation import draw_items
from methodsim.ega.sufficiency.check import Evidence, sufficient
from methodsim.ega.sufficiency.margins import margins_of


def evidence_of(answers):
    return Evidence.of_items(as_items(answers))


@pytest.mark.parametrize(
    ("name", "count", "published"),
    [
        ("one_factor_24x200", 1, 5),
        ("independent_45pct_missing", 0, 4),
        ("independent_binary", 0, 3),
    ],
)
def test_no_dimension_is_found_that_is_not_there(awkward, name, count, published):
    result, eganet = ega.fit(awkward(name)), ega.fit(awkward(name), check="louvain")
    assert (result.membership.fillna(0) == count).all() and result.n_dimensions == count
    assert (result.decided_by, eganet.decided_by) == ("sufficiency", "walktrap")
    assert eganet.n_dimensions == published and result.eganet_membership.equals(eganet.membership)
    assert "sufficiency check decided" in result.summary()
    assert f'(check "louvain") finds {published} dimensions' in result.summary()


@pytest.mark.parametrize("design", [{}, {"categories": 5}, {"factors": 1, "items": 8}, {"N": 5000}])
def test_clear_data_get_eganets_network_and_partition(simulated, design):
    items = simulated(**design)
    items = items.mask(np.random.default_rng(0).random(items.shape) < 0.02)
    result, eganet = ega.fit(items), ega.fit(items, check="louvain")
    assert result.network.equals(eganet.network) and result.membership.equals(eganet.membership)
    assert "EGAnet" not in result.summary()


def test_clear_data_need_no_draws(simulated, monkeypatch):
    monkeypatch.delattr(Evidence, "null_sizes")
    assert "reject both" in ega.fit(simulated(categories=5)).summary()
    assert ega.fit(simulated(factors=1, items=8)).decided_by == "louvain"


def test_a_matrix_is_checked_too(simulated):
    matrix = simulated(N=150, factors=1, items=30).corr()
    assert ega.fit(matrix, n=150).n_dimensions == 1
    assert ega.fit(matrix, n=150, check="louvain").n_dimensions > 1


def test_a_single_factor_leaves_out_the_items_that_do_not_load():
    matrix = np.eye(12)
    matrix[:5, :5] = 0.4 + 0.6 * np.eye(5)
    labels = sufficient(sample_of(matrix, 300, "auto", robust=True), found=2)
    assert labels.tolist() == [1] * 5 + [0] * 7


@pytest.mark.parametrize(
    "items",
    [
        {},
        {"categories": 2, "threshold_spread": 1.3},
        {"categories": 2, "threshold_shift": 1.3},
        {"categories": 5, "threshold_shift": 0.8, "missing": 0.3},
    ],
)
@pytest.mark.parametrize("factors", [0, 1])
def test_a_true_model_looks_like_its_draws_and_is_seldom_rejected(items, factors):
    rng, ranks = np.random.default_rng(0), []
    samples = [evidence_of(draw_items(rng, 300, factors, 10, 0.7, 0, **items)) for _ in range(60)]
    for evidence in samples:
        drawn = np.fromiter(evidence.null_sizes(factors), float, count=20)
        ranks.append(np.mean(drawn < evidence.departure(factors).size))
    # The mean's SE is .04 from the datasets and .065 from the draws, whose stream they share.
    assert np.mean(ranks) == pytest.approx(0.5, abs=0.2)
    assert sum(evidence.rejects(factors) for evidence in samples) <= 8  # 3 SEs above 5%


def test_high_loadings_and_skew_are_not_clear_evidence():
    answers = draw_items(np.random.default_rng(0), 3000, 1, 20, 0.93, 0, 2, threshold_shift=1.5)
    evidence = evidence_of(answers)
    assert evidence.one_factor.size > 2 and not evidence.rejects(1)


def test_skew_that_differs_by_item_is_no_dimension(simulated):
    items = simulated(N=2000, factors=1, items=20, loading=0.8)
    items.iloc[:, :10], items.iloc[:, 10:] = (
        np.exp(items.iloc[:, :10]),
        -np.exp(-items.iloc[:, 10:]),
    )
    assert (ega.fit(items).n_dimensions, ega.fit(items, check="louvain").n_dimensions) == (1, 2)


@pytest.mark.parametrize("rho", [-0.4, 0.3, 0.85])
def test_the_series_gives_the_correlation_of_binary_items(rho):
    shares = np.array([0.3, 0.45, 0.5])
    margins, _ = margins_of(as_items(np.arange(100)[:, None] < 100 * shares))
    cuts = stats.norm.ppf(shares[:2])
    both = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(cuts)
    phi = (both - shares[:2].prod()) / np.sqrt((shares * (1 - shares))[:2].prod())
    powers = rho ** np.arange(1, margins.terms.shape[1] + 1)
    assert margins.terms[0] * margins.terms[1] @ powers == pytest.approx(phi, abs=1e-3)
    assert margins.latent_correlations(np.full((3, 3), phi))[0, 1] == pytest.approx(rho, abs=1e-3)


def test_the_loadings_of_a_matrix_are_those_of_maximum_likelihood(simulated):
    R = simulated(factors=2, correlation=0.6).corr().to_numpy()

    def discrepancy(loadings):
        implied = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
        return np.linalg.slogdet(implied)[1] + np.trace(np.linalg.solve(implied, R))

    best = optimize.minimize(discrepancy, np.full(8, 0.5), bounds=[(0, 0.99)] * 8).x
    found = Evidence.of(sample_of(R, 400, "auto", robust=True)).one_factor.loadings
    assert np.abs(found) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("categories", [0, 2, 5])
def test_the_draws_do_not_depend_on_order_or_direction(simulated, categories):
    rng, items = np.random.default_rng(0), simulated(N=150, correlation=0.8, categories=categories)
    items = items.mask(rng.random(items.shape) < 0.1)
    other = (items * rng.choice([-1, 1], 12)).iloc[rng.permutation(150), rng.permutation(12)]
    a, b = evidence_of(items), evidence_of(other)
    assert a.one_factor.size == pytest.approx(b.one_factor.size, rel=1e-3)
    for factors in (0, 1):
        assert next(a.null_sizes(factors)) == pytest.approx(next(b.null_sizes(factors)), rel=1e-3)


def test_the_leading_eigenvector_check(simulated):
    one = ega.fit(simulated(factors=1, items=10), check="leading_eigenvector")
    assert one.unidimensional and "leading eigenvector" in one.summary()
    three = ega.fit(simulated(), check="leading_eigenvector")
    assert (three.n_dimensions, three.decided_by) == (3, "walktrap")


def test_three_items_are_never_more_than_one_dimension():
    matrix = pd.DataFrame([[1, 0.4, 0.4], [0.4, 1, -0.3], [0.4, -0.3, 1]])
    assert sufficient(sample_of(matrix, 1000, "auto", robust=True), found=0).max() == 1
