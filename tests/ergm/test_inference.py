"""Bootstrap, simulation and goodness of fit, against direct calculation."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import binom, chisquare

from methodsim import ergm
from methodsim.core.errors import FitError, InputError
from methodsim.ergm.inference import goodness


@pytest.mark.parametrize(
    "terms",
    ["edges + mutual", "edges + ctriple + nodematch('sex')", "edges + ttriple + absdiff('age')"],
)
def test_resamples_are_refits_of_whole_networks(terms, random_networks):
    networks, attributes = random_networks(1, [3, 4, 4, 3, 4], 0.3)
    fit, expected = ergm.fit(networks, terms, attributes), []
    with warnings.catch_warnings(action="ignore"):
        found = ergm.bootstrap(fit, 60, seed=5)
        for drawn in np.random.default_rng(5).integers(5, size=(60, 5)):
            again = ergm.fit([networks[i] for i in drawn], terms, [attributes[i] for i in drawn])
            expected += [again.params] * again.mle_exists
    assert 2 < found.n_finite == len(expected) < found.n == 60
    np.testing.assert_allclose(found.estimates, expected, atol=1e-6)
    np.testing.assert_allclose(found.cov_params(), np.cov(np.transpose(expected)), rtol=1e-6)
    assert found.params.equals(fit.params) and f"{len(expected)} of 60" in found.summary()


def test_a_resample_that_cannot_tell_terms_apart_is_lost(random_networks):
    networks, _ = random_networks(2, [5] * 3 + [6] * 9)
    found = ergm.bootstrap(ergm.fit(networks, "edges + edges:size(5)"), 400, seed=1)
    drawn = np.random.default_rng(1).integers(12, size=(400, 12))
    assert found.n_finite == ((drawn < 3).any(axis=1) & (drawn >= 3).any(axis=1)).sum() < 400
    assert not found.withheld
    np.testing.assert_allclose(found.conf_int()["upper"], found.params + 1.959964 * found.bse)


def test_intervals_are_withheld_when_over_a_fifth_is_lost(random_networks):
    networks = [np.triu(y) for y in random_networks(3, [4] * 20)[0]]
    networks[0] = 1 - np.eye(4)  # the only one with a mutual tie; 36% of resamples lack it
    with pytest.warns(match="withheld: .* of 300 resamples have no finite MLE"):
        found = ergm.bootstrap(ergm.fit(networks, "edges + mutual"), 300, seed=1)
    assert found.conf_int().isna().all(axis=None)
    assert "76%" in found.summary() and "lower" not in found.summary()
    assert "withheld" in found.plot().get_supxlabel()


@pytest.mark.filterwarnings("ignore:The MLE does not exist")
def test_what_cannot_be_resampled_or_checked(random_networks):
    networks, _ = random_networks(4, [4] * 3)
    with pytest.raises(InputError, match="two or more"):
        ergm.bootstrap(ergm.fit(networks[0], "edges"))
    with pytest.raises(InputError, match="from 2 to 1,000,000"):
        ergm.bootstrap(ergm.fit(networks, "edges"), 10**9)
    with pytest.raises(InputError, match="between 0 and 1"):
        ergm.gof(ergm.fit(networks, "edges"), level=90)
    divergent = ergm.fit([np.triu(y) for y in networks], "edges + mutual")
    for function in (ergm.bootstrap, ergm.gof):
        with pytest.raises(FitError, match="finite estimate of mutual"):
            function(divergent)
    each_needed = ergm.fit(random_networks(4, range(6, 16))[0], "edges:size(6:15)")
    with pytest.raises(FitError, match="0 of 5 resamples"):
        ergm.bootstrap(each_needed, 5, seed=1)


@pytest.mark.parametrize(
    ("terms", "size", "directed"),
    [
        ("edges + mutual + diff('age')", 3, True),
        ("edges + ctriple + nodeicov('sex')", 3, True),
        ("edges + idegree(1) + diff('age')", 3, True),
        ("edges + triangle + nodematch('sex')", 4, False),
        ("edges + kstar(2) + degree(1)", 4, False),
        ("edges + nodematch('sex') + absdiff('age')", 4, False),
    ],
)
def test_every_graph_is_drawn_with_its_probability(terms, size, directed, brute):
    own = {"sex": [1, 0, 1, 0][:size], "age": [0.9, 0.1, 0.5, 0.3][:size]}
    theta, n = np.array([-0.4, 0.5, 0.6]), 8000
    drawn = np.array(ergm.simulate(terms, theta, [size] * n, [own] * n, directed, seed=1))
    every = brute.graphs(size, directed)
    counts = np.array([(drawn == y).all(axis=(1, 2)).sum() for y in every])
    (rows,) = brute.supports(every[:1], terms, [own], directed)
    assert chisquare(counts, n * softmax(rows @ theta)).pvalue > 0.001


@pytest.mark.parametrize(("sizes", "directed"), [([3, 6, 5], True), ([8, 2, 5], False)])
def test_fitting_recovers_what_was_simulated(sizes, directed):
    params = {"triangle": 0.1, "edges": -0.8}
    drawn = ergm.simulate("edges + triangle", params, sizes * 400, directed=directed, seed=2)
    assert [len(y) for y in drawn] == sizes * 400
    fit = ergm.fit(drawn, "edges + triangle", directed=directed)
    assert (abs(fit.params - pd.Series(params)) < 3.5 * fit.bse.reindex(params).sort_index()).all()
    assert fit.bse.max() < 0.05


@pytest.mark.parametrize(
    ("params", "sizes", "message"),
    [
        ([1], 4, "1 parameters for the terms edges, ttriple"),
        ({"edges": 1}, 4, "no parameter for ttriple"),
        ({"edges": 1, "triple": 1}, 4, "Did you mean 'ttriple'"),
        ([1, np.inf], 4, "finite numbers"),
        ([1, "a"], 4, "finite numbers"),
        ([1, 1], 2.5, "numbers of nodes"),
        ([1, 1], 10**6, "the limit is"),
        ([1, 1], 7, r"2\^42"),
    ],
)
def test_bad_simulations(params, sizes, message):
    with pytest.raises(InputError, match=message):
        ergm.simulate("edges + ttriple", params, sizes)


def band(values, p):
    distinct, which = np.unique(values.round(9), return_inverse=True)
    F = np.bincount(which, p).cumsum()
    lower = distinct[F < 0.05].max(initial=distinct[0])
    return [distinct[0], lower, values @ p, distinct[F > 0.95][0], distinct[-1]]


@pytest.mark.parametrize(
    "terms",
    [
        "edges + mutual + nodematch('sex')",
        "edges + absdiff('age') + diff('root')",
        "edges + ttriple + nodematch('sex')",
        "edges + gwesp(0.5, fixed=TRUE) + diff('age')",
    ],
)
def test_goodness_of_fit_is_the_exact_distribution(terms, random_networks, brute):
    networks, attributes = random_networks(5, [3, 4, 3, 2, 3, 3], 0.55)
    attributes = [own | {"root": np.sqrt(own["age"])} for own in attributes]
    fit, further = ergm.fit(networks, terms, attributes), "idegree(1) + nodeocov('age')"
    table = ergm.gof(fit, f"edges + {further}").table
    observed = ergm.statistics(networks, f"{terms} + {further}", attributes)
    assert list(table.index.unique("statistic")) == list(observed)
    for i, rows in enumerate(brute.supports(networks, f"{terms} + {further}", attributes, True)):
        p = softmax(rows[:, :3] @ fit.params)
        found = table.xs(i, level="network")
        expected = np.array([band(values, p) for values in rows.T])
        np.testing.assert_allclose(found[goodness.COLUMNS], expected, atol=1e-8)
        own = observed.loc[i].round(9).to_numpy()
        assert found["inside"].tolist() == list((expected[:, 1] <= own) & (own <= expected[:, 3]))


def test_goodness_of_fit_of_large_networks(random_networks, monkeypatch):
    networks, attributes = random_networks(6, [120, 30], 0.1)
    fit = ergm.fit(networks, "edges", attributes)
    monkeypatch.setattr(goodness, "MAX_VALUES", 20_000)
    with pytest.warns(match="no band for absdiff.age"):
        found = ergm.gof(fit, "absdiff('age')")
    edges, ties = found.table.loc["edges", 0], binom(120 * 119, expit(fit.params["edges"]))
    assert [edges["lower"], edges["upper"]] == [ties.ppf(0.05) - 1, ties.ppf(0.95)]
    assert found.table.loc["absdiff.age", "inside"].isna().all()
    assert found.by_statistic().at["edges", "expected"] == pytest.approx(sum(map(np.sum, networks)))
    assert [axes.get_title("left") for axes in found.plot().axes] == ["edges", "absdiff.age"]
