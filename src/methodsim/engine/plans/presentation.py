"""Check how a study is to be shown, as far as its plan can tell."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from methodsim.core.design import label
from methodsim.core.errors import InputError, suggest
from methodsim.core.presentation import FigureEntry, FigureKind, Style, TableEntry, View, spelled
from methodsim.core.settings import validate
from methodsim.engine.plan import StudyPlan

TABLE_PARTS = ("method", "measure", "parameter")
TAKEN = ("methods", "report")  # stems of other files


def with_style(plan: StudyPlan, settings: Mapping[str, Any], where: str) -> StudyPlan:
    """`plan` with these settings on top of its own style."""
    given = checked_style(settings, where)
    for position, name in enumerate(order := given.get("order", [])):
        if name not in plan.labels or name in order[:position]:
            hint = "It is repeated." if name in plan.labels else suggest(name, plan.labels)
            raise InputError(f"{where}.order: {name!r} is no further method. {hint}")
    for name, known in given.get("levels", {}).items():
        if name not in plan.cells[0].labels:
            hint = suggest(name, plan.cells[0].labels)
            raise InputError(f"{where}.levels: unknown factor {name!r}. {hint}")
        for level in known:
            _check_level(plan, name, level, f"{where}.levels")
    for key in given.keys() & {"labels", "levels"}:
        given[key] = plan.style.get(key, {}) | given[key]
    labels = [given.get("labels", {}).get(method, method) for method in plan.labels]
    if len(set(labels)) < len(labels):
        raise InputError(f"{where}.labels: two methods would have the same label.")
    return replace(plan, style=plan.style | given)


def checked_style(settings: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Those that are given, as a plan holds them."""
    style = validate(Style, settings, where)
    if style.font:
        from methodsim.plotting.fonts import require

        require(style.font, f"{where}.font")
    return style.model_dump(mode="json", exclude_unset=True)


def with_view(plan: StudyPlan, view: View, where: str) -> StudyPlan:
    """`plan` with this choice of factors for its figures, if one is made."""
    named = [*filter(None, [view.x]), *(view.panels or []), *view.at]
    if not named and view.panels is None:
        return plan
    _check_places(named, plan.swept, where)
    held = {name: label(level) for name, level in view.at.items()}
    if not any(all(cell.labels[k] == v for k, v in held.items()) for cell in plan.cells):
        raise InputError(f"{where}.at: no cell has {held}.")
    return replace(plan, view={"x": view.x, "panels": view.panels, "at": held})


def with_extras(
    plan: StudyPlan,
    tables: Mapping[str, TableEntry],
    figures: Mapping[str, FigureEntry],
    where: str,
) -> StudyPlan:
    """`plan` with the tables and figures that its config asks for, each by its file's stem."""
    for section, names in (("tables", tables), ("figures", figures)):
        for name in names:
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise InputError(f"{where}.{section}: {name!r} names a file; use letters, _ and -.")
            if name.lower() in TAKEN or (section == "figures" and name in plan.figures):
                raise InputError(f"{where}.{section}: the name {name!r} is taken by another file.")
    for name, table in tables.items():
        check_table(plan, table, f"{where}.tables.{name}")
    for name, figure in figures.items():
        with_view(plan, figure, f"{where}.figures.{name}")
        if not figure.kind and name not in get_args(FigureKind):
            hint = suggest(name, get_args(FigureKind))
            raise InputError(f"{where}.figures.{name} needs a `kind`. {hint}")
    return replace(
        plan,
        tables={name: table.model_dump(mode="json") for name, table in tables.items()},
        extra_figures={name: figure.model_dump(mode="json") for name, figure in figures.items()},
    )


def check_table(plan: StudyPlan, table: TableEntry, where: str) -> None:
    factors = list(plan.cells[0].labels)
    _check_places([*table.rows, *table.columns], [*factors, *TABLE_PARTS], where, "a factor")
    _check_places(list(table.at), [*factors, "method"], f"{where}.at", "a factor")
    for name, levels in table.at.items():
        for level in levels if isinstance(levels, list) else [levels]:
            _check_level(plan, name, spelled(level), f"{where}.at")


def _check_places(
    named: list[str], known: list[str], where: str, what: str = "a swept factor"
) -> None:
    for position, name in enumerate(named):
        if name not in known:
            raise InputError(f"{where}: {name!r} is not {what}. {suggest(name, known)}")
        if name in named[:position]:
            raise InputError(f"{where}: {name!r} has more than one place.")


def _check_level(plan: StudyPlan, name: str, level: str, where: str) -> None:
    found = plan.labels if name == "method" else [spelled(c.labels[name]) for c in plan.cells]
    if level not in found:
        raise InputError(f"{where}: {level!r} is not a level of {name}. {suggest(level, found)}")
