"""What the figures of a study share: a grid of panels, reference lines, ticks and small print."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from methodsim.plotting import style
from methodsim.plotting.layout import Layout, Panel
from methodsim.plotting.measures import Measure, planned
from methodsim.plotting.names import Names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from methodsim.engine.results import Results

DASHED: dict[str, Any] = {"color": style.GREY, "linestyle": "--", "linewidth": 1}
BAND: dict[str, Any] = {"color": "#E4E4E4", "linewidth": 0, "zorder": 0}
NARROWEST = 1.5  # inches of a panel, where the user has set the width
BOUNDS = "Bradley's bounds"


def drawable(measure: Measure) -> Measure:
    value = measure.table["value"]
    return replace(measure, table=measure.table.assign(value=value.where(np.isfinite(value))))


def methods_in(results: Results, measures: Sequence[Measure]) -> list[str]:
    """In their order, those that have a value to show."""
    present = {
        m for found in measures for m in found.table.dropna(subset="value")["method"].unique()
    }
    methods = Names(results.plan).methods
    return [method for method in methods if method in present] or methods


def cells_in(measures: Sequence[Measure]) -> set[int]:
    return {cell for measure in measures for cell in measure.table["cell"].unique()}


def looks(keys: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    """A colour and a marker for each series; in greyscale, also a kind of line."""
    lines = style.LINES if style.is_grey() else style.LINES[:1]
    return {
        key: {
            "color": colour,
            "marker": style.MARKERS[i % len(style.MARKERS)],
            "linestyle": lines[i % len(lines)],
        }
        for i, (key, colour) in enumerate(style.colours(keys).items())
    }


def is_partial(results: Results, rows: pd.DataFrame) -> np.ndarray:
    """Whether each value rests on only some of its cell's replicates."""
    if "n" not in rows:
        return np.zeros(len(rows), bool)
    return ((rows["n"] < planned(results, rows["cell"])) & rows["value"].notna()).to_numpy()


def basis(results: Results, shown: Sequence[pd.DataFrame], partial: str = "Hollow points") -> str:
    """A sentence on how many replicates the values in these rows rest on."""
    rows = pd.concat(shown).dropna(subset="value")
    if rows.empty:
        return ""
    full, few = planned(results, rows["cell"]), is_partial(results, rows)
    found = f"{_span(full)} {'replicate' if full.max() == 1 else 'replicates'} in each cell."
    return (
        f"{found} {partial} rest on only {_span(rows['n'][few])} of them." if few.any() else found
    )


def largest_errors(shown: Sequence[pd.DataFrame]) -> str:
    """A sentence for a figure that has no room for error bars."""
    largest = [f"{t['se'].max():.2g}" for t in shown if "se" in t and t["se"].notna().any()]
    return f"Monte Carlo SEs are at most {', '.join(largest)}." if largest else ""


