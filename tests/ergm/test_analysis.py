"""The analysis of an edge list with its node table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from methodsim import ergm
from methodsim.core.errors import InputError
from methodsim.core.settings import validate
from methodsim.ergm.analysis import Options, analysis
from methodsim.reporting.parts import Table

TIES = "network,from,to\nx,a,b\nx,b,a\nx,a,c\nz,a,b\n"
NODES = "network,node,age\nx,a,3\nx,b,4\nx,c,9\nx,d,1\ny,a,2\ny,b,5\nz,a,4\nz,b,8\nz,c,1\n"


@pytest.fixture
def run(tmp_path):
    def run(ties=TIES, table=NODES, **options):
        (tmp_path / "ties.csv").write_text(ties)
        (tmp_path / "nodes.csv").write_text(table)
        files = {"data": tmp_path / "ties.csv", "nodes": tmp_path / "nodes.csv"}
        options = validate(Options, files | {"models": "edges + diff('age')"} | options, "analysis")
        return {p.name: p.frame for p in analysis.run(options, 1) if isinstance(p, Table)}

    return run


def test_the_example_end_to_end(project):
    ties, nodes = (ROOT / f"data/raw/ergm_simulated_{name}.csv" for name in ("ties", "nodes"))
    full = "mutual + edges + triangle + nodematch('male') + diff('Empathy') + nodematch('nonwhite')"
    models = {"null": "edges", "without 3": {"terms": full, "exclude_sizes": 3}}
    options = {"data": str(ties), "nodes": str(nodes), "network": "team", "models": models}
    project.configure({"analyses": {"teams": {"kind": "ergm", **options}}}).run()

    ties, networks, attributes = pd.read_csv(ties), [], []
    for team, members in pd.read_csv(nodes).groupby("team"):
        own = ties[ties["team"] == team]
        matrix = pd.DataFrame(0, members["node"], members["node"])
        for sender, receiver in zip(own["from"], own["to"], strict=True):
            matrix.loc[sender, receiver] = 1
        networks += [matrix] * (len(members) > 3)
        attributes += [members.set_index("node")] * (len(members) > 3)
    expected = ergm.fit(networks, full, attributes).table()
    found = project.table("teams", "coefficients").query("model == 'without 3'")
    np.testing.assert_allclose(found[expected.columns], expected, rtol=1e-9)
    assert project.table("teams", "models")["networks"].tolist() == [42, 35]
    assert project.table("teams", "networks")["without_ties"].sum() > 0
    assert len(project.table("teams", "gof")) == 42 + 35 * 6
    assert len(project.files("results/teams/*.png")) == 5
    assert len(project.table("teams", "gof_structure")) == 2 * (5 + 5 + 16)


def test_isolates_and_empty_networks_count_and_subsets_apply(run):
    models = [
        "edges",
        {"name": "large", "terms": "edges", "sizes": [3, 4]},
        {"name": "not x", "terms": "edges", "exclude_networks": "x"},
        {"name": "x", "terms": "edges", "networks": ["x"]},
    ]
    with pytest.warns() as caught:
        tables = run(models=models, bootstrap=50, level=0.8)
    assert any("Model 'x': No bootstrap" in str(found.message) for found in caught)
    table = tables["coefficients"]
    np.testing.assert_allclose(table["estimate"], np.log([4 / 16, 4 / 14, 1 / 7, 3 / 9]))
    np.testing.assert_allclose(table["upper"], table["estimate"] + 1.2815516 * table["se"])
    assert list(tables["bootstrap"].index.unique("model")) == ["edges", "large", "not x"]


def test_undirected_ties_and_no_node_table(run):
    options = {"nodes": None, "directed": False, "models": "edges"}
    with pytest.raises(InputError, match="`nodes`, or set `no_isolates: true`"):
        run(TIES.replace("x,b,a\n", ""), **options)
    tables = run(TIES.replace("x,b,a\n", ""), no_isolates=True, **options)
    assert tables["coefficients"]["estimate"].item() == pytest.approx(np.log(3))


def test_a_list_with_each_tie_once_is_not_taken_as_directed(run):
    ties, nodes = (
        Path(__file__).with_name(f"undirected_{name}.csv").read_text() for name in ("ties", "nodes")
    )
    with pytest.raises(InputError, match="Set `directed: false`"):
        run(ties, nodes, models="edges")
    tables = run(ties, nodes, models=["edges", "edges + triangle"], directed=False)
    estimates = tables["coefficients"]["estimate"]
    assert estimates["edges", "edges"] == pytest.approx(-1.112, abs=5e-4)
    assert estimates["edges + triangle", "triangle"] == pytest.approx(-0.01, abs=5e-3)


def test_a_model_without_an_mle_stands_beside_the_others(run):
    with pytest.warns() as caught:
        tables = run(models={"null": "edges", "cycles": "edges + ctriple"})
    assert "Model 'cycles': The MLE does not exist" in str(caught[0].message)
    assert tables["coefficients"].at[("cycles", "ctriple"), "estimate"] == -np.inf
    assert list(tables["gof"].index.unique("model")) == ["null"] and len(tables["lr_tests"]) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ties": TIES + "z,c,c\n"}, "network 'z', the tie from 'c' to 'c' is a self-tie"),
        ({"ties": TIES + "x,a,c\n"}, "network 'x', the tie from 'a' to 'c' is repeated"),
        ({"ties": TIES + "y,a,c\n"}, "node 'c' of network 'y' is not in the node table"),
        (
            {"ties": "network,from,to,weight\nx,a,b,3\n"},
            "network 'x': the tie from 'a' to 'b' is 3",
        ),
        ({"table": NODES + "y,c,\n"}, r"node 'c' of network 'y' has no 'age'.* diff\('age'\)"),
        ({"models": "edges + nodematch('sex')"}, r"no column 'sex'.* nodematch\('sex'\) needs it"),
        ({"models": {"m": "edges + mutal"}}, "model 'm': unknown term 'mutal'"),
        ({"models": {"terms": "edges", "exclude_sizes": 5}}, "the sizes are 2, 3, 4"),
        ({"models": {"terms": "edges", "networks": "X"}}, "no network 'X'. Did you mean 'x'"),
        ({"models": {"terms": "edges", "sizes": 2, "networks": "x"}}, "there are no networks"),
        ({"models": {"m": {"terms": "edges", "size": 2}}}, "unknown key 'size'"),
        ({"models": ["edges", "edges"]}, "two models are named 'edges'"),
    ],
)
def test_faults_are_named(run, change, message):
    with pytest.raises(InputError, match=message):
        run(**change)
