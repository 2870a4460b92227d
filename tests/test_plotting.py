"""What all figures share: edges that avoid nodes, colours that differ, and fonts."""

import warnings

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.colors import to_rgb
from scipy.spatial.distance import cdist, pdist

from methodsim.plotting import fonts, networks, style


def nearest_stranger(places, radii, edges):
    """How near each curve comes to a node that is not one of its ends, in radii."""
    curves = networks.routes(places, radii, edges)
    between = np.linspace(curves[:, :-1], curves[:, 1:], 10, axis=2).reshape(len(edges), -1, 2)
    return [
        np.delete(cdist(curve, places).min(axis=0) / radii, ends).min()
        for curve, ends in zip(between, edges, strict=True)
    ]


def test_an_edge_bends_around_a_node_and_only_then():
    places, radii = np.array([[0.0, 0], [1, 0], [2, 0], [1, 1]]), np.full(4, 0.1)
    edges = np.array([[0, 2], [2, 0], [0, 1]])
    there, back, free = networks.routes(places, radii, edges)
    assert min(nearest_stranger(places, radii, edges)) > 1.35
    assert np.array_equal(there, back[::-1]) and there[[0, -1]].tolist() == [[0, 0], [2, 0]]
    assert not free[:, 1].any()


def test_every_edge_of_a_complete_grid_misses_the_other_nodes_and_stays_in_the_picture():
    places, radii = np.argwhere(np.ones((4, 4))).astype(float), np.full(16, 0.12)
    edges = np.argwhere(np.triu(np.ones((16, 16)), 1))
    assert min(nearest_stranger(places, radii, edges)) > 1.3
    assert abs(networks.routes(places, radii, edges) - 1.5).max() < 1.5 + 1.5 * 0.12


def test_an_edge_without_room_stays_visible_across_the_node():
    _, ((axes,),) = style.subplots()
    places, radii = np.array([[0.0, 0], [1, 0], [2, 0]]), np.full(3, 0.1)
    networks.draw_edges(axes, places, radii, np.array([[0, 1]]), "black")
    networks.draw_nodes(axes, places, radii, "red", "red")
    lines, discs = axes.collections
    assert lines.get_zorder() > discs.get_zorder()
    assert lines.get_segments()[0][[0, -1], 0] == pytest.approx([0.1, 0.9])


def test_no_two_groups_share_a_colour():
    assert len(set(style.colours(range(300)).values())) == 300
    assert style.palette(30)[:12] == style.COLOURS
    assert pdist([to_rgb(colour) for colour in style.palette(30)]).min() > 0.15


@pytest.fixture
def installed_font(tmp_path, monkeypatch):
    """A font with one Chinese sign, which matplotlib's list of fonts has not seen."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((500, 700)), pen.lineTo((900, 0)), pen.closePath()
    glyphs = dict.fromkeys([".notdef", "sign"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord("安"): "sign"})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "One Sign", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(tmp_path / "one.ttf")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(tmp_path / "one.ttf")])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    fonts._fonts_for.cache_clear()
    yield
    fonts._fonts_for.cache_clear()


@style.styled
def bars(label):
    figure, ((axes,),) = style.subplots()
    axes.bar(["a", label], [1, 2])
    return figure


def test_a_label_gets_the_systems_font(installed_font):
    with warnings.catch_warnings(action="error"):  # matplotlib warns of a missing glyph
        bars("安").canvas.draw()


def test_fonts_are_not_searched_without_need(monkeypatch):
    monkeypatch.delattr(font_manager, "findSystemFonts")
    assert fonts.cover(bars("R² ≥ β")) == []
