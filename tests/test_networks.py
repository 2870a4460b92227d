import subprocess
import sys

import igraph
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import sparse

from methodsim.core.errors import InputError
from methodsim.reading import read_sheet
from methodsim.reading.networks import Attribute, NetworkOptions, read_edge_list, read_matrix
from methodsim.stats.networks import as_network

TIES = np.array([[0, 2, 0], [0, 0, 1.5], [3, 0, 0]])
NAMES = ["a", "b", "c"]
FRAME = pd.DataFrame(TIES, NAMES, NAMES)


@pytest.mark.parametrize("data", [TIES, TIES.tolist(), sparse.csr_array(TIES), pd.DataFrame(TIES)])
def test_unnamed_input_is_numbered(data):
    network = as_network(data)
    assert (network.matrix == TIES).all()
    assert list(network.nodes) == [0, 1, 2]
    assert not network.named


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME[["c", "a", "b"]], pd.DataFrame(TIES, NAMES), pd.DataFrame(TIES, None, NAMES)],
)
def test_a_frame_is_aligned_by_its_labels(frame):
    network = as_network(frame)
    assert (network.matrix == TIES).all()
    assert network.nodes == NAMES


def test_numbers_in_the_index_match_text_in_the_header():
    frame = pd.DataFrame(TIES, [7, 8, 9], ["7", "8", "9"])[["9", "8", "7"]]
    assert (as_network(frame).matrix == TIES).all()


def test_a_graph_keeps_weights_names_and_attributes():
    graph = igraph.Graph.Weighted_Adjacency(TIES)
    graph.vs["name"], graph.vs["age"] = NAMES, [30, 40, 50]
    network = as_network(graph)
    assert (network.matrix == TIES).all()
    assert (network.nodes, network.directed) == (NAMES, True)
    assert {key: list(v) for key, v in network.attributes.items()} == {"age": [30, 40, 50]}


def test_an_undirected_graph_is_symmetric_and_parallel_edges_add_up():
    network = as_network(igraph.Graph(3, [(0, 1), (1, 0), (2, 2)]))
    assert network.matrix.tolist() == [[0, 2, 0], [2, 0, 0], [0, 0, 1]]
    assert not as_network(igraph.Graph(2)).matrix.any()


def test_a_missing_diagonal_is_zero_and_the_input_is_left_alone():
    given = TIES + np.diag([np.nan] * 3)
    assert (as_network(given).matrix == TIES).all()
    assert np.isnan(given[0, 0])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((2, 3)), r"not a square matrix: its shape is \(2, 3\)"),
        ("ties", "must be a square matrix"),
        (FRAME.iloc[:2], r"2 rows and 3 columns \(only in columns: c\)"),
        (FRAME.rename(columns={"c": "d"}), "only in rows: c; only in columns: d"),
        (FRAME.rename(index={"c": "a"}), "more than one row named a"),
        (FRAME.assign(b="x"), "more than numbers, in columns b"),
        (FRAME.replace(2, np.nan), "from 'a' to 'b' is missing"),
        (FRAME.replace(3, np.inf), "from 'c' to 'a' is infinite"),
        (np.ma.masked_equal(TIES, 2), "from 0 to 1 is missing"),
        (igraph.Graph(10_001), "the limit is 10,000"),
        (igraph.Graph(2, [(0, 1)], edge_attrs={"weight": ["x"]}), "weights that are not numbers"),
    ],
)
def test_bad_input_is_named(data, message):
    with pytest.raises(InputError, match=f"^advice.*{message}"):
        as_network(data, "advice")


def test_igraph_is_not_imported_for_an_array():
    code = "from methodsim.stats.networks import *; as_network([[0]])"
    code += "; assert 'igraph' not in sys.modules"
    subprocess.run([sys.executable, "-c", f"import sys; {code}"], check=True)


EDGES = "team,from,to\nA,1,2\nA,2,1\nB,2,3\n"
AGE = Attribute("age", "the term nodecov('age')")
NODES = "team,node,age\nC,1,20\nA,1,30\nB,3,50\nA,2,31\nA,99,32\nB,2,51\n"


@pytest.fixture
def read(tmp_path):
    def read(edges, nodes=None, group="team", kind="network", attributes=(), **options):
        (tmp_path / "edges.csv").write_text(edges)
        if nodes:
            options["nodes"] = tmp_path / "nodes.csv"
            options["nodes"].write_text(nodes)
        options = NetworkOptions(**options)
        sheet = read_sheet(tmp_path / "edges.csv", options)
        return read_edge_list(sheet, options, group, kind, attributes)

    return read


