"""Two modes, missing ties and the tree of splits, against CONCOR done with pandas."""

import igraph
import numpy as np
import pandas as pd
import pytest

from methodsim import concor
from methodsim.concor.analysis import run
from methodsim.concor.images import RULES
from methodsim.concor.loading import Options, load
from methodsim.core.errors import InputError
from methodsim.reporting.parts import Table


def by_hand(profiles, splits):
    """The blocks of the columns of `profiles`."""
    blocks = [profiles.columns]
    for _ in range(splits):
        parts = []
        for block in blocks:
            matrix = profiles[block].corr()
            while (matrix.abs() < 0.9999999).any(axis=None):
                matrix = matrix.corr()
            parts += [block[matrix.iloc[0] < 0], block[matrix.iloc[0] > 0]]
        blocks = [part for part in parts if len(part)]
    return {node: k for k, block in enumerate(blocks, 1) for node in block}


def with_gaps(frame, seed):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.15)


@pytest.mark.parametrize("seed", range(3))
def test_missing_ties_are_skipped_pair_by_pair(seed, network):
    relations = [with_gaps(network(seed + k, 20, valued=bool(k)), k) for k in (0, 1)]
    relations[0].iloc[3] = np.nan
    result = concor.fit(relations, 2)
    masked = [ties.mask(np.eye(20, dtype=bool)) for ties in relations]
    profiles = pd.concat([half for ties in masked for half in (ties, ties.T)])
    assert {s: result.tree[s].to_dict() for s in (1, 2)} == {
        s: by_hand(profiles, s) for s in (1, 2)
    }
    cells = masked[1].stack().dropna()
    pairs = cells.groupby(
        [result.blocks[cells.index.get_level_values(k)].to_numpy() for k in (0, 1)]
    )
    np.testing.assert_allclose(result.block_density[1], pairs.mean().unstack())
    assert result.rsquared.iloc[1] == pytest.approx(pairs.transform("mean").var() / cells.var())
    assert (result.reduced()[1].matrix == (pairs.mean().unstack() >= cells.mean())).all(axis=None)
    assert result.missing.iloc[1] == 380 - len(cells)


@pytest.mark.parametrize("rule", RULES)
def test_a_missing_tie_counts_as_its_blocks_mean(rule):
    blocks = np.repeat([0, 1, 2], [3, 4, 1])
    ties = np.array([[3.0, 0, 1], [1, 2, 0], [0, 5, 0]])[np.ix_(blocks, blocks)]
    complete = concor.blockmodel(ties, blocks).reduced(rule)[0]
    ties[0, 1] = ties[4, 2] = ties[3, 7] = ties[7, 3] = np.nan
    np.testing.assert_allclose(
        concor.blockmodel(ties, blocks).reduced(rule)[0].values, complete.values
    )


def test_a_silent_node_that_nobody_names_is_no_isolate(network):
    ties = network(1)
    ties.iloc[:2], ties.iloc[:, :2] = 0, 0
    ties.iloc[0, 2:] = np.nan
    with pytest.warns(match=r"block 3 \(n0\) have no observed tie"):
        result = concor.fit(ties)
    assert result.isolates.tolist() == ["n1"] and result.converged
    assert result.reduced()[0].values.loc[3].isna().tolist() == [True, True, False, False]


def test_empty_cells_that_may_mean_something_else_are_refused(network):
    ties = network(1, valued=True)
    for gaps, message in (ties == 0, "no 0"), (np.tri(14, dtype=bool), "half of"):
        with pytest.raises(InputError, match=message):
            concor.fit(ties.mask(gaps))
    assert concor.blockmodel(ties.mask(ties == 0), [1] * 14, missing_ties=True).missing.item() > 0


@pytest.fixture
def events(network):
    return network(4, 16, 0.5).iloc[:, :10].set_axis([f"e{j}" for j in range(10)], axis=1)


@pytest.mark.parametrize("gaps", [False, True])
def test_each_mode_is_partitioned_on_its_own(gaps, events):
    events = with_gaps(events, 1) if gaps else events
    result = concor.fit(events, 2, two_mode=True)
    rows, columns = result.row_blocks, result.column_blocks
    assert rows.to_dict() == by_hand(events.T, 2)
    assert (columns - rows.max()).to_dict() == by_hand(events, 2)
    sums, counts = (
        x.groupby(rows).sum().T.groupby(columns).sum().T for x in (events, events.notna())
    )
    np.testing.assert_allclose(result.block_density[0], sums / counts)
    assert result.reduced()[0].threshold == pytest.approx(events.stack().mean())
    assert result.reduced("degree")[0].threshold == pytest.approx(10 * events.stack().mean())
    assert result.permuted[0].loc[events.index, events.columns].equals(events)


def test_two_modes_in_every_form(events, tmp_path):
    expected = concor.fit(events, 2, two_mode=True).blocks
    for form in events.to_numpy(), igraph.Graph.Biadjacency(events.astype(int).to_numpy().tolist()):
        assert concor.fit(form, 2, two_mode=True).blocks.tolist() == expected.tolist()
    with pytest.raises(InputError, match="set `two_mode`"):
        concor.fit(events)
    with pytest.raises(InputError, match="both modes"):
        concor.blockmodel(events, [1] * 26, two_mode=True)
    events.to_csv(tmp_path / "matrix.csv")
    events.stack().rename_axis(["from", "to"]).rename("weight").to_csv(tmp_path / "list.csv")
    assert (
        load(Options(data=tmp_path / "list.csv", two_mode=True))[0].values(0).tolist()
        == events.to_numpy().tolist()
    )
    parts = run(Options(data=tmp_path / "matrix.csv", two_mode=True), 1)
    tables = {part.name: part.frame for part in parts if isinstance(part, Table)}
    assert tables["blocks"]["block"].to_dict() == expected.to_dict()


def test_an_edge_list_has_missing_ties_and_nonrespondents(tmp_path):
    (tmp_path / "t.csv").write_text("from,to,weight\na,b,2\nb,a,1\nb,c,NA\na,d,1\n")
    values = load(Options(data=tmp_path / "t.csv", nonrespondents=["d"]))[0].values(0)
    assert np.argwhere(np.isnan(values)).tolist() == [[1, 2], [3, 0], [3, 1], [3, 2]]
    with pytest.raises(InputError, match="did answer"):
        load(Options(data=tmp_path / "t.csv", nonrespondents=["a"]))


def test_binary_counts_the_ties_of_a_valued_relation(network, tmp_path):
    (ties := network(2, valued=True)).to_csv(tmp_path / "t.csv")
    parts = run(Options(data=tmp_path / "t.csv", binary=True), 1)
    (table,) = (part.frame for part in parts if isinstance(part, Table) and part.name == "reduced")
    counted = concor.blockmodel(ties > 0, concor.fit(ties, 2).blocks)
    for rule in RULES:
        found = table.xs(rule, level="rule")["value"]
        np.testing.assert_allclose(found, counted.reduced(rule)[0].values.stack())


def test_the_tree_names_every_block_and_ends_with_the_last_split(network):
    result = concor.fit(network(3, 6, valued=True, density=1), 50)
    assert result.tree.nunique().is_unique and result.tree.iloc[:, -1].equals(result.blocks)
    texts = [text.get_text() for text in result.plot("tree").axes[0].texts]
    assert {f"Block {k} (n = 1): {node}" for node, k in result.blocks.items()} <= set(texts)
