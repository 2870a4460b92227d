"""A study's summaries (`curves`) and replicates (`spread`) over its design, in panels."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from methodsim.plotting import style
from methodsim.plotting.layout import Layout, arrange, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from methodsim.engine.results import Results

MOST_POINTS = 300  # per cell and method


@dataclass(frozen=True)
class Measure:
    """What one axis shows. `table` has `cell`, `method`, `value` and, optionally, `se` and `n`."""

    label: str
    table: pd.DataFrame
    theory: Callable[[Any], float] | None = None
    theory_label: str = "theory"
    log: bool = False
    scale: str = ""  # measures that all name the same scale share their axis
    replicates: Callable[[list[int]], pd.DataFrame] | None = (
        None  # some cells' values, for `spread`
    )


def mean_of(results: Results, name: str) -> Measure:
    """A metric's means, with their Monte Carlo SEs."""
    agg = results.by_cell.perf_agg
    columns = {"value": agg[name], "se": agg[f"{name}_se"], "n": agg.get(f"{name}_n", agg["n"])}
    return _measure(results, name, agg[["cell", "method"]].assign(**columns))


def replicates_of(results: Results, name: str) -> Measure:
    """A metric's value on each dataset."""

    def read(cells: list[int]) -> pd.DataFrame:
        rows = results.rows("perf_by_dataset", cells, ["cell", "method", name])
        return rows.rename(columns={name: "value"})

    return replace(mean_of(results, name), replicates=read)


def errors_of(results: Results, parameter: str) -> Measure:
    """A parameter's estimate minus its truth, on each dataset."""

    def read(cells: list[int]) -> pd.DataFrame:
        columns = ["cell", "method", "truth", "estimate"]
        rows = results.rows("estimates_by_dataset", cells, columns, parameter)
        return rows[["cell", "method"]].assign(value=rows["estimate"] - rows["truth"])

    bias = estimates_of(results, parameter, "bias", 0.0).table
    return Measure(f"Estimate − truth, {parameter}", bias, replicates=read)


def estimates_of(results: Results, parameter: str, column: str, target: float) -> Measure:
    """A column of estimates_agg, such as a parameter's bias, beside the value it should have."""
    agg = results.by_cell.estimates_agg
    agg = agg[agg["parameter"] == parameter]
    table = agg[["cell", "method", "n"]].assign(value=agg[column], se=agg[f"{column}_se"])
    return Measure(f"{column.capitalize()}, {parameter}", table, lambda _: target, "target")


def means(results: Results, metrics: Sequence[str], bars: bool = True, note: str = "") -> Figure:
    """`curves` of those of `metrics` that the study's methods gave."""
    measures = [mean_of(results, name) for name in metrics if name in results.metrics]
    return curves(results, measures, bars, note)


