"""The figure of a power study."""

from __future__ import annotations

from typing import TYPE_CHECKING

from methodsim.core.study import Figure

if TYPE_CHECKING:
    import matplotlib.figure

    from methodsim.engine.results import Results


def power_figure(score: str, caption: str) -> Figure:
    """The share `score` over the design."""

    def draw(results: Results) -> matplotlib.figure.Figure:
        from methodsim.plotting import grids

        return grids.means(results, [score])

    return Figure("power", caption, draw)
