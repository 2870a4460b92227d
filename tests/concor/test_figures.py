import random

import numpy as np
import pytest
from matplotlib.collections import EllipseCollection
from matplotlib.quiver import Quiver

from methodsim import concor
from methodsim.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error", "ignore::UserWarning:methodsim")


def drawn(axes, kind):
    return [found for found in axes.collections if isinstance(found, kind)]


def test_relations_stand_side_by_side_in_the_same_colours(network):
    result = concor.fit({"advice": network(1), "trust": network(2)}, 2)
    figure = result.plot()
    figure.canvas.draw()
    sociograms, matrices, images = np.reshape(figure.axes, (3, 2))
    colours = drawn(images[0], EllipseCollection)[0].get_facecolor()
    assert len(np.unique(colours, axis=0)) == 4
    for r, reduced in enumerate(result.reduced()):
        (nodes,) = drawn(sociograms[r], EllipseCollection)
        assert np.array_equal(nodes.get_facecolor(), colours[result.blocks - 1])
        assert np.array_equal(
            nodes.get_offsets(), drawn(sociograms[0], EllipseCollection)[0].get_offsets()
        )
        assert result.permuted[r].sum(axis=None) == drawn(sociograms[r], Quiver)[0].N

        assert np.array_equal(matrices[r].images[0].get_array().filled(0), result.permuted[r])
        lines = [ends[0, 1] for ends in matrices[r].collections[0].get_segments()]
        assert lines == [0, *result.sizes.cumsum()]

        links = reduced.matrix.to_numpy()
        assert images[r].get_title() == reduced.relation
        assert len(images[r].patches) == links.trace() > 0
        assert links.sum() - links.trace() == drawn(images[r], Quiver)[0].N


def test_an_arrow_runs_from_sender_to_receiver():
    (reduced,) = concor.blockmodel([[0, 0], [1, 0]], ["boss", "staff"]).reduced()
    (axes,) = reduced.plot().axes
    boss, staff = drawn(axes, EllipseCollection)[0].get_offsets()
    (arrow,) = drawn(axes, Quiver)
    assert np.sign(arrow.U[0]) == np.sign(boss[0] - staff[0]) != 0


def test_the_layout_repeats_and_leaves_pythons_generator_alone(network):
    result, state = concor.fit(network(1)), random.getstate()
    first = drawn(result.plot("sociogram").axes[0], EllipseCollection)[0].get_offsets()
    assert random.getstate() == state
    random.random()
    again = drawn(result.plot("sociogram").axes[0], EllipseCollection)[0].get_offsets()
    assert np.array_equal(first, again)


def test_long_names_signed_ties_and_many_blocks(network):
    ties = network(1, 30, 0.2, valued=True) - network(2, 30, 0.05)
    ties.index = ties.columns = [f"Department of $ and {i}" for i in range(30)]
    figure = concor.fit(ties, 6).plot()
    figure.canvas.draw()
    assert "Red ties are negative" in figure.get_supxlabel()
    assert "30\xa0Department" in figure.get_supxlabel()


def test_what_is_left_out_is_said(network):
    figure = concor.fit([network(1, 120, 0.5)] * 13).plot("sociogram")
    assert "first 12 of 13 relations" in figure.get_supxlabel()
    assert "5,000 of its ties" in figure.get_supxlabel()


def test_a_network_without_ties_can_be_drawn():
    result = concor.fit(np.zeros((3, 3)))
    figure = result.plot()
    figure.canvas.draw()
    assert [text.get_text() for text in figure.legends[0].texts] == ["1 (isolates)"]
    with pytest.raises(InputError, match="Did you mean 'sociogram'"):
        result.plot("sociogam")
