"""Covariates, terms within levels and offsets, against a list of every graph."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from methodsim import ergm
from methodsim.core.errors import FitError, InputError
from methodsim.ergm.space import sample_space

SIZES = [3, 3, 4, 3, 2, 3, 3, 3, 3, 3, 3, 3]


@pytest.fixture
def case(random_networks, brute):
    def make(terms, directed=True, sizes=SIZES):
        sizes = sizes if directed else [n + 1 for n in sizes]
        networks, attributes = random_networks(3, sizes, 0.55, directed)
        rng, w, barred = np.random.default_rng(0), [], []
        for y, own in zip(networks, attributes, strict=True):
            own["sex"][:2] = 0, 1
            a, b = rng.normal(size=y.shape).round(1), (rng.random(y.shape) < 0.4) & (y == 0)
            w.append(a if directed else a + a.T)
            barred.append(b if directed else b & b.T)
        given = {"attributes": attributes, "directed": directed}
        given["covariates"] = {"w": w, "barred": barred}
        tables = []
        for i, y in enumerate(networks):
            every = brute.graphs(len(y), directed)
            own = {"w": w[i], "barred": barred[i]}
            found = ergm.statistics(
                every, terms, [attributes[i]] * len(every), directed, covariates=own
            )
            tables.append(found.to_numpy())
        return networks, given, tables

    return make


def maximum(tables, observed, fixed):
    """The estimates, their errors and the log-likelihood; `fixed` is NaN for those estimated."""
    free, barring = np.isnan(fixed), np.isinf(fixed)
    tables = [rows - own for rows, own in zip(tables, observed, strict=True)]
    tables = [rows[~rows[:, barring].any(axis=1)] for rows in tables]
    base = np.where(free | barring, 0, fixed)

    def weights(theta):
        return [(rows[:, free], rows[:, free] @ theta + rows @ base) for rows in tables]

    def loss(theta):
        each = weights(theta)
        return sum(logsumexp(eta) for _, eta in each), sum(softmax(eta) @ x for x, eta in each)

    found = minimize(loss, np.zeros(free.sum()), jac=True, tol=1e-10)
    information = sum(np.cov(x.T, aweights=softmax(eta), ddof=0) for x, eta in weights(found.x))
    return found.x, np.sqrt(np.linalg.inv(information).diagonal()), -found.fun


@pytest.mark.parametrize(
    ("terms", "directed", "offsets"),
    [
        ("edges + edgecov(w) + mutual('sex')", True, None),
        ("nodemix('sex') + mutual(by='sex') + edges", True, None),
        (
            "edges + edgecov(w):log(size) + asymmetric('sex'):size + gwidegree(0.5, TRUE)",
            True,
            None,
        ),
        ("edges + edgecov(w) + istar(1, 'sex') + odegree(1, 'sex') + mutual('sex')", True, None),
        ("edges + gwdegree(0.3, TRUE, 'sex') + kstar(2, 'sex') + edgecov(w)", False, None),
        ("edges + offset(mutual) + edgecov(w) + offset(ttriple)", True, [0.7, -0.2]),
        ("edges + offset(edgecov(barred)) + mutual", True, [-np.inf]),
        ("edges + offset(edgecov(barred)) + triangle", False, [-np.inf]),
    ],
)
def test_fits_are_those_over_every_graph(terms, directed, offsets, case, monkeypatch):
    networks, given, tables = case(terms, directed)
    observed = ergm.statistics(networks, terms, **given)
    fixed = np.full(observed.shape[1], np.nan)
    fixed[observed.columns.str.startswith("offset")] = offsets or []
    params, bse, llf = maximum(tables, observed.to_numpy(), fixed)
    for grid in True, False:
        monkeypatch.setattr(sample_space, "_wants_grid", lambda _, size, __, g=grid: g and size > 2)
        fit = ergm.fit(networks, terms, **given, offsets=offsets)
        np.testing.assert_allclose(fit.params[np.isnan(fixed)], params, atol=1e-5)
        np.testing.assert_allclose(fit.bse.dropna(), bse, atol=1e-5)
        assert fit.aic == pytest.approx(2 * len(params) - 2 * llf)
        assert fit.offsets.tolist() == (offsets or [])


@pytest.mark.parametrize("last", ["mutual('sex')", "odegree(1, 'sex')"])
def test_new_samples_follow_the_fit(last, case):
    terms = f"edges + offset(edgecov(barred)) + edgecov(w) + {last}"
    networks, given, tables = case(terms, sizes=[3] * 12)
    fit = ergm.fit(networks, terms, **given, offsets={"edgecov.barred": -np.inf})
    theta = fit.params.to_numpy(copy=True)
    theta[:2] = 0.5, -1000
    samples = fit.simulate(300, seed=1, params={"edges": 0.5})
    drawn = np.array([fit.model.statistics(sample.stacks) for sample in samples])
    means = np.array([softmax(rows @ theta) @ rows for rows in tables])
    assert (abs(drawn.mean(axis=0) - means) <= 4 * drawn.std(axis=0) / 300**0.5 + 0.01).all()
    assert not drawn[..., 1].any()
    barred = sum(b.sum() - b.trace() for b in given["covariates"]["barred"])
    assert fit.nobs == 12 * 6 - barred
    assert (ergm.statistics(samples[7], terms) == drawn[7]).all(axis=None)
    again = fit.simulate(300, seed=1, params={"edges": 0.5})[7]
    assert all(map(np.array_equal, again.matrices, samples[7].networks.values()))


def test_offsets_in_tests_resamples_and_limits(random_networks):
    networks, _ = random_networks(1, [4] * 12)
    free = ergm.fit(networks, "edges + mutual")
    given = ergm.fit(networks, "edges + offset(mutual)", offsets=free.params["mutual"])
    assert ergm.lr_test(given, free).statistic == pytest.approx(0, abs=1e-9)
    comparison = ergm.compare({"given": given, "other": ergm.fit(networks, "edges + ttriple")})
    assert comparison.tests.empty and "(fixed)" in comparison.summary()
    assert ergm.bootstrap(given, 20, seed=1).bse.isna().tolist() == [False, True]
    empty = [0 * y for y in networks]
    with pytest.warns(match="edges goes to −∞. No finite"):
        limit = ergm.fit(empty, "edges + offset(mutual)", offsets=2)
    with pytest.raises(FitError, match="give `params`"):
        limit.simulate()


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("edges + offset(mutual)", {}, "give the coefficient of offset.mutual"),
        ("edges", {"offsets": 1}, "no term stands inside"),
        ("offset(edges)", {"offsets": 1}, "nothing to estimate"),
        ("edges + offset(mutual)", {"offsets": -np.inf}, "rules out network 0"),
        ("edges + offset(gwesp(1, TRUE))", {"offsets": -np.inf}, "whole numbers"),
        ("edgecov(w)", {}, "Give it in `covariates`"),
        ("edgecov(w)", {"covariates": {"w": np.ones((2, 2))}}, "has 2 nodes, not 3"),
        ("edgecov(w)", {"covariates": {"w": np.tri(3)}, "directed": False}, "not symmetric"),
        ("memory", {}, "needs the wave before"),
    ],
)
def test_bad_input(terms, options, message):
    with pytest.raises(InputError, match=message):
        ergm.fit(1 - np.eye(3), terms, **{"directed": True} | options)
