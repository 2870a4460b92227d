"""The estimator against brute force and closed forms, its invariances, and its limits."""

import subprocess
import sys
import time

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import chi2, norm

from methodsim import ergm
from methodsim.core.errors import InputError
from methodsim.ergm.space import sample_space

BOTH = "triangle twopath balance isolates gwesp(0.7,fixed=T) nodematch('sex') absdiff('age')"
POOLS = {
    True: f"{BOTH} mutual ctriple ostar(2) idegree(1) diff('age') edges:size(3)".split(),
    False: f"{BOTH} kstar(3) degree(2) nodecov('age') triangle:log(size)".split(),
}
TEAMS = "mutual + edges + triangle + nodematch('sex') + diff('age') + nodefactor('role')"


def assert_same(a, b, scale=1):
    np.testing.assert_allclose(a.params * scale, b.params, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(a.bse * scale, b.bse, rtol=1e-6)
    assert a.llf == pytest.approx(b.llf, rel=1e-10)


@pytest.mark.filterwarnings("ignore:The MLE does not exist")
def test_random_models_match_brute_force(random_networks, brute):
    outcomes = []
    for seed in range(80):
        rng, directed = np.random.default_rng(seed), bool(seed % 2)
        sizes = rng.choice([1, 2, 3, 3, 3] if directed else [2, 3, 4, 4], rng.integers(2, 7))
        terms = " + ".join(["edges", *rng.choice(POOLS[directed], 1 + seed % 3, replace=False)])
        networks, attributes = random_networks(seed, sizes, rng.choice([0.2, 0.5, 0.8]), directed)
        arguments = networks, terms, attributes, directed
        if (expected := brute.fit(*arguments)) is None:
            with pytest.raises(InputError, match=r"cannot be (estimated|told apart)"):
                ergm.fit(*arguments)
            outcomes.append(None)
            continue
        fit = ergm.fit(*arguments)
        params, finite = fit.params.to_numpy(), np.isfinite(fit.params.to_numpy())
        assert set(np.flatnonzero(~finite)) == set(expected.signs), seed
        assert all(len(s) == 2 or params[j] == s[0] * np.inf for j, s in expected.signs.items())
        np.testing.assert_allclose(params[finite], expected.params[finite], atol=1e-6)
        np.testing.assert_allclose(fit.bse[finite], expected.bse[finite], rtol=1e-6)
        assert fit.llf == pytest.approx(expected.llf, abs=1e-8)
        outcomes.append(fit.mle_exists)
    assert outcomes.count(True) > 15 and outcomes.count(False) > 15 and None in outcomes


def test_reciprocity_has_its_closed_form_at_any_size(random_networks):
    networks, _ = random_networks(1, [2, 3, 9, 40, 700], 0.02)
    counts = ergm.statistics(networks, "mutual + asymmetric").sum()
    M, S = counts["mutual"], counts["asymmetric"]
    Z = sum(len(y) * (len(y) - 1) / 2 for y in networks) - M - S
    fit = ergm.fit(networks, "edges + mutual")
    np.testing.assert_allclose(fit.params, np.log([S / 2 / Z, 4 * M * Z / S**2]))
    np.testing.assert_allclose(fit.bse**2, [1 / S + 1 / Z, 1 / M + 4 / S + 1 / Z])
    np.testing.assert_allclose(fit.conf_int(0.1)["upper"], fit.params + norm.ppf(0.95) * fit.bse)
    np.testing.assert_allclose(fit.pvalues, 2 * norm.sf(abs(fit.params / fit.bse)))
    np.testing.assert_allclose(np.diag(fit.cov_params()), fit.bse**2)


@pytest.mark.parametrize("terms", ["nodematch('role')", "nodematch('role') + absdiff('age')"])
def test_independent_ties_are_a_logistic_regression(terms, random_networks):
    from statsmodels.discrete.discrete_model import Logit

    networks, attributes = random_networks(2, [60, 12, 12], 0.2)
    rows = [
        (y[i, j], 1, own["role"][i] == own["role"][j], abs(own["age"][i] - own["age"][j]))
        for y, own in zip(networks, attributes, strict=True)
        for i, j in np.argwhere(1 - np.eye(len(y)))
    ]
    fit, table = ergm.fit(networks, f"edges + {terms}", attributes), np.array(rows, dtype=float)
    assert_same(fit, Logit(table[:, 0], table[:, 1 : 1 + len(fit.params)]).fit(disp=False))


@pytest.mark.parametrize(
    ("size", "directed", "rest"),
    [
        (5, True, "mutual + absdiff('age') + nodeicov('age') + nodefactor('role')"),
        (7, False, "absdiff('age') + nodematch('role')"),
        (6, True, "mutual + nodematch('sex')"),
        (8, False, "nodematch('sex')"),
    ],
)
def test_the_largest_enumerations_agree_with_dyads(size, directed, rest, random_networks):
    """A star of one tie is an edge, but only enumeration knows how to sum it."""
    networks, attributes = random_networks(3, [size] * 4, 0.4, directed)
    stars = ergm.fit(networks, f"{'i' if directed else 'k'}star(1) + {rest}", attributes, directed)
    scale = np.append(2 - directed, np.ones(len(stars.params) - 1))
    assert_same(stars, ergm.fit(networks, f"edges + {rest}", attributes, directed), scale)


def test_six_directed_nodes_have_the_known_counts(random_networks):
    networks, _ = random_networks(4, [6] * 8)
    fit = ergm.fit(networks, "edges + ttriple + ctriple + isolates:size + gwesp(0, fixed=TRUE)")
    (share,) = sample_space.space_of(fit.model).shares
    counts, rows = np.exp(share.support.log_counts[0]), share.support.rows[0]
    assert counts.sum() == pytest.approx(2**30)
    means = [15, 120 / 8, 40 / 8, 6 * 6 / 2**10, 15 * (1 - 0.75**4)]
    np.testing.assert_allclose(counts @ rows / 2**30, means)


def test_a_size_interaction_frees_each_size(random_networks):
    networks, _ = random_networks(5, [3] * 9 + [5] * 6)
    density = [np.mean([y.sum() for y in networks if len(y) == n]) / (n * n - n) for n in (3, 5)]
    free, pooled = ergm.fit(networks, "edges + edges:size(5)"), ergm.fit(networks, "edges")
    np.testing.assert_allclose(free.params.cumsum(), logit(density))
    test = ergm.lr_test(free, pooled)
    assert test == ergm.lr_test(pooled, free) and test.df == 1
    assert test.statistic == pytest.approx(2 * (free.llf - pooled.llf)) and test.statistic > 0
    assert test.p == pytest.approx(chi2.sf(test.statistic, 1))
    assert "χ²(1)" in test.summary()


@pytest.mark.parametrize("terms", [TEAMS, "edges + ttriple + nodematch('role')"])
def test_order_and_labels_change_nothing(terms, random_networks):
    networks, attributes = random_networks(6, [3, 4, 5, 4, 4, 3, 5, 4])
    rng, names = np.random.default_rng(0), {"a": "alpha", "b": "beta", "c": "gamma"}
    shuffled, moved = [], []
    for i in rng.permutation(len(networks)):
        order = rng.permutation(len(networks[i]))
        shuffled.append(networks[i][np.ix_(order, order)])
        own = {name: values[order] for name, values in attributes[i].items()}
        moved.append(own | {"sex": 1 - own["sex"], "role": [names[r] for r in own["role"]]})
    assert_same(ergm.fit(networks, terms, attributes), ergm.fit(shuffled, terms, moved))


@pytest.mark.filterwarnings("ignore:The MLE does not exist")
@pytest.mark.parametrize("cycles", [True, False])
def test_units_rescale_only_their_own_estimate(cycles, random_networks):
    networks, attributes = random_networks(7, [4] * 12, 0.5)
    networks = networks if cycles else [np.triu(y) for y in networks]

    def fitted(change):
        changed = [{"age": change(own["age"])} for own in attributes]
        return ergm.fit(networks, "edges + ctriple + nodecov('age')", changed)

    base = fitted(lambda age: age)
    assert base.mle_exists is cycles
    for unit in (1e7 / 3, 1e-9):
        assert_same(fitted(lambda age, unit=unit: age * unit), base, [1, 1, unit])
    shifted = fitted(lambda age: age + 2000)
    np.testing.assert_allclose(shifted.params.iloc[1:], base.params.iloc[1:], rtol=1e-6)
    with pytest.raises(InputError, match=r"edges, nodecov\.age can hardly be told apart\. Centre"):
        fitted(lambda age: age + 1e5)


def test_a_grid_survives_parameters_whose_factors_underflow(random_networks, brute):
    from scipy.special import logsumexp, softmax

    networks, attributes = random_networks(8, [4, 4], directed=False)
    terms, theta = "edges + kstar(2) + absdiff('age')", np.array([-400.0, 200.0, 0.3])
    found = sample_space.space_of(ergm.fit(networks, terms, attributes, False).model)
    log_z, mean, _ = found.moments(found.weights(np.ones((1, 2))), theta[None], np.zeros(1, int))
    tables = brute.supports(networks, terms, attributes, False)
    assert log_z[0] == pytest.approx(sum(logsumexp(rows @ theta) for rows in tables))
    np.testing.assert_allclose(mean[0], sum(softmax(rows @ theta) @ rows for rows in tables))


def test_ties_within_groups_name_the_divergent_terms(random_networks):
    networks, attributes = random_networks(9, [5] * 10, 0.6)
    within = [
        y * np.equal.outer(a["sex"], a["sex"]) for y, a in zip(networks, attributes, strict=True)
    ]
    with pytest.warns(match=r"edges goes to −∞, nodematch.sex goes to \+∞"):
        fit = ergm.fit(within, "edges + ttriple + nodematch('sex') + diff('age')", attributes)
    assert fit.divergent == ["edges", "nodematch.sex"] and "does not exist" in fit.summary()
    assert fit.conf_int().isna().any(axis=1).tolist() == [True, False, True, False]
    assert {"← −∞", "+∞ →"} == {text.get_text() for text in fit.plot().axes[0].texts}


def test_nothing_left_to_estimate_is_said():
    with pytest.warns(match="diff.t-h.x is undetermined. No finite estimate exists"):
        fit = ergm.fit(np.zeros((4, 4)), "edges + ttriple + diff('x')", {"x": [1, 2, 4, 8]})
    np.testing.assert_array_equal(fit.params, [-np.inf, -np.inf, np.nan])
    assert fit.llf == 0


def test_a_hair_from_separation_is_finite_and_at_it_is_not():
    tie, none = np.array([[0, 1], [1, 0]]), np.zeros((2, 2))

    def fitted(overlap):
        attributes = [{"x": [0, x]} for x in (0, 1, 1 + overlap, 2)]
        return ergm.fit([none, tie, none, tie], "edges + absdiff('x')", attributes, False)

    assert fitted(1e-6).mle_exists
    with pytest.warns(match="does not exist"):
        assert fitted(-1e-6).params.tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("edges + ttriple + mutual + asymmetric", "^edges, mutual, asymmetric cannot be told"),
        ("edges + triangle + ttriple + ctriple", "^triangle, ttriple, ctriple cannot be told"),
        ("edges + edges:size(3:4)", "^edges, edges:size3, edges:size4 cannot be told"),
        ("edges + istar(4) + mutual:size(5)", "^istar4, mutual:size5 cannot be estimated"),
    ],
)
def test_terms_that_cannot_be_told_apart_are_named(terms, message, random_networks):
    with pytest.raises(InputError, match=message):
        ergm.fit(random_networks(10, [3, 4, 4])[0], terms)