@style.styled
def curves(
    results: Results, measures: Sequence[Measure], bars: bool = True, note: str = ""
) -> Figure:
    """Means against one factor, a line per method. Hollow points rest on only some replicates."""
    from matplotlib.lines import Line2D
    from matplotlib.transforms import ScaledTranslation

    measures = [_drawable(measure) for measure in measures]
    methods = _methods(results, measures)
    layout = arrange(results, 16 if len(measures) == 1 else 4, hue_is_free=len(methods) == 1)
    hues = pd.concat(layout.panels.values())["hue"].drop_duplicates().sort_values()
    series = list(hues) if layout.hue else list(results.methods)
    colour = style.colours(series)
    marker = {key: style.MARKERS[i % len(style.MARKERS)] for i, key in enumerate(series)}
    log_x = _is_geometric(layout.levels)
    numeric = not isinstance(layout.levels[0], str | bool) and bool(
        np.isfinite(layout.levels).all()
    )
    place = {level: level if numeric else i for i, level in enumerate(layout.levels)}
    # A few points apart, or methods with equal results would hide each other.
    shown_series = series if layout.hue else methods
    gap = min(3 if numeric else 6, (12 if numeric else 30) / len(shown_series)) / 72
    shift = {key: (i - (len(shown_series) - 1) / 2) * gap for i, key in enumerate(shown_series)}

    figure, panels = _grid(results, layout, measures)
    partial = absent = False
    for axes, measure, cells in panels:
        cells = cells.assign(x=cells["x"].map(place)).sort_values("x")
        table = cells.reset_index().merge(measure.table, on="cell")
        table = table[table["method"].isin(methods)]
        for key, rows in table.groupby("hue" if layout.hue else "method", observed=True):
            absent |= rows["value"].isna().any() and rows["value"].notna().any()
            # A cell without a value breaks the line, so that no gap is bridged.
            rows = rows.set_index("x").reindex(cells["x"].unique())
            x, y = rows.index.to_numpy(float), rows["value"].to_numpy(float)
            axes.update_datalim(np.column_stack([x, y]))
            nudge = ScaledTranslation(
                shift[key] * (not (layout.hue and numeric)), 0, figure.dpi_scale_trans
            )
            moved = axes.transData + nudge
            look: dict[str, Any] = {"color": colour[key], "marker": marker[key], "transform": moved}
            axes.plot(x, y, linestyle="-" if numeric else "", **look)
            if bars and "se" in rows:
                ends = np.column_stack([y - rows["se"], y + rows["se"], y * np.nan]).ravel()
                axes.update_datalim(np.column_stack([x.repeat(3), ends]))
                axes.plot(x.repeat(3), ends, "_-", color=colour[key], transform=moved, lw=0.8)
            if "n" in rows and (few := (rows["n"] < results.plan.replicates).to_numpy()).any():
                axes.plot(x[few], y[few], linestyle="", markerfacecolor="white", zorder=3, **look)
                partial = True
        for _, rows in cells.groupby("hue") if measure.theory else ():
            _theory(axes, results, measure, rows, joined=numeric and len(rows) > 1)
        if log_x:
            axes.set_xscale("log")
            axes.minorticks_off()
        if not numeric:
            axes.set_xlim(-0.5, len(place) - 0.5)
        if not numeric or log_x or len(place) <= 6:
            shown = layout.levels[:: -(-len(place) // 6) if numeric else 1]
            _ticks(axes, [place[level] for level in shown], shown)

    handles = [Line2D([], [], color=colour[key], marker=marker[key]) for key in shown_series]
    labels = [f"{layout.hue} = {text(key)}" if layout.hue else str(key) for key in shown_series]
    has_bars = bars and any("se" in measure.table for measure in measures)
    notes = [note, f"Method: {methods[0]}." * bool(layout.hue)]
    notes += ["Bars: ± 1 Monte Carlo SE." * has_bars]
    notes += ["Hollow points rest on only some of the replicates." * partial]
    notes += ["Where no replicate is usable there is no point." * int(absent)]
    return _finish(figure, handles, labels, measures, [*notes, layout.note])


@style.styled
def spread(results: Results, measures: Sequence[Measure], raincloud: bool = False) -> Figure:
    """Every replicate's value, as jittered points with their mean or as a raincloud."""
    from matplotlib.patches import Patch

    measures = [_drawable(measure) for measure in measures]
    methods = _methods(results, measures)
    layout = arrange(results, 4 if raincloud or len(measures) > 1 else 6, most_levels=5)
    colour = style.colours(results.methods)
    place = {level: position for position, level in enumerate(layout.levels)}
    slots = len(methods) + 1  # per level of x: one for each method, then a gap
    centres = np.arange(len(place)) * slots + (len(methods) - 1) / 2 - 0.15 * raincloud
    wide = max(1.0, len(place) * len(methods) / (9 if raincloud else 14))
    figure, panels = _grid(results, layout, measures, stretch=min(wide, 2))
    jitter = np.random.default_rng(0)
    thinned = partial = False
    for axes, measure, cells in panels:
        clouds = {}
        for cell, method, values in _replicates(results, measure, list(cells.index), methods):
            # Evenly spaced order statistics keep the distribution's shape and its extremes.
            picks = np.linspace(0, len(values) - 1, min(len(values), MOST_POINTS))
            points = values[picks.round().astype(int)]
            thinned |= len(points) < len(values)
            x = place[cells.loc[cell, "x"]] * slots + methods.index(method)
            if len(values) < results.plan.replicates:
                partial, where = True, axes.get_xaxis_transform()
                axes.text(x, 0.01, f"({len(values)})", transform=where, ha="center", fontsize=6)
            if not len(values):
                continue
            if raincloud and points[0] < points[-1]:  # a constant has no density
                clouds[x] = points
                continue
            x_all = x + jitter.uniform(-0.32, 0.32, len(points))
            axes.scatter(x_all, points, s=7, color=colour[method], alpha=0.5, linewidths=0)
            axes.hlines(values.mean(), x - 0.42, x + 0.42, color="black", lw=1.2)
        if clouds:
            _rainclouds(axes, clouds, [*map(colour.get, methods), "white"] * len(place))
        if measure.theory:
            at = cells.assign(x=centres[cells["x"].map(place)])
            _theory(axes, results, measure, at, joined=False, half=len(methods) / 2 + 0.1)
        axes.set_xlim(centres[0] - slots / 2, centres[-1] + slots / 2)
        _ticks(axes, list(centres), layout.levels)

    points_are = f"{MOST_POINTS} evenly spaced quantiles of the " * thinned + "replicates"
    notes = [f"Points: {points_are}.", "Boxes: quartiles." if raincloud else "Bars: means."]
    notes += ["In brackets: the usable replicates, where not all are." * partial]
    handles = [Patch(color=colour[method]) for method in methods]
    return _finish(figure, handles, methods, measures, [*notes, layout.note])


def _replicates(
    results: Results, measure: Measure, cells: list[int], methods: list[str]
) -> Iterator[tuple[int, str, np.ndarray]]:
    """Each cell's and method's finite values, sorted. Large cells are read one at a time."""
    assert measure.replicates
    for some in [cells] if results.plan.replicates <= 50_000 else [[cell] for cell in cells]:
        groups = measure.replicates(some).groupby(["cell", "method"], observed=True)["value"]
        for (cell, method), values in groups:
            if method in methods:
                yield cell, method, np.sort(values[np.isfinite(values)].to_numpy())


def _rainclouds(axes: Axes, clouds: dict[int, np.ndarray], colours: list[Any]) -> None:
    import ptitprince

    slots, names = [f"slot {x}" for x in range(len(colours))], [f"slot {x}" for x in clouds]
    data = pd.DataFrame(
        {
            "slot": np.repeat(names, [len(points) for points in clouds.values()]),
            "value": np.concatenate(list(clouds.values())),
        }
    )
    labels = axes.get_xlabel(), axes.get_ylabel()
    np.random.seed(0)  # its jitter has no seed of its own
    ptitprince.RainCloud(
        data=data,
        x="slot",
        y="value",
        hue="slot",
        order=slots,
        hue_order=slots,
        palette=dict(zip(slots, colours, strict=True)),
        ax=axes,
        bw=0.35,
        scale="width",
        width_viol=0.9,
        width_box=0.24,
        offset=0.18,
        point_size=2,
        linewidth=0.4,
        box_showfliers=False,
        box_linewidth=0.7,
        box_whiskerprops={"linewidth": 0.7},
        rain_alpha=0.55,
    )
    axes.set(xlabel=labels[0], ylabel=labels[1])


def _measure(results: Results, name: str, table: pd.DataFrame) -> Measure:
    metric = results.study.metric(name)
    return Measure(metric.label, table, metric.theory, metric.theory_label, metric.log)


def _drawable(measure: Measure) -> Measure:
    value = measure.table["value"]
    return replace(measure, table=measure.table.assign(value=value.where(np.isfinite(value))))


def _methods(results: Results, measures: Sequence[Measure]) -> list[str]:
    present = {
        m for found in measures for m in found.table.dropna(subset="value")["method"].unique()
    }
    return [method for method in results.methods if method in present] or list(results.methods)


def _is_geometric(levels: list[Any]) -> bool:
    """Whether levels such as 100, 250 and 1000 are spread more evenly on a log axis."""
    if (
        len(levels) < 3
        or isinstance(levels[0], str)
        or not 0 < 8 * levels[0] <= levels[-1] < np.inf
    ):
        return False
    plain, logged = np.diff(levels), np.diff(np.log(levels))
    return bool(logged.std() / logged.mean() < plain.std() / plain.mean())


def _grid(
    results: Results, layout: Layout, measures: Sequence[Measure], stretch: float = 1
) -> tuple[Figure, list[tuple[Axes, Measure, pd.DataFrame]]]:
    """A row per measure and a column per panel; with only one of either, the other wraps."""
    from matplotlib.ticker import NullFormatter, StrMethodFormatter

    pairs = [(measure, title) for measure in measures for title in layout.panels]
    by_measure = len(layout.panels) == 1
    if by_measure:
        columns = 2 if len(pairs) == 4 else min(len(pairs), 3)
    else:
        columns = layout.columns if len(measures) == 1 else len(layout.panels)
    if stretch > 1 and (by_measure or len(measures) == 1):
        columns = min(columns, 2)
    rows = -(-len(pairs) // columns)
    size = {1: (5.6, 3.8 if rows == 1 else 2.6), 2: (3.7, 3.0)}.get(columns, (2.8, 2.5))
    share = (
        "all"
        if len({m.scale or m.label for m in measures}) == 1
        else "none"
        if by_measure
        else "row"
    )
    figure, grid = style.subplots(rows, columns, (size[0] * stretch, size[1]), sharey=share)
    for spare in grid.flat[len(pairs) :]:
        spare.remove()
    panels = []
    for position, (axes, (measure, title)) in enumerate(zip(grid.flat, pairs, strict=False)):
        axes.grid(axis="y")
        axes.set_title(textwrap.fill(title.replace(" = ", "\xa0=\xa0"), int(size[0] * 12)))
        if by_measure or position % columns == 0:
            axes.set_ylabel(textwrap.fill(measure.label, int(size[1] * 12)))
        if layout.x and position + columns >= len(pairs):
            axes.set_xlabel(results.study.factor_label(layout.x))
        if measure.log:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            wide = measure.table["value"].max() > 12 * measure.table["value"].min()
            axes.yaxis.set_minor_formatter(NullFormatter() if wide else StrMethodFormatter("{x:g}"))
        panels.append((axes, measure, layout.panels[title]))
    return figure, panels


def _theory(
    axes: Axes,
    results: Results,
    measure: Measure,
    cells: pd.DataFrame,
    joined: bool,
    half: float = 0.4,
) -> None:
    assert measure.theory
    x, y = cells["x"].to_numpy(float), [measure.theory(results.cells[i]) for i in cells.index]
    if joined:
        axes.plot(x, y, color=style.GREY, linestyle="--", linewidth=1, zorder=2.5)
    else:
        axes.hlines(y, x - half, x + half, color=style.GREY, linestyle="--", linewidth=1)


def _ticks(axes: Axes, positions: list[float], levels: list[Any]) -> None:
    labels = [textwrap.fill(text(level), 16, max_lines=3) for level in levels]
    crowded = sum(min(len(label), 16) + 1 for label in labels) > axes.bbox.width / 6
    axes.set_xticks(positions, labels, rotation=40 * crowded, ha="right" if crowded else "center")


def _finish(
    figure: Figure,
    handles: list[Any],
    labels: list[str],
    measures: Sequence[Measure],
    notes: list[str],
) -> Figure:
    from matplotlib.lines import Line2D

    if theories := dict.fromkeys(measure.theory_label for measure in measures if measure.theory):
        handles = [*handles, Line2D([], [], color=style.GREY, linestyle="--", linewidth=1)]
        labels = [*labels, " or ".join(theories)]
    style.legend(figure, handles, labels)
    style.footnote(figure, " ".join(filter(None, notes)))
    return figure
