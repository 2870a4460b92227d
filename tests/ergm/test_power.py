"""`ergm_power`, against the binomial's exact power and against `ergm.fit`."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import ROOT

import methodsim
from methodsim import ergm
from methodsim.core.errors import FitError, InputError
from methodsim.core.settings import validate
from methodsim.ergm.power import study as power
from methodsim.ergm.power.population import Cell, population_of

PILOT = {
    "data": ROOT / "data/raw/ergm_simulated_ties.csv",
    "nodes": ROOT / "data/raw/ergm_simulated_nodes.csv",
    "network": "team",
    "terms": 'edges + mutual + nodematch("male")',
    "test": "nodematch.male",
    "effect": 0.5,
}


def cell_of(**changes):
    return validate(Cell, PILOT | changes, "design")


def networks_of(data, cell):
    """A dataset as `ergm.fit` takes it, by way of its table."""
    nodes = pd.read_csv(PILOT["nodes"]).set_index(["team", "node"])
    matrices, attributes = [], []
    for (_, team), pairs in power.as_table(data, cell).groupby(["network", "copy_of"]):
        ties = pairs.pivot(index="from", columns="to", values="tie").fillna(0)
        matrices.append(ties.to_numpy())
        attributes.append({"male": nodes.loc[team].loc[ties.index, "male"].to_numpy()})
    return matrices, attributes


def test_edges_alone_have_the_power_of_a_binomial_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # seeds follow the path as it is written
    (tmp_path / "ties.csv").write_text("network,from,to\nA,a,b\nA,b,c\nB,a,b\nB,c,a\n")
    design = {"data": "ties.csv", "no_isolates": True, "directed": True}
    design |= {"terms": "edges", "test": "edges", "effect": -0.5}
    solve = {"factor": "teams", "between": [4, 80], "measure": "reject", "target": 0.8}
    results = methodsim.run("ergm_power", design=design, solve=solve, replicates=1500, cores=1)
    for row in results.perf_agg.itertuples():
        n = 6 * row.teams
        k = np.arange(1, n)
        rejects = special.logit(k / n) ** 2 * k * (n - k) / n >= stats.chi2.isf(0.05, 1)
        exact = np.average(rejects, weights=stats.binom.pmf(k, n, special.expit(-0.5)))
        assert abs(row.reject - exact) < 3.5 * np.sqrt(exact * (1 - exact) / row.n) + 1e-3
    (teams,) = results.solutions["value"]
    assert 20 <= teams <= 25  # the normal approximation gives 22
    assert results.study.findings(results)[-1].text.startswith(f"With {teams:.0f} teams")


@pytest.mark.parametrize("further", ["", " + triangle"])
def test_both_tests_agree_with_a_fresh_fit(further):
    cell, rng = cell_of(teams=50, terms=PILOT["terms"] + further), np.random.default_rng(1)
    data = power.simulate(cell, rng)
    matrices, attributes = networks_of(data, cell)
    fit = ergm.fit(matrices, cell.terms, attributes)
    row = fit.table().loc["nodematch.male", ["p", "estimate", "se"]]
    assert len(matrices) == 50 and power.wald(data, cell, rng) == pytest.approx(row.to_dict())
    null = ergm.fit(matrices, "edges + mutual" + further)
    assert power.lrt(data, cell, rng)["p"] == pytest.approx(ergm.lr_test(null, fit).p)


def test_a_lone_term_is_tested_against_equally_likely_graphs():
    cell, rng = cell_of(terms="edges", test="edges", effect=0.2), np.random.default_rng(1)
    data = power.simulate(cell, rng)
    ties = power.as_table(data, cell)["tie"]
    exact = stats.power_divergence(ties.value_counts(), lambda_="log-likelihood").pvalue
    assert power.lrt(data, cell, rng)["p"] == pytest.approx(exact)


def test_other_coefficients_keep_the_pilots_density():
    cell, rng = cell_of(effect=2, test='nodematch("male")'), np.random.default_rng(1)
    ties = [sum(y.sum() for y in power.simulate(cell, rng).values()) for _ in range(300)]
    assert np.mean(ties) == pytest.approx(len(pd.read_csv(PILOT["data"])), abs=3)
    assert population_of(cell).effect == 2


@pytest.mark.parametrize("teams", [7, 30, 100])
def test_sizes_keep_their_shares(teams):
    shares = pd.read_csv(PILOT["nodes"]).groupby("team").size().value_counts(normalize=True)
    found = pd.Series(population_of(cell_of(teams=teams)).model.sizes).value_counts()
    assert found.sum() == teams and ((found - teams * shares).abs() < 1).all()


def test_an_infinite_estimate_fails_and_is_no_acceptance():
    cell, rng = cell_of(effect=40, teams=5, parameters={"edges": 0, "mutual": 0}), None
    data = power.simulate(cell, np.random.default_rng(1))
    with pytest.raises(FitError, match=r"no finite estimate of nodematch\.male"):
        power.wald(data, cell, rng)
    assert power.lrt(data, cell, rng)["p"] < 0.001


def test_an_infinite_offset_holds_in_a_run_to_a_precision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # seeds follow the path as it is written
    (tmp_path / "ties.csv").write_text("network,from,to\nA,a,b\nA,b,c\nB,a,b\nB,c,a\n")
    design = {"data": "ties.csv", "no_isolates": True, "directed": True, "teams": 30}
    design |= {"terms": "edges + offset(mutual)", "offsets": {"mutual": -np.inf}}
    design |= {"test": "edges", "effect": "pilot"}
    auto = {"replicates": "auto", "target_mcse": {"reject": 0.04}}
    results = methodsim.run("ergm_power", design=design, cores=1, **auto)
    (row,) = results.estimates_agg.itertuples()
    # Two of three dyads have a tie, so its three states are equally likely.
    assert row.truth == pytest.approx(0, abs=1e-6) and abs(row.bias) < 4 * row.bias_se
    assert row.model_se == pytest.approx((90 * 2 / 9) ** -0.5, rel=0.05)
    assert results.perf_agg["reject_se"][0] <= 0.04


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": "nodematch.mal"}, r"Did you mean 'nodematch\.male'"),
        ({"parameters": {"nodematch.male": 1}}, "give it as `effect`"),
        ({"nodes": None}, "leaves out isolates"),
        ({"teams": 10**6}, "less than or equal to 10000"),
        ({"terms": 'edges + nodematch("male") + idegree(5)'}, "idegree5 cannot be estimated"),
    ],
)
def test_mistakes_are_named_before_any_job(changes, message):
    with pytest.raises(InputError, match=message):
        power.check(cell_of(**changes))
