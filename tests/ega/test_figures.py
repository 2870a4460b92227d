import numpy as np
import pytest
from matplotlib.text import Text
from scipy.spatial.distance import pdist

from methodsim import ega


def texts(figure):
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


def test_network_shows_dimensions_signs_and_unassigned_items():
    matrix = np.eye(7)
    matrix[:3, :3] = 0.5 + 0.5 * np.eye(3)
    matrix[3:6, 3:6] = matrix[:3, :3] * np.outer([1, 1, -1], [1, 1, -1])
    figure = ega.fit(matrix, n=500).plot()
    edges, nodes = figure.axes[0].collections
    assert {"V7", "dimension 2", "unassigned", "positive", "negative"} <= texts(figure)
    assert sorted(np.unique(edges.get_colors()[:, :3], axis=0, return_counts=True)[1]) == [2, 4]
    assert len(np.unique(nodes.get_facecolors(), axis=0)) == 3
    assert pdist(nodes.get_offsets()).min() > 0.1


def test_sixteen_dimensions_have_sixteen_colours():
    matrix = np.kron(np.eye(16), np.full((3, 3), 0.5)) + 0.5 * np.eye(48)
    _, nodes = ega.fit(matrix, n=1000).plot().axes[0].collections
    assert len(np.unique(nodes.get_facecolors(), axis=0)) == 16


def test_an_empty_network_is_drawn():
    assert "The network has no edges." in texts(ega.fit(np.eye(4), n=100).plot())


@pytest.mark.parametrize(
    "result",
    [ega.fit, lambda x: ega.bootstrap(x, 2), lambda x: ega.cfa(x, ega.fit(x).membership)],
)
def test_long_labels_stay_text(simulated, result):
    items = simulated(factors=2).add_prefix(r"I spend $\oops{$ on ")
    assert set(items.columns) <= texts(result(items).plot())


def test_scree_marks_what_is_retained(simulated):
    result = ega.parallel_analysis(simulated(), draws=20, seed=1)
    kept, observed, null = result.plot().axes[0].lines
    assert len(kept.get_ydata()) == 3 and sum(observed.get_ydata()) == pytest.approx(12)
    assert list(null.get_ydata()) == list(result.eigenvalues.pca_null)
