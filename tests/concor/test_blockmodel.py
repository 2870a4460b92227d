"""Densities, variance explained and reduced networks, against their definitions."""

from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from methodsim import concor
from methodsim.concor.images import RULES
from methodsim.core.errors import InputError


def by_definition(ties, rows, columns, rule):
    """Whether two blocks are linked, their value and the threshold, in exact fractions."""
    part = ties[np.ix_(rows, columns)]
    t, (r, c), total, n = int(part.sum()), part.shape, int(ties.sum()), len(ties)
    busiest, busiest_of_all = int(part.sum(axis=1).max()), int(ties.sum(axis=1).max())
    divisor, overall, strict = {
        "density": (r * (c - (rows[0] == columns[0])), n * (n - 1), False),
        "degree": (r, n, True),
        "scaled_degree": (r * busiest, n * busiest_of_all, False),
        "degree_by_sender_size": (r * r, n * n, True),
        "degree_by_receiver_size": (r * c, n * n, True),
    }[rule]
    value, threshold = Fraction(t, divisor if t else 1), Fraction(total, overall if total else 1)
    return t > 0 and (value > threshold if strict else value >= threshold), value, threshold


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_follows_its_definition_also_at_equality(network, rule):
    equalities = 0
    for seed in range(150):
        ties = network(seed, 4 + seed % 3, 0.4, valued=seed % 2).to_numpy()
        ties = np.ceil(ties)
        blocks = np.random.default_rng(seed).integers(3, size=len(ties))
        (found,) = concor.blockmodel(ties, blocks).reduced(rule)
        for a, b in product(set(blocks), repeat=2):
            members = np.flatnonzero(blocks == a), np.flatnonzero(blocks == b)
            link, value, threshold = by_definition(ties, *members, rule)
            assert found.matrix.loc[a, b] == link
            assert (found.values.loc[a, b], found.threshold) == (float(value), float(threshold))
            equalities += value == threshold > 0
    assert equalities


@pytest.mark.parametrize("rule", RULES)
def test_the_units_of_tie_values_change_no_image(network, rule):
    ties = network(1, valued=True)
    images = [concor.fit(ties * unit, 2).reduced(rule)[0] for unit in (1, 10, 0.1)]
    assert images[0].matrix.equals(images[1].matrix) and images[0].matrix.equals(images[2].matrix)


@pytest.mark.parametrize("rule", RULES)
def test_equality_survives_rounding(rule):
    ties, blocks = 1 - np.eye(9), [0, 0, 1, 1, 1, 2, 2, 2, 2]
    whole, tenths = (concor.blockmodel(ties * u, blocks).reduced(rule)[0] for u in (1, 0.1))
    assert tenths.matrix.equals(whole.matrix)


def test_valued_blocks_are_linked_by_their_mean_against_the_grand_mean():
    ties = pd.read_csv(Path(__file__).with_name("valued.csv"), index_col=0)
    (found,) = concor.fit(ties).reduced()
    assert found.matrix.to_numpy().tolist() == [[1, 0], [0, 1]]
    assert found.threshold == pytest.approx(ties.sum(axis=None) / (12 * 11))


def test_negative_ties_count_against_a_link():
    ties = np.array([[0, 1, 1, -3], [1, 0, 1, 1], [-9, -9, 0, 1], [-9, -9, 1, 0]])
    (found,) = concor.blockmodel(ties, [0, 0, 1, 1]).reduced()
    assert found.values.to_numpy().tolist() == [[1, 0], [-9, 1]]
    assert found.matrix.to_numpy().tolist() == [[1, 0], [0, 1]]


def test_densities_and_variance_explained_are_a_regression_on_block_pairs(network):
    ties = network(2, valued=True) - 1
    blocks = pd.Series([*"zbbaabzzaabba", "single"], ties.index)
    model = concor.blockmodel(ties, blocks)
    cells = ties.stack().rename_axis(["i", "j"]).rename("y").reset_index().query("i != j")
    pairs = cells.groupby([cells.i.map(blocks), cells.j.map(blocks)]).y
    means = pairs.mean().unstack().to_numpy()
    assert np.isnan(means[2, 2])
    assert model.block_density[0].to_numpy() == pytest.approx(means, nan_ok=True)
    assert model.block_density[0].index.tolist() == ["a", "b", "single", "z"]
    assert model.rsquared.item() == pytest.approx(cells.y.corr(pairs.transform("mean")) ** 2)


def test_the_permuted_matrix_holds_the_same_ties_by_block(network):
    ties = network(3, valued=True)
    result = concor.fit(ties, 2)
    (permuted,) = result.permuted
    assert result.blocks[permuted.index].is_monotonic_increasing
    assert np.array_equal(permuted, ties.loc[permuted.index, permuted.index])
    assert permuted.columns.tolist() == permuted.index.tolist()


def test_a_given_partition_goes_by_name_or_by_position(network):
    result = concor.fit(network(4), 2)
    blocks, expected = result.blocks, result.reduced()[0].summary()
    other = concor.fit(network(4), 1)
    for given in (
        blocks[::-1],
        blocks[::-1].to_dict(),
        blocks.tolist(),
        blocks.to_numpy(),
        blocks.reset_index(drop=True),
        blocks.astype(pd.CategoricalDtype(range(9))),
    ):
        assert other.reduced(partition=given)[0].summary() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"connect": "densty"}, "Did you mean 'density'"),
        ({"partition": [1, 2]}, "each of the 3 nodes, but it has 2"),
        ({"partition": {"n0": 1, "n1": 1, "x": 2}}, "network: n2; only in the partition: x"),
        ({"partition": [1, None, 2]}, "no block for n1"),
        ({"partition": "abc"}, "as a list or by name"),
    ],
)
def test_a_bad_rule_or_partition_is_named(network, options, message):
    with pytest.raises(InputError, match=message):
        concor.blockmodel(network(1, 3), [1, 1, 2]).reduced(**options)
