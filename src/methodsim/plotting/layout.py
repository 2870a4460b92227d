"""Which cells of a sweep a figure shows, and where.

One factor goes along the horizontal axis, and others get panels while there is room. The rest
are held at one level, never averaged over, so that every point is a cell of the tables.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from methodsim.engine.results import Results

MOST_SERIES = 8


@dataclass(frozen=True)
class Layout:
    x: str | None
    levels: list[Any]  # of x
    hue: str | None  # a factor that takes the colours, when there is only one method
    panels: dict[str, pd.DataFrame]  # by title: its cells, with their `x` and `hue`
    columns: int
    note: str


def arrange(
    results: Results, most_panels: int, most_levels: int = 10**6, hue_is_free: bool = False
) -> Layout:
    design, view = results.design, results.plan.view
    free = [name for name in results.plan.swept if name not in view["at"]]
    held = dict(view["at"])
    for name, level in held.items():
        design = design[design[name].isin([level, text(level)])]
    unplaced = [name for name in free if name not in (view["panels"] or [])]
    x = view["x"] or (results.study.x if results.study.x in unplaced else None)
    x = x or max(unplaced, key=lambda name: design[name].nunique(), default=None)
    others = [name for name in free if name != x]
    hue = None
    if hue_is_free and view["panels"] is None:
        hue = next((name for name in others if design[name].nunique() <= MOST_SERIES), None)
    others = [name for name in others if name != hue]

    thinned: list[str] = []
    faceted: list[str] = []
    room = most_panels
    for name in others if view["panels"] is None else view["panels"]:
        if not faceted and room > 1 and design[name].nunique() > room:
            design = _thin(design, name, room, thinned)
        if design[name].nunique() <= room:
            faceted.append(name)
            room //= design[name].nunique()
    for name in others:
        if name not in faceted:
            # The middle one of the levels that the most cells have.
            counts = design[name].value_counts(sort=False)
            fullest = [level for level in _levels(design, name) if counts[level] == counts.max()]
            held[name] = fullest[len(fullest) // 2]
            design = design[design[name] == held[name]]
    if x and design[x].nunique() > most_levels:
        design = _thin(design, x, most_levels, thinned)

    if view["panels"] is None:  # the last one runs across the page
        faceted.sort(key=lambda name: design[name].nunique() * (design[name].nunique() <= 5))

    cells = pd.DataFrame(
        {"x": design[x] if x else "", "hue": design[hue] if hue else ""}, index=design.index
    )
    panels = {"": cells}
    if faceted:
        groups = design.groupby(faceted, sort=True)
        panels = {_title(dict(zip(faceted, k, strict=True))): cells.loc[g.index] for k, g in groups}
    notes = [f"At {_title(held)}."] if held else []
    notes += thinned
    if notes:
        notes.append("The tables hold every cell.")
    across = design[faceted[-1]].nunique() if faceted else 1
    columns = (
        across if len(faceted) > 1 and (2 < across <= 5 or len(panels) == 4) else _wrap(len(panels))
    )
    return Layout(x, _levels(design, x) if x else [""], hue, panels, columns, " ".join(notes))


def text(level: Any) -> str:
    return f"{level:.6g}" if isinstance(level, float) else str(level)


def _levels(design: pd.DataFrame, name: str) -> list[Any]:
    levels = design[name].unique().tolist()
    return sorted(levels) if pd.api.types.is_numeric_dtype(design[name]) else levels


def _title(levels: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {text(level)}" for name, level in levels.items())


def _wrap(panels: int) -> int:
    return panels if panels <= 4 else 3 if panels in (5, 6, 9) else 4


def _thin(design: pd.DataFrame, name: str, most: int, notes: list[str]) -> pd.DataFrame:
    levels = _levels(design, name)
    notes.append(f"{most} of the {len(levels)} levels of {name} are shown.")
    shown = [levels[i] for i in np.linspace(0, len(levels) - 1, most).round().astype(int)]
    return design[design[name].isin(shown)]
