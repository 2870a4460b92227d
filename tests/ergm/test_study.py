"""The study against its closed form and the reference's table, and users' own scenarios."""

import re

import numpy as np
import pytest
from support import REFERENCE, estimates, needs_reference, scores

from methodsim import ergm
from methodsim.core.errors import InputError
from methodsim.core.settings import validate
from methodsim.ergm.study import Cell, as_table, bootstrap, mle, simulate

OWN = {
    "name": "triads",
    "terms": "edges + ttriple + nodefactor('role') + absdiff('age')",
    "parameters": {
        "edges": -0.5,
        "ttriple": {"normal": [0, 0.1]},
        "nodefactor.role.b": 0,
        "absdiff.age": {"uniform": [-0.2, 0.2]},
    },
    "sizes": {4: 12, 3: {"poisson": 4}},
    "attributes": {"role": {"levels": {"b": 0.3, "a": 0.7}}, "age": {"normal": [30, 2]}},
}


def cell_of(scenario):
    return validate(Cell, {"scenario": scenario}, "design")


def test_each_replicate_has_the_closed_form():
    cell, exists = cell_of("B"), []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        data = simulate(cell, rng).data
        matrices = np.split(data["ties"], np.cumsum(data["sizes"] ** 2)[:-1])
        counts = []
        for flat, n in zip(matrices, data["sizes"], strict=True):
            y = flat.reshape(n, n).astype(int)
            counts.append(np.bincount((y + y.T)[np.triu_indices(n, 1)], minlength=3))
        Z, S, M = np.sum(counts, axis=0)
        found = mle(data, cell, rng)
        exists.append(min(Z, S, M) > 0)
        if not exists[-1]:
            assert np.isnan(found["params"]).all()
            continue
        np.testing.assert_allclose(
            found["params"], np.log([S / 2 / Z, 4 * M * Z / S**2]), atol=1e-9
        )
        np.testing.assert_allclose(found["se"] ** 2, [1 / S + 1 / Z, 1 / M + 4 / S + 1 / Z], 1e-6)
        resampled = bootstrap(data, cell, np.random.default_rng(1))
        drawn = np.random.default_rng(1).integers(len(counts), size=(100, len(counts)))
        totals = np.array(counts)[drawn].sum(axis=1)
        Z, S, M = totals[totals.all(axis=1)].T
        assert resampled["lost"] == (100 - len(Z)) / 100 and resampled["withheld"] == (len(Z) < 80)
        se = np.log([S / 2 / Z, 4 * M * Z / S**2]).std(axis=1, ddof=1)
        np.testing.assert_allclose(resampled["se"], se * np.nan if len(Z) < 80 else se, atol=1e-7)
    assert 0.6 < np.mean(exists) < 0.9


@needs_reference
@pytest.mark.parametrize(("scenario", "share"), [("A", 0.8126), ("B", 0.7748)])
def test_the_reference_table(scenario, share):
    table = scores("ergm", {"scenario": scenario}, ["mle"], n := 2000)
    assert (table["status"] == "ok").all()
    assert abs(table["mle_exists"].mean() - share) < 4 * np.hypot(
        0.003, (share * (1 - share) / n) ** 0.5
    )
    text = (REFERENCE / "ergm" / "README.md").read_text()
    for term, rows in estimates(table).dropna().groupby("parameter"):
        line = re.search(rf"^\| {scenario} \| {term} \|(.*)", text, re.MULTILINE)[1]
        expected = np.array(re.findall(r"(-?[\d.]+) \(([\d.]+)\)", line), dtype=float)
        error, found = rows["estimate"] - rows["truth"], (rows["lower"] > 0) | (rows["upper"] < 0)
        power = found.groupby(np.digitize(rows["truth"].abs(), [0.5, 1, 2])).mean()
        ours = [error.median(), error.mean(), (abs(error) <= 1.96 * rows["se"]).mean(), *power]
        assert (abs(ours - expected[:, 0]) < 4 * expected[:, 1] * np.sqrt(1 + 20_000 / n)).all()


