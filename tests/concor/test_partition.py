"""The partition: against the definition, under reordering, and where no split is determined."""

import tracemalloc
import warnings

import igraph
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag

from methodsim import concor
from methodsim.concor import correlations
from methodsim.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def profile_correlations(ties):
    masked = ties + np.diag([np.nan] * ties.shape[1])
    return pd.DataFrame(np.vstack([*masked, *masked.transpose(0, 2, 1)])).corr()


def by_definition(ties, splits):
    first, blocks = profile_correlations(ties), [np.arange(ties.shape[1])]
    for _ in range(splits):
        parts = []
        for members in blocks:
            matrix = first.iloc[members, members]
            while not (matrix.abs() > 0.9999999).all(axis=None):
                matrix = matrix.corr()
            negative = matrix.iloc[0].to_numpy() < 0
            parts += [side for side in (members[negative], members[~negative]) if len(side)]
        blocks = parts
    numbers = {node: number for number, members in enumerate(blocks, 1) for node in members}
    return [numbers[node] for node in sorted(numbers)]


def cliques(*sizes):
    return block_diag(*(np.ones((size, size)) for size in sizes))


def adjacency(graph):
    return np.array(graph.get_adjacency().data, dtype=float)


@pytest.mark.parametrize("seed", range(8))
def test_blocks_follow_the_definition(network, seed):
    ties = np.array([network([seed, r], 30, valued=seed % 2) for r in range(1 + seed % 3)])
    assert concor.fit(ties, 3).blocks.tolist() == by_definition(ties, 3)


@pytest.mark.parametrize("change", ["none", "offset", "one huge tie", "sole partner", "signed"])
def test_first_correlations_are_pairwise_pearson(network, change):
    ties = network(1, 12, 0.6, valued=True).to_numpy(copy=True)
    if change == "one huge tie":
        ties[0, 1] = 1e12
    elif change == "sole partner":
        ties[0], ties[:, 0], ties[0, 1] = 0.1, 0.1, 0.7
    elif change == "signed":
        ties -= 2
    expected = profile_correlations(ties[None]).to_numpy()
    ties += 1e6 * (change == "offset")
    np.fill_diagonal(ties, 0)
    assert np.isnan(expected[0, 1]) == (change == "sole partner")
    assert correlations.of_profiles(ties[None]) == pytest.approx(expected, abs=1e-9, nan_ok=True)


def test_a_round_skips_missing_correlations_pair_by_pair(network):
    matrix = profile_correlations(network(2).to_numpy()[None]).to_numpy(copy=True)
    matrix[[0, 3, 5, 9], [3, 0, 9, 5]] = np.nan
    expected = pd.DataFrame(matrix).corr().to_numpy()
    assert correlations.of_columns(matrix, complete=False) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("density", [0.05, 0.12, 0.4, 0.95])
def test_order_units_and_direction_change_nothing(network, groups, density):
    # Sparse and nearly complete networks are full of symmetries and undefined correlations.
    rng = np.random.default_rng(7)
    for seed in range(60):
        ties = network(seed, int(rng.integers(3, 26)), density)
        ties = np.maximum(ties, ties.T) if seed % 2 else ties
        order = rng.permutation(len(ties))
        moved = ties.iloc[order, order].T * rng.choice([1, 0.37, 1e200, 1e-200])
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            blocks, again = concor.fit(ties, 3).blocks, concor.fit(moved, 3).blocks
        assert groups(again) == groups(blocks)
        assert blocks.index.equals(ties.index)
        assert set(blocks) == set(range(1, blocks.max() + 1))


def test_the_order_of_relations_changes_nothing(network):
    a, b = network(1), network(2, valued=True)
    assert concor.fit([a, b], 3).blocks.equals(concor.fit([b, a], 3).blocks)


@pytest.mark.parametrize(
    "ties",
    [
        cliques(4, 4, 4),
        cliques(*[30] * 4),
        cliques(2, 2, 2),
        adjacency(igraph.Graph.Ring(6, directed=True)),
        adjacency(igraph.Graph.Ring(101)),
        adjacency(igraph.Graph.Famous("Petersen")),
        # A broker between two equal cliques belongs with neither.
        adjacency(igraph.Graph.Full(9) + igraph.Graph.Full(9) + 1 + [(18, 0), (18, 9)]),
    ],
    ids=["3 cliques", "4 cliques", "3 pairs", "6-cycle", "ring", "Petersen", "broker"],
)
def test_a_symmetric_structure_is_left_whole(ties):
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(ties))
        with pytest.warns(UserWarning, match="No split is determined for block 1") as caught:
            result = concor.fit(ties[np.ix_(order, order)], 2)
        assert set(result.blocks) == {1}
        assert not result.converged
        assert [str(warning.message) for warning in caught] == list(result.notes)