def test_isolates_and_networks_without_ties_survive(read):
    networks, notes = read(EDGES, NODES, attributes=[AGE], missing=[99])
    assert {name: network.nodes for name, network in networks.items()} == {
        "C": ["1"],
        "A": ["1", "2", "99"],
        "B": ["3", "2"],
    }
    assert list(networks) == ["C", "A", "B"]
    assert networks["A"].matrix.tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert networks["B"].matrix.tolist() == [[0, 0], [1, 0]]
    assert networks["B"].attributes["age"].tolist() == [50, 51]
    assert notes == []


def test_relations_share_their_nodes_and_keep_weights(read):
    edges = "Source,Target,kind,Weight,wave\na,b,x,2.5,1\nc,b,y,1,1\nc,c,y,4,1\n"
    relations, notes = read(edges, group="kind", kind="relation", directed=False)
    assert [network.nodes for network in relations.values()] == [NAMES, NAMES]
    assert relations["x"].matrix.tolist() == [[0, 2.5, 0], [2.5, 0, 0], [0, 0, 0]]
    assert relations["y"].matrix.tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 4]]
    assert "not used: wave" in notes[0]
    assert "no node table" in notes[1]


@pytest.mark.parametrize("kind", ["network", "relation"])
def test_without_a_group_the_file_is_one_network(read, kind):
    networks, _ = read("i,j\na,b\n", "id\nc\nb\na\n", None, kind, sender="i", receiver="j")
    assert networks["edges"].matrix.tolist() == [[0, 0, 0], [0, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("edges", "nodes", "options", "message"),
    [
        (EDGES + "B,3,3\n", NODES, {}, "line 5: in network 'B'.* '3' to '3' is a self-tie"),
        (EDGES + "A,1,2\n", NODES, {}, "line 5: in network 'A'.* '1' to '2' is repeated"),
        (EDGES, NODES, {"directed": False}, "line 3: .* listed once"),
        (EDGES + "B,2,1\n", NODES, {}, "line 5: node '1' of network 'B' is not in the node table"),
        (EDGES + "D,2,1\n", NODES, {}, "network 'D' is not in the node table. Nor is that network"),
        (EDGES + "B,2,-9\n", None, {"missing": -9}, "line 5: the receiver is missing"),
        (EDGES + "B,2,\n", NODES, {}, "line 5: the receiver is missing"),
        (EDGES, NODES + "B,2,1\n", {}, "line 8: node '2' of network 'B' is listed twice"),
        (EDGES, NODES + "B,4,\n", {"attributes": [AGE]}, "node '4' of network 'B' has no 'age'"),
        (
            EDGES,
            NODES,
            {"attributes": [Attribute("aeg", "it")]},
            "'aeg'. Did you mean 'age'. It needs",
        ),
        (EDGES, None, {"attributes": [AGE]}, r"nodecov\('age'\) needs a node table"),
        (
            EDGES,
            NODES + "B,4,51.0\n",
            {"attributes": [AGE._replace(is_category=True)]},
            "line 8, .* one category or two",
        ),
        ("team,from,to\nA,ann,bo\nA,bo,ann.\n", None, {}, "line 3: .* only in punctuation"),
        ("team,from,to,value\nA,a,b,\nA,b,a,1\n", None, {}, "line 2: .* has no value"),
        (
            "team,from,to\nA,ann,bo\nA,bo,Ann\n",
            None,
            {},
            "line 3: .*'Ann' and 'ann' differ only in case",
        ),
        ("team,i,j\nA,a,b\n", None, {}, "Set `sender` to one of team, i, j"),
    ],
)
def test_a_bad_edge_list_is_named(read, edges, nodes, options, message):
    with pytest.raises(InputError, match=message):
        read(edges, nodes, **options)


def chain(n, name="p{}", label="x"):
    """Ties from each of n nodes to the next; every other one points back."""
    pairs = [(i, i + 1)[:: (-1) ** i] for i in range(n - 1)]
    return "".join(f"{label},{name.format(a)},{name.format(b)}\n" for a, b in pairs)


@pytest.mark.parametrize("slip", ["advice.", "advise", "adivce", "Advice", "advices"])
def test_a_slip_in_a_relation_is_named(read, slip):
    edges = f"team,from,to\n{slip},p1,p0\n" + chain(12, label="advice")
    with pytest.raises(InputError, match=f"line 2.*'{slip}'"):
        read(edges, kind="relation")


@pytest.mark.parametrize(("common", "rare"), [("wave1", "wave2"), ("like", "dislike")])
def test_a_rare_relation_is_no_slip(read, common, rare):
    edges = f"team,from,to\n{rare},p1,p0\n" + chain(12, label=common)
    assert list(read(edges, kind="relation", directed=True)[0]) == [rare, common]


@pytest.mark.parametrize(("teams", "asked"), [(13, False), (14, True)])
def test_direction_is_asked_for_once_chance_cannot_explain_it(read, teams, asked):
    # Of the 15 ways to place two ties among three nodes, 12 return none: .8^13 > .05 > .8^14.
    edges = "team,from,to\n" + "".join(chain(3, label=f"t{i}") for i in range(teams))
    if asked:
        with pytest.raises(InputError, match=r"none of its 28 ties is returned.*`directed: false`"):
            read(edges)
    else:
        assert "taken as directed" in read(edges)[1][-1]
    assert read(edges, directed=True)[0]["t0"].matrix.sum() == 2
    assert read(edges, directed=False)[0]["t0"].matrix.sum() == 4
    assert read(edges + "t0,p1,p0\n")[0]["t0"].directed


def test_a_sparse_list_is_suspect_if_every_tie_starts_at_its_earlier_node(read):
    assert read("team,from,to\n" + chain(40))[0]["x"].directed
    with pytest.raises(InputError, match="Set `directed"):
        read("team,from,to\n" + "".join(f"x,p{i},p{i + 1}\n" for i in range(39)))


def test_undirected_ties_may_all_be_listed_both_ways(read):
    edges = "team,from,to\n" + "".join(f"x,{i},{i + 1}\nx,{i + 1},{i}\n" for i in range(5))
    with pytest.raises(InputError, match="every tie is returned"):
        read(edges)
    path = np.eye(6, k=1) + np.eye(6, k=-1)
    assert (read(edges, directed=False)[0]["x"].matrix == path).all()
    assert (read(edges, kind="relation")[0]["x"].matrix == path).all()


def test_long_identifiers_match_across_formats(tmp_path):
    ids = [20240000001, 20240000002, 20240000003]
    pyreadstat.write_sav(pd.DataFrame({"id": ids}, dtype=float), tmp_path / "nodes.sav")
    (tmp_path / "e.csv").write_text(f"from,to\n{ids[1]},{ids[2]}\n")
    options = NetworkOptions(nodes=tmp_path / "nodes.sav")
    networks, _ = read_edge_list(read_sheet(tmp_path / "e.csv"), options, None, "network")
    assert networks["e"].nodes == list(map(str, ids)) and networks["e"].matrix[1, 2] == 1


@pytest.mark.parametrize(("ties", "message"), [(6000, "12,000 nodes"), (3000, "288,000,000 cells")])
def test_too_much_is_refused_before_any_matrix_is_made(read, ties, message):
    rows = "".join(f"g{i % 8},a{i},b{i}\n" for i in range(ties))
    with pytest.raises(InputError, match=message):
        read("team,from,to\n" + rows, kind="relation")


def test_a_matrix_file_is_aligned_by_its_labels(tmp_path):
    (tmp_path / "m.csv").write_text(";c;a;b\na;0;;2\nb;1,5;0;\nc;;3;0\n")
    network = as_network(read_matrix(read_sheet(tmp_path / "m.csv")))
    assert (network.matrix == TIES).all()
    assert network.nodes == NAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,0,1,0\nb,1,0,0\n", "not square: .*only in columns: c"),
        (",a,b\na,0,1\nc,1,0\n", "only in rows: c; only in columns: b"),
        ("a,b,c\n0,1,0\n1,0,0\n0,0,0\n", "the first column must name each row once"),
        (",a,b\na,0,\nb,1,0\n", "from 'a' to 'b' is missing"),
        ("a\nb\n", "one column"),
    ],
)
def test_a_bad_matrix_file_is_named(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=f"m.csv.*{message}"):
        as_network(read_matrix(read_sheet(tmp_path / "m.csv")), "m.csv")