@pytest.mark.parametrize(
    ("sizes", "directed", "terms", "message"),
    [
        ([4, 7], True, "edges + ttriple", r"with ttriple, a network of 7 nodes .* 2\^42"),
        ([9], False, "edges + triangle", r"2\^36"),
        ([500], True, "edges + isolates", r"2\^249500"),
        ([6], True, "edges + ttriple + absdiff('age')", r"2\^30 graphs on 6 nodes.*absdiff.age"),
        ([6] * 200, True, "edges + ttriple + nodecov('age')", "200 patterns of attributes"),
    ],
)
def test_too_much_work_is_refused_at_once(sizes, directed, terms, message, random_networks):
    networks, attributes = random_networks(11, sizes, directed=directed)
    attributes = [{"age": np.sqrt(own["age"])} for own in attributes]
    ergm.fit(random_networks(0, [3] * 9)[0], "edges + ttriple")  # compiled
    began = time.process_time()
    with pytest.raises(InputError, match=message):
        ergm.fit(networks, terms, attributes, directed)
    assert time.process_time() - began < 1


@pytest.mark.parametrize(
    "terms", ["edges + absdiff('age')", "edges + ttriple + ctriple + ostar(2)"]
)
def test_tables_keep_to_their_memory(terms, random_networks, monkeypatch):
    networks, attributes = random_networks(12, [5] * 20)
    monkeypatch.setattr(sample_space, "MAX_BYTES", 8000)
    with pytest.raises(InputError, match="GB in all"):
        ergm.fit(networks, terms, attributes)