def test_an_own_scenario_is_fitted_as_the_interface_would():
    cell = cell_of(OWN)
    assert Cell.model_validate(cell.model_dump(mode="json")) == cell
    data, truth, *_ = simulate(cell, np.random.default_rng(1))
    assert truth[[0, 2]].tolist() == [-0.5, 0] and (data["sizes"] == 4).sum() == 12
    networks, attributes = [], []
    for _, pairs in as_table(data, cell).groupby("network"):
        networks.append(pairs.pivot(index="from", columns="to", values="tie"))
        attributes.append(pairs.groupby("from")[["role", "age"]].first())
    expected = ergm.fit(networks, OWN["terms"], attributes)
    np.testing.assert_allclose(mle(data, cell, None)["params"], expected.params)


def test_the_order_of_a_scenarios_keys_changes_nothing():
    def reverse(value):
        return {k: reverse(value[k]) for k in reversed(value)} if isinstance(value, dict) else value

    a, b = (scores("ergm", {"scenario": own}, ["mle"], 3) for own in (OWN, reverse(OWN)))
    assert estimates(a).equals(estimates(b))


def test_a_replicate_without_networks_has_no_mle():
    few = {
        "name": "few",
        "terms": "edges",
        "parameters": {"edges": 0},
        "sizes": {4: {"poisson": 1}},
    }
    table = scores("ergm", {"scenario": few}, ["bootstrap"], 40)
    assert (table["status"] == "ok").all() and 0.4 < table["mle_exists"].mean() < 0.9
    assert 0 < table["intervals_withheld"].mean() < 1  # a lone network cannot be resampled


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"terms": "edges + triple"}, "Did you mean 'ttriple'"),
        ({"parameters": {"edges": 0}}, "no parameter for ttriple"),
        ({"parameters": OWN["parameters"] | {"mutual": 1}}, "no term 'mutual'"),
        ({"parameters": OWN["parameters"] | {"edges": {"uniform": [1, 0]}}}, "lower bound"),
        ({"parameters": OWN["parameters"] | {"edges": {"levels": {1: 1}}}}, "a parameter is a"),
        ({"sizes": {7: 10}}, r"2\^42"),
        ({"sizes": {6: 10}}, "absdiff.age needs an attribute with few values"),
        ({"sizes": {4: 2.5}}, "number of networks"),
        ({"sizes": {4: 10**9}}, "the limit is"),
        ({"attributes": {"age": 1}}, r"nodefactor\('role'\) needs the attribute 'role'"),
        ({"attributes": {"age": 1, "role": {"poisson": 2}}}, "to have `levels`"),
        ({"attributes": dict.fromkeys(["age", "role"], OWN["attributes"]["role"])}, "as a number"),
        ({"attributes": {"age": {"levels": {1: 0.5, 2: 0.2}}}}, "sum to 1"),
    ],
)
def test_bad_scenarios(change, message):
    with pytest.raises(InputError, match=message):
        cell_of(OWN | change)


def test_an_unknown_scenario_lists_the_known():
    with pytest.raises(InputError, match="Choose from A, B"):
        cell_of("C")


def test_the_report_says_what_was_left_out(project):
    study = {"replicates": 60, "design": {"scenario": ["A", OWN | {"sizes": {3: 9}}]}}
    study["methods"] = ["mle", {"method": "bootstrap", "options": {"n": 5}}]
    project.configure({"studies": {"ergm": study}}).run()
    perf = project.table("ergm", "perf_by_dataset").query("scenario == 'A' and method == 'mle'")
    absent = int((perf["mle_exists"] == 0).sum())
    page = (project.folder / "results/ergm/report.html").read_text()
    assert absent > 0 and f"In scenario A, {absent} of 60 replicates" in page
    agg = project.table("ergm", "estimates_agg").query("scenario == 'A'")
    assert (agg["n"] == 60 - absent).all() and agg["median_bias"].notna().all()

    rows = project.table("ergm", "estimates_by_dataset").dropna(subset="lower")
    power = project.table("ergm", "power_by_effect").set_index(["scenario", "method", "parameter"])
    rows = rows.query("scenario == 'A' and method == 'mle' and parameter == 'mutual'")
    rows = rows[rows["truth"].abs().between(1, 2)]
    found = power.sort_index().loc["A", "mle", "mutual"].set_index("effect").loc["[1, 2)"]
    assert found["n"] == len(rows)
    assert found["power"] == pytest.approx((abs(rows["estimate"]) > 1.96 * rows["se"]).mean())
    assert len(project.files("results/ergm/*.png")) == 3
