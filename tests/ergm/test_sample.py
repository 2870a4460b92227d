"""The forms that networks and attributes may take, and what is refused."""

import igraph
import numpy as np
import pandas as pd
import pytest

from methodsim import ergm
from methodsim.core.errors import InputError

Y = np.array([[0, 1, 1], [0, 0, 1], [1, 0, 0]])
NAMED = pd.DataFrame(Y, list("pqr"), list("pqr"))
TERMS = "edges + diff('x') + nodeicov('x')"


def graph(matrix, mode="directed", **attributes):
    made = igraph.Graph.Adjacency(matrix.tolist(), mode)
    for name, values in attributes.items():
        made.vs[name] = values
    return made


@pytest.mark.parametrize(
    ("networks", "attributes"),
    [
        (Y, {"x": [1, 2, 7]}),
        (Y.tolist(), [{"x": [1, 2, 7]}]),
        (list(Y), {"x": [1, 2, 7]}),
        (Y[None].astype(bool), [pd.DataFrame({"x": [1, 2, 7]}, index=[7, 8, 9])]),
        (NAMED, pd.DataFrame({"x": [1, 2, 7]})),
        (NAMED[list("rpq")], pd.DataFrame({"x": [7, 2, 1]}, index=list("rqp"))),
        ({"t": NAMED}, {"other": {"x": [0]}, "t": {"x": pd.Series({"q": 2, "r": 7, "p": 1})}}),
        (graph(Y, x=[1, 2, 7]), None),
        ((g for g in [graph(Y, name=list("pqr"))]), [pd.DataFrame({"x": [2, 1, 7]}, list("qpr"))]),
    ],
)
def test_every_form_gives_the_same(networks, attributes):
    assert ergm.statistics(networks, TERMS, attributes).to_numpy().tolist() == [[4, -6, 17]]


def test_graphs_say_whether_they_are_directed():
    both = Y | Y.T
    assert ergm.statistics(graph(both, "undirected"), "edges").iat[0, 0] == 3
    with pytest.warns(match="pass directed=False"):
        assert ergm.statistics(both, "edges").iat[0, 0] == 6
    with pytest.raises(InputError, match="contradicts"):
        ergm.statistics(graph(both, "undirected"), "edges", directed=True)
    with pytest.raises(InputError, match="some of the networks are directed"):
        ergm.statistics([graph(both, "undirected"), graph(Y)], "edges")
    with pytest.raises(InputError, match="from 'p' to 'q' is not returned"):
        ergm.statistics(NAMED, "edges", directed=False)


@pytest.mark.parametrize(
    ("networks", "attributes", "message"),
    [
        ([], None, "no networks"),
        ([Y, np.zeros((0, 0))], None, "network 1 has no nodes"),
        ([Y, Y[:2]], None, "network 1 is not a square"),
        ("ties.csv", None, "must be a square matrix"),
        ({"t": NAMED + np.diag([0, 1, 0])}, None, "network 't': node 'q' has a self-tie"),
        ({"t": NAMED * 2}, None, "network 't': the tie from 'p' to 'q' is 2"),
        (igraph.Graph([(0, 1), (0, 1)], directed=True), None, "neither valued nor repeated"),
        (np.where(Y, np.nan, 0), None, "is missing"),
        (Y, None, r"diff\('x'\) needs the attribute 'x', which network 0 lacks"),
        (Y, {"X": [1, 2, 3]}, r"diff\('x'\) needs .* Did you mean 'X'"),
        ({"t": NAMED}, [{"x": [1, None, 3]}], r"diff\('x'\).* missing for node 'q' of network 't'"),
        ([Y, Y], [{"x": [1, 2, 3]}, {"x": [np.nan, 2, 3]}], "node 0 of network 1"),
        (Y, {"x": ["a", np.nan, "b"]}, "missing for node 1"),
        (Y, {"x": [1, "two", 3]}, "as a number, but it is 'two' for node 1"),
        (Y, {"x": [1, np.inf, 3]}, "as a number, but it is 'inf'"),
        (Y, {"x": [1, 2]}, "has 3 nodes, but its attribute 'x' has 2"),
        ([Y, Y], {"x": [1, 2, 3]}, "for each of the 2 networks"),
        ({"t": Y}, {"u": {"x": [1, 2, 3]}}, "no table for network 't'"),
        (NAMED, pd.DataFrame({"x": [1, 2, 3]}, list("pqs")), "only in the network: r"),
    ],
)
def test_bad_input(networks, attributes, message):
    with pytest.raises(InputError, match=message):
        ergm.fit(networks, TERMS, attributes)


def test_a_factor_needs_two_levels():
    with pytest.raises(InputError, match="every node has 'a'"):
        ergm.fit(Y, "edges + nodefactor('x')", {"x": list("aaa")})


def test_a_fit_keeps_its_own_copy(random_networks):
    networks, attributes = random_networks(0, [4] * 6)
    fit = ergm.fit(networks, "edges", attributes)
    before = ergm.gof(fit, "nodematch('sex')").table
    networks[0][:], attributes[0]["sex"][:] = 0, 5
    pd.testing.assert_frame_equal(ergm.gof(fit, "nodematch('sex')").table, before)
