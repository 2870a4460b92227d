"""Networks seen in waves, in Python and from files."""

import numpy as np
import pandas as pd
import pytest

from methodsim import ergm
from methodsim.core.errors import InputError
from methodsim.core.settings import validate
from methodsim.ergm import analysis
from methodsim.ergm.loading import Options, load
from methodsim.reporting.parts import Table

NAMES = list("abcd")


@pytest.fixture
def panels(random_networks):
    drawn = [pd.DataFrame(y, NAMES, NAMES) for y in random_networks(2, [4] * 18)[0]]
    return {f"t{k}": drawn[3 * k : 3 * k + 3] for k in range(6)}


def test_stability_and_delayed_reciprocity_are_log_odds(panels):
    before, after = (np.array([p[part] for p in panels.values()]) for part in np.s_[:-1, 1:])
    ties = np.broadcast_to(~np.eye(4, dtype=bool), before.shape)

    def log_odds(cells):
        share = after[cells & ties].mean()
        return np.log(share / (1 - share))

    absent, present = log_odds(before == 0), log_odds(before == 1)
    found = ergm.fit(ergm.waves(panels), "edges + memory").params
    expected = {"edges": (present + absent) / 2, "memory.stability": (present - absent) / 2}
    assert found.to_dict() == pytest.approx(expected)
    found = ergm.fit(ergm.waves(panels), "edges + delrecip").params["delrecip"]
    assert found == pytest.approx(log_odds(before.mT == 1) - log_odds(before.mT == 0))


def test_waves_are_matched_by_name_and_gaps_are_not_bridged(panels):
    first, second, third = panels["t0"]
    terms, some = "edges + memory('autoregression') + nodeocov('x')", ["d", "a", "b"]
    by_wave = [{"x": [9] * 4}, {"x": [1, 2, 3]}, None, {"x": [9] * 4}]
    with pytest.warns(match="Nodes joined or left"):
        sample = ergm.waves([first, second.loc[some, some], None, third], by_wave)
    now = second.loc[some, some]
    expected = [now.sum(axis=None), (now * first).sum().sum(), now.sum(axis=1) @ [1, 2, 3]]
    assert ergm.statistics(sample, terms).to_numpy().tolist() == [expected]


def test_unnamed_attributes_need_one_order_of_the_nodes(panels):
    first, second, _ = panels["t0"]
    turned, x = second.iloc[::-1, ::-1], pd.DataFrame({"x": [1, 2, 4, 8]}, NAMES)
    with pytest.raises(InputError, match="in one order"):
        ergm.waves([first, turned], {"x": [1, 2, 4, 8]})
    found = ergm.statistics(ergm.waves([first, turned], x), "nodeocov('x')")
    assert found.iat[0, 0] == second.sum(axis=1) @ x["x"]


def test_the_bootstrap_draws_whole_panels(panels):
    two = {name: panels[name] for name in ("t0", "t1")}
    estimates = ergm.bootstrap(ergm.fit(ergm.waves(two), "edges"), 60, seed=1).estimates
    assert estimates["edges"].round(6).nunique() == 3
    with pytest.raises(InputError, match="two or more"):
        ergm.bootstrap(ergm.fit(ergm.waves(panels["t0"]), "edges"))


@pytest.fixture
def files(panels, tmp_path):
    def write(times=("T9", "T10", "T11"), change=None, **options):
        rows = [
            (team, time, a, b)
            for team, panel in panels.items()
            for time, y in zip(times, panel, strict=True)
            for a, b in y.stack().loc[lambda ties: ties == 1].index
        ]
        pairs = [
            (t, a, b, i * j)
            for t in panels
            for j, b in enumerate(NAMES)
            for i, a in enumerate(NAMES[:j])
        ]
        tables = {
            "data": pd.DataFrame(rows[::-1], columns=["network", "time", "from", "to"]),
            "nodes": pd.DataFrame(
                [(t, x) for t in panels for x in NAMES], columns=["network", "node"]
            ),
            "covariates": pd.DataFrame(pairs, columns=["network", "from", "to", "w"]),
        }
        for name, table in (tables | (change(tables) if change else {})).items():
            table.to_csv(options.setdefault(name, tmp_path / f"{name}.csv"), index=False)
        return validate(Options, {"wave": "time", "models": "edges + edgecov(w)"} | options, "x")

    return write


def test_the_analysis_fits_what_python_does(panels, files):
    terms = "edges + memory + delrecip + edgecov(w) + offset(ttriple)"
    options = files(models={"m": {"terms": terms, "offsets": {"ttriple": 0.1}}})
    tables = {part.name: part.frame for part in analysis.run(options, 1) if isinstance(part, Table)}
    w = np.outer(range(4), range(4))
    expected = ergm.fit(ergm.waves(panels, covariates={"w": w}), terms, offsets=0.1)
    np.testing.assert_allclose(tables["coefficients"], expected.table())
    np.testing.assert_allclose(tables["gof_structure"], ergm.gof(expected).structure, atol=1e-9)


def test_a_node_table_by_wave_says_what_was_seen(files):
    def change(tables):
        ties = tables["data"].query("network != 't1' or time == 'T9'")
        nodes = tables["nodes"].merge(pd.Series(["T9", "T10", "T11"], name="time"), "cross")
        return {"data": ties, "nodes": nodes.query("network != 't1' or time != 'T11'")}

    sample = load(files(change=change))[0].sample(["t1"])
    assert ergm.statistics(sample, "edges")["edges"].to_dict() == {("t1", "T10"): 0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": ("pre", "mid", "post")}, "List them in order under `waves`"),
        ({"waves": ["T9", "T10"]}, "'T11' is not among `waves`"),
        (
            {"change": lambda t: {"data": t["data"].query("network != 't1' or time != 'T11'")}},
            "or not seen",
        ),
        ({"change": lambda t: {"covariates": t["covariates"][1:]}}, "`unlisted_pairs`"),
        ({"change": lambda t: {"covariates": t["covariates"].replace("d", "e")}}, "no node 'e'"),
    ],
)
def test_files_that_leave_something_open(options, message, files):
    with pytest.raises(InputError, match=message):
        load(files(**options))