def _span(counts: Any) -> str:
    least, most = int(min(counts)), int(max(counts))
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def grid(
    layout: Layout, measures: Sequence[Measure], stretch: float = 1
) -> tuple[Figure, list[tuple[Axes, Measure, Panel]]]:
    """A row per measure and a column per panel; with only one of either, the other wraps."""
    pairs = [(measure, panel) for measure in measures for panel in layout.panels]
    by_measure = len(layout.panels) == 1
    if by_measure:
        columns = 2 if len(pairs) == 4 else min(len(pairs), 3)
    else:
        columns = layout.columns if len(measures) == 1 else len(layout.panels)
    if stretch > 1 and (by_measure or len(measures) == 1):
        columns = min(columns, 2)
    if most := int((style.width() or 0) / NARROWEST):
        fitting = [
            k for k in range(1, most + 1) if len(measures) == 1 or by_measure or not columns % k
        ]
        columns = min(columns, fitting[-1])
    rows = -(-len(pairs) // columns)
    size = {1: (5.6, 3.8 if rows == 1 else 2.6), 2: (3.7, 3.0)}.get(columns, (2.8, 2.5))
    same_scale = len({measure.scale or measure.label for measure in measures}) == 1
    figure, found = style.subplots(rows, columns, (size[0] * stretch, size[1]))
    # By hand, since a measure's panels may take several rows.
    for position, axes in enumerate(found.flat[: len(pairs)]):
        first = 0 if same_scale else position - position % len(layout.panels)
        if position != first:
            axes.sharey(found.flat[first])
            axes.tick_params(labelleft=position % columns == 0)
    for spare in found.flat[len(pairs) :]:
        spare.remove()
    width, height = figure.get_size_inches() / (columns, rows)
    same_x = len({panel.x for panel in layout.panels}) == 1
    panels = []
    for position, (axes, (measure, panel)) in enumerate(zip(found.flat, pairs, strict=False)):
        axes.grid(axis="y")
        axes.set_title(filled(panel.title, width))
        if by_measure or position % columns == 0:
            axes.set_ylabel(filled(measure.label, height))
        if position + columns >= len(pairs) or not same_x:
            axes.set_xlabel(filled(panel.x, width))
        if measure.log:
            log_axis(axes, measure)
        panels.append((axes, measure, panel))
    return figure, panels


def filled(text: str, inches: float) -> str:
    """`text` in lines that fit, with no break around an equals sign."""
    return textwrap.fill(text.replace(" = ", "\xa0=\xa0"), max(style.letters(inches), 8))


def log_axis(axes: Axes, measure: Measure) -> None:
    from matplotlib.ticker import NullFormatter, StrMethodFormatter

    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    wide = measure.table["value"].max() > 12 * measure.table["value"].min()
    axes.yaxis.set_minor_formatter(NullFormatter() if wide else StrMethodFormatter("{x:g}"))


def theory(
    axes: Axes, results: Results, measure: Measure, x: pd.Series, joined: bool, half: float = 0.4
) -> None:
    """Draw a measure's value in theory, where `x` has each cell's place."""
    assert measure.theory
    at, y = x.to_numpy(float), [measure.theory(results.cells[i]) for i in x.index]
    if joined:
        axes.plot(at, y, zorder=2.5, **DASHED)
    else:
        axes.hlines(y, at - half, at + half, **DASHED)


def references(axes: Axes, measure: Measure, rows: pd.DataFrame) -> bool:
    """Draw the targets of these rows, and return whether they all have the same bounds too."""
    if "target" in rows and not measure.theory:
        for target in rows["target"].dropna().unique():
            axes.axhline(target, zorder=1.5, **DASHED)
    if "low" not in rows:
        return False
    bounds = rows.dropna(subset="value")[["low", "high"]].drop_duplicates()
    if is_bounded := len(bounds) == 1 and bool(bounds.notna().all(axis=None)):
        axes.axhspan(*bounds.iloc[0], **BAND)
    return is_bounded


def ticks(axes: Axes, positions: Sequence[float], texts: Sequence[str], room: float = 0.8) -> None:
    """Label the horizontal axis so that no labels overlap: level if they fit, or else upright.

    `room` is the share of the panel's width that the axis is taken to get.
    """
    figure, columns = axes.get_figure(root=True), axes.get_gridspec().ncols  # type: ignore[union-attr]
    assert figure
    slot = room * figure.get_figwidth() / columns / len(texts)
    fit = style.letters(slot)
    lines = [textwrap.wrap(text, fit, break_long_words=False) or [""] for text in texts]
    if all(len(x) <= 4 and max(map(style.breadth, x)) <= fit for x in lines):
        axes.set_xticks(positions, ["\n".join(label) for label in lines])
        taller = (max(map(len, lines)) - 1) * style.line_height()
    else:
        step, most = math.ceil(style.line_height() / slot), max(int(slot / style.line_height()), 1)
        length = min(max(14, -(-max(map(len, texts)) // most) + 4), 60)
        lines = [textwrap.wrap(style.short(text, length * most), length) for text in texts]
        lines = [[*x[: most - 1], style.short(" ".join(x[most - 1 :]), length)] for x in lines]
        labels = ["\n".join(label).strip() for label in lines]
        axes.set_xticks(positions[::step], labels[::step], rotation=90, ma="right")
        taller = max(len(line) for label in lines for line in label) / style.letters(100) * 100
    figure.set_figheight(figure.get_figheight() + taller / columns)


def finish(
    figure: Figure,
    keys: dict[str, Any],
    measures: Sequence[Measure],
    notes: Sequence[str],
    bounded: bool = False,
) -> Figure:
    """Add the legend, with a handle for each of `keys`, and the small print."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    figure.set_gid(style.LABELLED)
    keys = dict(keys)
    dashed = [m.theory_label for m in measures if m.theory or "target" in m.table]
    if dashed:
        keys[" or ".join(dict.fromkeys(dashed))] = Line2D([], [], **DASHED)
    if bounded:
        keys[BOUNDS] = Patch(**BAND)
    if keys:
        style.legend(figure, list(keys.values()), list(keys))
    notes = [*(measure.note for measure in measures), *notes]
    style.footnote(figure, " ".join(filter(None, dict.fromkeys(notes))))
    return figure