def test_two_equal_cliques_have_one_best_split():
    assert concor.fit(cliques(3, 3), 5).blocks.tolist() == [2, 2, 2, 1, 1, 1]


def test_a_slight_asymmetry_decides():
    ties = cliques(4, 4, 4)
    ties[0, 4] = 1e-4
    assert concor.fit(ties).blocks.tolist() == [2] * 8 + [1] * 4


def test_a_constant_profile_gets_its_own_block_before_the_isolates():
    ties = block_diag(cliques(1, 3, 4), 0)
    ties[0, :8] = ties[:8, 0] = 1
    with pytest.warns(UserWarning, match=r"block 3 \(0\) have a constant profile"):
        assert concor.fit(ties).blocks.tolist() == [3, 2, 2, 2, 1, 1, 1, 1, 4]


@pytest.mark.parametrize("mode", ["undirected", "out", "in"])
def test_a_stars_centre_stands_alone(groups, mode):
    with pytest.warns(UserWarning, match="block of (its|their) own"):
        result = concor.fit(igraph.Graph.Star(6, mode, center=2), 2)
    assert groups(result.blocks) == {frozenset([2]), frozenset([0, 1, 3, 4, 5])}


def test_a_complete_graph_is_one_block():
    with pytest.warns(UserWarning, match="constant profile"):
        assert concor.fit(np.full((5, 5), 0.1), 2).blocks.tolist() == [1] * 5


def test_a_lone_pair_has_no_correlation():
    with pytest.warns(UserWarning, match="correlations are undefined"):
        assert concor.fit([[0, 1], [0, 0]]).blocks.tolist() == [1, 1]


@pytest.mark.parametrize("n", [1, 4])
def test_a_graph_without_ties_is_one_block_of_isolates(n):
    result = concor.fit(np.zeros((n, n)), 2)
    assert result.blocks.tolist() == [1] * n
    assert len(result.isolates) == n
    assert result.reduced()[0].matrix.to_numpy().tolist() == [[0]]
    assert result.rsquared.isna().all()


def test_isolates_come_last_and_self_ties_count_nowhere(network):
    ties = network(3)
    names = ["x", *ties.index, "y"]
    plain = ties.reindex(index=names, columns=names, fill_value=0)
    results = concor.fit(plain, 2), concor.fit(plain + 5 * np.eye(16), 2)
    for result in results:
        assert result.blocks.tolist() == [5, *concor.fit(ties, 2).blocks, 5]
        assert result.isolates.tolist() == ["x", "y"]
    assert results[0].summary() == results[1].summary()
    assert results[0].reduced()[0].threshold == results[1].reduced()[0].threshold


def test_any_number_of_splits_ends_at_single_nodes(network):
    assert sorted(concor.fit(network(4, valued=True), 10**9).blocks) == list(range(1, 15))


def test_the_iteration_limit_is_honoured_and_reported(network):
    ties = network(5, 30)
    with pytest.warns(UserWarning, match="did not converge .* left whole"):
        early = concor.fit(ties, max_iter=1)
    assert not early.converged and early.notes[0] in early.summary()
    assert set(early.blocks) == {1}
    clear = cliques(15, 15) + ties
    with pytest.warns(UserWarning, match="did not converge .* signs at that point"):
        assert concor.fit(clear, max_iter=2).blocks.tolist() == [2] * 15 + [1] * 15
    assert concor.fit(clear, max_iter=2, cutoff=0.5).converged
    assert concor.fit(ties, cutoff=1 - 1e-13).blocks.equals(concor.fit(ties).blocks)


@pytest.mark.parametrize(
    "setting", [{"splits": 0}, {"splits": 1.5}, {"splits": True}, {"max_iter": 0}, {"cutoff": 1}]
)
def test_a_bad_setting_is_named(network, setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must"):
        concor.fit(network(1), **setting)


def test_memory_is_a_few_matrices_however_many_relations(network):
    # 2,000 nodes have 32 MB a matrix, so 1 GB holds about 25 beside the interpreter.
    relations = [network(seed, 600, 0.002).to_numpy() for seed in range(4)]
    tracemalloc.start()
    concor.fit(relations, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * relations[0].nbytes