@pytest.mark.filterwarnings("ignore:The MLE does not exist")
def test_packed_tables_give_the_same(random_networks, monkeypatch):
    networks, attributes = random_networks(15, [4] * 12)

    def results():
        monkeypatch.setattr(sample_space, "_tables", {})
        terms = "edges + ctriple + nodematch('sex')"
        fits = [ergm.fit(y, terms, attributes) for y in (networks, np.triu(networks))]
        assert [fit.mle_exists for fit in fits] == [True, False]
        return [*(fit.table() for fit in fits), ergm.gof(fits[0]).table.astype(float)]

    plain = results()
    monkeypatch.setattr(sample_space, "PACKED_FROM", 0)
    for packed, expected in zip(results(), plain, strict=True):
        np.testing.assert_allclose(packed, expected, atol=1e-10)
    assert all(isinstance(table, sample_space.Packed) for table in sample_space._tables.values())


def test_likelihood_ratios_need_nested_fits_to_the_same_networks(random_networks):
    networks, attributes = random_networks(13, [4] * 15)
    terms = ["edges + triangle", "edges + ttriple + ctriple", "edges + mutual"]
    triangle, both, mutual = (ergm.fit(networks, each) for each in terms)
    assert ergm.lr_test(triangle, both).df == 1
    homophily = ergm.fit(networks, "edges + nodematch('sex')", attributes)
    other = ergm.fit(networks, "edges + mutual + nodematch('sex')", attributes[::-1])
    for a, b, message in [
        (mutual, both, "lacks mutual"),
        (homophily, other, "lacks nodematch.sex"),
        (mutual, triangle, "equally many terms"),
        (ergm.fit(networks[1:], "edges"), mutual, "same networks"),
    ]:
        with pytest.raises(InputError, match=message):
            ergm.lr_test(a, b)


def test_comparison_tests_only_nested_pairs(random_networks):
    networks, _ = random_networks(14, [4] * 15)
    fits = {
        "null": ergm.fit(networks, "edges"),
        "more": ergm.fit(networks, "mutual + edges"),
        "fewer networks": ergm.fit(networks[2:], "edges + mutual + ttriple"),
    }
    found = ergm.compare(fits)
    assert found.tests[["smaller", "larger"]].to_numpy().tolist() == [["null", "more"]]
    assert found.measures["aic"].tolist() == [fit.aic for fit in fits.values()]
    wide = found.side_by_side()
    assert list(wide) == list(fits) and wide.at["mutual", "null"] == ""
    assert f"{fits['more'].params['mutual']:.3f} (" in found.summary()


def test_importing_stays_light():
    heavy = ["matplotlib", "igraph", "scipy.stats", "scipy.optimize", "sklearn", "statsmodels"]
    code = f"import sys, methodsim.ergm.study; print([m for m in {heavy} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
