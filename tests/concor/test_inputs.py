"""Arrays, frames and graphs in; graphs out."""

import pickle
import subprocess
import sys

import igraph
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from methodsim import concor
from methodsim.core.errors import InputError
from methodsim.stats.partitions import adjusted_rand_index


def graph_of(frame):
    graph = igraph.Graph.Weighted_Adjacency(frame.to_numpy())
    graph.vs["name"] = list(frame.index)
    return graph


def test_every_form_of_input_agrees_and_keeps_weights(network):
    frame = network(1, valued=True)
    ties, expected = frame.to_numpy(), concor.fit(frame, 2)
    assert not expected.blocks.equals(concor.fit(frame > 0, 2).blocks)
    forms = [ties, ties.tolist(), sparse.csr_array(ties), graph_of(frame)]
    for form in [*forms, *([form] for form in forms), ties[None], {"advice": frame}]:
        result = concor.fit(form, 2)
        assert result.blocks.tolist() == expected.blocks.tolist()
        assert np.array_equal(result.block_density, expected.block_density, equal_nan=True)


def test_nodes_without_names_are_numbered_throughout(network):
    result = concor.fit(network(1).to_numpy(), 2)
    assert result.blocks.index.tolist() == result.to_igraph()[0].vs["name"] == list(range(14))
    assert result.permuted[0].index.equals(result.blocks.sort_values(kind="stable").index)


def test_relations_are_aligned_by_name(network):
    a, b = network(1), network(2)
    blocks = concor.fit([a, b], 2).blocks
    moved = b.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    numbered = [pd.DataFrame(a.to_numpy()), pd.DataFrame(b.to_numpy()).iloc[::-1, ::-1]]
    for pair in ([a, moved], [a, graph_of(b.iloc[::-1, ::-1])], [a.to_numpy(), b], numbered):
        result = concor.fit(pair, 2)
        assert (
            adjusted_rand_index(
                result.blocks.sort_index() if pair is numbered else result.blocks, blocks
            )
            == 1
        )


def test_what_cannot_be_aligned_is_refused(network):
    a = network(1)
    other = a.rename(index={"n3": "x"}, columns={"n3": "x"})
    for relations, message in [
        ({"a": a, "b": other}, r"a and b are on different nodes \(only in a: n3; only in b: x\)"),
        ([a, np.zeros((3, 3))], "different nodes .14 and 3 of them"),
        ([a, a.iloc[::-1, ::-1], a.to_numpy()], "relation 3 has no node names"),
        ([], "no relations"),
        (np.zeros((0, 0)), "no nodes"),
        ({1: a, "1": a}, "same name"),
        (sparse.csr_array((5001, 5001)), "the limit is 5,000"),
    ]:
        with pytest.raises(InputError, match=message):
            concor.fit(relations)


def test_blocks_go_back_on_a_graph_by_name(network):
    frame = network(1, valued=True)
    result = concor.fit(frame, 2)
    graph = graph_of(frame.iloc[np.roll(np.arange(14), 3)].pipe(lambda f: f[f.index]))
    weights = graph.es["weight"]
    assert result.annotate(graph, "position") is graph
    assert dict(zip(graph.vs["name"], graph.vs["position"], strict=True)) == result.blocks.to_dict()
    assert graph.es["weight"] == weights
    unnamed = concor.fit(frame.to_numpy(), 2)
    assert unnamed.annotate(graph_of(frame)).vs["block"] == result.blocks.tolist()
    for wrong, message in [
        (igraph.Graph(3), "3 vertices, not 14"),
        (graph_of(network(1, 15)), "only in the graph: n14"),
        (frame, "needs an igraph graph"),
    ]:
        with pytest.raises(InputError, match=message):
            result.annotate(wrong)


def test_graphs_made_from_a_result_keep_their_weights(network):
    result = concor.fit({"a": network(1, valued=True), "b": network(2)}, 2)
    graphs = result.to_igraph()
    assert graphs["a"].vs["block"] == result.blocks.tolist()
    assert concor.fit(graphs, 2).summary() == result.summary()


def test_a_result_stands_apart_from_its_input_and_can_be_pickled(network):
    ties = network(1).to_numpy(copy=True) + np.eye(14)
    result, expected = concor.fit({"advice": ties}, 2), concor.fit({"advice": ties}, 2).summary()
    assert ties.trace() == 14
    ties[:] = 0
    assert result.summary() == pickle.loads(pickle.dumps(result)).summary() == expected
    assert repr(result) == "<concor.Fit of advice: 14 nodes in 4 block(s)>"
    assert result.block_density["advice"] is result.block_density[0]
    with pytest.raises(KeyError, match="Did you mean 'advice'"):
        result.block_density["advise"]


def test_importing_is_light():
    heavy = {"matplotlib", "igraph", "scipy.stats", "sklearn", "statsmodels", "numba"}
    code = f"import sys, methodsim.concor.study; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
