import numpy as np
import pytest
from support import scores

from methodsim import concor
from methodsim.concor.images import RULES
from methodsim.concor.simulation import Cell, draw, planted, sizes
from methodsim.concor.study import as_table, blockmodels, score
from methodsim.core.errors import InputError
from methodsim.core.settings import validate
from methodsim.stats.partitions import adjusted_rand_index


@pytest.mark.parametrize(
    ("pattern", "links"),
    [
        ("cohesive", [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        ("core_periphery", [[1, 1, 1], [1, 1, 0], [1, 0, 0]]),
        ("hierarchy", [[0, 0, 0], [1, 0, 0], [1, 1, 0]]),
    ],
)
def test_ties_follow_the_pattern_but_for_the_noise(pattern, links):
    cell = Cell(nodes=140, blocks=3, imbalance=4, pattern=pattern, noise=0.15, relations=8)
    ties = draw(cell, np.random.default_rng(1))
    model = concor.blockmodel(ties, planted(cell).codes)
    assert model.sizes.tolist() == [20, 40, 80]
    assert planted(cell).links.tolist() == links
    expected = np.where(links, 0.85, 0.15)
    assert np.mean(model.block_density, axis=0) == pytest.approx(expected, abs=0.026)  # 4 SEs
    assert not ties.diagonal(axis1=1, axis2=2).any()
    assert not np.array_equal(ties[0], ties[1])
    assert len(as_table(ties, cell)) == ties.sum()


def test_sizes_add_up():
    assert sizes(Cell(nodes=10, blocks=4)).tolist() == [2, 2, 3, 3]
    assert sizes(Cell(nodes=40, blocks=4, imbalance=8)).tolist() == [3, 5, 11, 21]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"nodes": 10, "imbalance": 20}, "fewer than 2 nodes"),
        ({"blocks": 10**12}, "fewer than 2 nodes"),
        ({"nodes": 5000, "relations": 3}, "the limit is 50,000,000"),
        ({"noise": 0.6}, "noise is 0.6"),
    ],
)
def test_a_bad_design_is_named(design, message):
    with pytest.raises(InputError, match=message):
        validate(Cell, design, "design")


def test_scores_are_those_of_the_public_interface():
    cell = Cell(imbalance=3, pattern="hierarchy", noise=0.3, relations=2)
    true, ties = planted(cell), draw(cell, np.random.default_rng(2))
    outputs, result = blockmodels(ties, cell, None), concor.fit(ties, 2)
    index = score(outputs["concor"], None, cell)["ARI"]
    assert 0 < index == adjusted_rand_index(result.blocks, true.codes) < 1
    for rule in RULES:
        images = np.array([each.matrix for each in result.reduced(rule, true.codes)])
        assert np.array_equal(outputs[rule]["found"], [r.matrix for r in result.reduced(rule)])
        assert score(outputs[rule], None, cell) == {
            "recovered": np.mean([np.array_equal(image, true.links) for image in images]),
            "recovered_concor": 0,
            "excess_to_smallest": images[:, :, 0].sum() / 2 - 3,
            "excess_to_largest": images[:, :, -1].sum() / 2,
        }


def test_recovery_is_perfect_with_little_noise_and_chance_with_only_noise():
    clear = scores("concor", {"blocks": 2, "noise": 0.05}, ["concor", "density"], 20)
    assert clear[["ARI", "exact", "recovered", "recovered_concor"]].mean().tolist() == [1] * 4
    noise = scores("concor", {"noise": 0.5}, ["concor"], 100)
    assert abs(noise.ARI.mean()) < 4 * noise.ARI.sem()


def test_a_needless_split_spoils_the_partition_but_not_the_image():
    methods = [{"method": name, "options": {"splits": 2}} for name in ("concor", "density")]
    means = scores("concor", {"blocks": 2, "noise": 0.02}, methods, 10).mean(numeric_only=True)
    assert means.exact == 0
    assert means.recovered_concor > 0.5


def test_the_degree_rules_favour_large_blocks():
    design = {"nodes": 80, "imbalance": 8, "pattern": "core_periphery"}
    means = scores("concor", design, list(RULES), 30).groupby("method").mean(numeric_only=True)
    assert (means.recovered[["density", "degree_by_receiver_size"]] > 0.9).all()
    assert (means.excess_to_smallest[["degree", "degree_by_sender_size"]] < -1).all()
    assert (means.excess_to_largest[["scaled_degree", "degree_by_sender_size"]] > 1).all()


def test_an_undetermined_split_is_recorded():
    table = scores("concor", {"noise": 0}, ["concor"], 1)
    assert (table.status.item(), table.ARI.item()) == ("ok", 0)
    assert "No split is determined" in table.message.item()
