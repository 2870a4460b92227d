"""The nested-loop plot (Rücker and Schwarzer 2014), which hides no cell."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from methodsim.core.errors import listing
from methodsim.plotting import panels, style
from methodsim.plotting.layout import Factors, chosen_cells, levels_of
from methodsim.plotting.measures import Measure
from methodsim.plotting.names import Names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from methodsim.engine.results import Results

MOST_MARKED = 120  # cells, past which only the hollow points are drawn


@style.styled
def nested_loop(results: Results, measures: Sequence[Measure], note: str = "") -> Figure:
    """Every cell side by side, in the order of nested loops over the factors."""
    from matplotlib.lines import Line2D

    measures, names = [panels.drawable(measure) for measure in measures], Names(results.plan)
    methods, looks = panels.methods_in(results, measures), panels.looks(names.methods)
    design = chosen_cells(results, panels.cells_in(measures))
    free = [name for name in results.plan.swept if design[name].nunique() > 1]
    factors = Factors(design, names, free)
    codes = _loops(factors, results.plan.view["x"] or results.study.x)
    x = np.arange(len(codes))

    heights = [2.3] * len(measures) + [0.1 + 0.42 * codes.shape[1]]
    size = (min(6.5 + len(x) / 40, 10), sum(heights) / len(heights))
    figure, grid = style.subplots(len(heights), 1, size, sharex=True, height_ratios=heights)
    shown, bounded, errors = [], False, []
    for axes, measure in zip(grid.flat, measures, strict=False):
        shown.append(table := measure.table[measure.table["cell"].isin(codes.index)])
        table = table.assign(few=panels.is_partial(results, table))
        for method in methods:
            rows = table[table["method"] == method].set_index("cell").reindex(codes.index)
            y, look = rows["value"].to_numpy(float), looks[method]
            line = look | {"marker": "", "linewidth": 1.1 if len(x) <= MOST_MARKED else 0.6}
            axes.plot(*_steps(y), **line)
            points = look | {"linestyle": "", "markersize": 3}
            if len(x) <= MOST_MARKED:
                axes.plot(x, y, **points)
            few = rows["few"].eq(True).to_numpy()
            axes.plot(x[few], y[few], markerfacecolor="white", zorder=3, **points)
        if measure.theory:
            y = np.array([measure.theory(results.cells[cell]) for cell in codes.index], float)
            axes.plot(*_steps(y), **panels.DASHED)
        bounded |= panels.references(axes, measure, table)
        if measure.log:
            panels.log_axis(axes, measure)
        axes.set_ylabel(panels.filled(measure.label, figure.get_figheight() * 2.3 / sum(heights)))
        axes.grid(axis="y")
        axes.tick_params(bottom=False)
        if "se" in table and table["se"].notna().any():
            errors.append(f"{table['se'].max():.2g}")
    _rulers(grid.flat[-1], factors, codes)

    held = {name: design[name].iloc[0] for name in results.plan.swept if name not in free}
    notes = [note, f"At {names.setting(held)}." if held else ""]
    notes.append("Each step is a cell. The lines below it rise through each factor's levels.")
    if errors:
        notes.append(f"Monte Carlo SEs are at most {', '.join(errors)}.")
    keys = {names.short(method): Line2D([], [], **looks[method]) for method in methods}
    return panels.finish(figure, keys, measures, [*notes, panels.basis(results, shown)], bounded)


def _loops(factors: Factors, innermost: str | None) -> pd.DataFrame:
    """Each cell's levels as positions, sorted. Factors with few levels are the outer loops."""
    design = factors.design
    order = sorted(factors.names, key=lambda name: (name == innermost, design[name].nunique()))
    codes = {name: pd.Index(levels_of(design, name)).get_indexer(design[name]) for name in order}
    return pd.DataFrame(codes, index=design.index).sort_values(order)


def _steps(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line that is level across each cell, even between two gaps."""
    return (np.arange(len(y))[:, None] + [-0.5, 0.5]).ravel(), y.repeat(2)


def _rulers(axes: Axes, factors: Factors, codes: pd.DataFrame) -> None:
    room = int(axes.figure.bbox.width / axes.figure.dpi * 14)
    for row, (name, code) in enumerate(codes.items()):
        levels = [factors.level(name, level) for level in levels_of(factors.design, name)]
        levels = [f"({level})" if "," in level else level for level in levels]
        label = f"{factors.title(name)}: {listing(levels, 12)}"
        y = 0.45 * code.to_numpy() / code.max() - row - 0.95
        axes.plot(*_steps(y), color=style.GREY, linewidth=0.8)
        label = textwrap.shorten(label, room, placeholder=" …")
        axes.text(-0.5, -row - 0.42, label, fontsize="small", va="bottom", in_layout=False)
    axes.set(xlim=(-0.5, len(codes) - 0.5), ylim=(-max(codes.shape[1], 1), 0))
    axes.set_axis_off()
