"""From a design's levels to its cells, in an order that the config cannot change."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from methodsim.core.errors import InputError, listing, suggest
from methodsim.core.settings import Settings, validate

MAX_CELLS = 10_000


def expand(
    model: type[Settings],
    design: Mapping[str, Any],
    exclude: Sequence[Mapping[str, Any]],
    where: str,
) -> tuple[list[Settings], list[str]]:
    """The sorted cells of a design, and the factors that it sweeps."""
    levels = {name: _levels(model, name, design[name], f"{where}.design") for name in design}
    size = math.prod(map(len, levels.values()))
    if size > MAX_CELLS:
        raise InputError(
            f"{where}.design has {size:,} cells; the limit is {MAX_CELLS:,}. "
            "Use fewer levels, or split it into several studies."
        )
    for name, values in levels.items():
        _refuse_repeats(values, f"{where}.design.{name}")
    rules = [_exclusion(model, rule, levels, f"{where}.exclude") for rule in exclude]
    cells: dict[tuple[Any, ...], tuple[Settings, dict[str, Any]]] = {}
    for combination in product(*levels.values()):
        raw = dict(zip(levels, combination, strict=True))
        if any(all(raw[name] in banned for name, banned in rule.items()) for rule in rules):
            continue
        cell = validate(model, raw, f"{where}.design")
        key = tuple(_rank(getattr(cell, name)) for name in model.model_fields)
        if key in cells:
            name = next(name for name in raw if raw[name] != cells[key][1][name])
            raise InputError(f"{where}.design.{name}: the level {raw[name]!r} is repeated.")
        cells[key] = cell, raw
    if not cells:
        raise InputError(f"{where}.exclude leaves no cell.")
    ordered = [cells[key][0] for key in sorted(cells)]
    swept = [
        name
        for name in model.model_fields
        if len(levels.get(name, ())) > 1 and len({label(getattr(c, name)) for c in ordered}) > 1
    ]
    return ordered, swept


def label(level: Any) -> Any:
    """A level as it stands in a table: itself if it is a single value, else short text."""
    if isinstance(level, BaseModel) and hasattr(level, "name"):
        return level.name
    if isinstance(level, BaseModel | Mapping):
        return ", ".join(f"{key}={label(value)}" for key, value in sorted(dict(level).items()))
    if isinstance(level, list | tuple):
        nested = any(isinstance(item, list | tuple) for item in level)
        parts = (f"{item:.15g}" if isinstance(item, float) else str(label(item)) for item in level)
        return ("; " if nested else " ").join(parts)
    return "none" if level is None else level  # as a gap, pandas would drop it from every group


def _rank(level: Any) -> tuple[int, Any]:
    """A sort key under which numbers, text and vectors can meet."""
    if isinstance(level, int | float):
        return 0, level
    if isinstance(level, list | tuple):
        return 2, tuple(map(_rank, level))
    return 1, str(label(level))


def _levels(model: type[Settings], name: str, value: Any, where: str) -> list[Any]:
    if name not in model.model_fields:
        raise InputError(f"{where}: unknown factor {name!r}. {suggest(name, model.model_fields)}")
    if value == []:
        raise InputError(f"{where}.{name} is an empty list.")
    # A list sweeps if its items could be levels; `beta: [.6, .5]` is one vector.
    depths = _depths(model.model_fields[name].annotation)
    return value if isinstance(value, list) and _depth(value[0]) in depths else [value]


def _depth(value: Any) -> int:
    return 1 + _depth(value[0]) if isinstance(value, list) and value else 0


def _depths(annotation: Any) -> set[int]:
    """How deeply a level of this type may be nested."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _depths(arguments[0])
    if origin in (Union, UnionType):
        return set().union(*(_depths(kind) for kind in arguments if kind is not type(None)))
    if origin in (list, tuple):
        return {depth + 1 for depth in _depths(arguments[0])}
    return {0, 1, 2} if annotation is Any else {0}


def _refuse_repeats(values: list[Any], where: str) -> None:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise InputError(f"{where}: the level {value!r} is repeated.")


def _exclusion(
    model: type[Settings], rule: Mapping[str, Any], levels: Mapping[str, list[Any]], where: str
) -> dict[str, list[Any]]:
    """The levels that one `exclude` entry names. A level that is a mapping goes by its name."""
    banned: dict[str, list[Any]] = {}
    for name, value in rule.items():
        if name not in levels:
            raise InputError(f"{where}: {name!r} is not in the design. {suggest(name, levels)}")
        names = [v.get("name", v) if isinstance(v, Mapping) else v for v in levels[name]]
        for level in _levels(model, name, value, where):
            if level not in names:
                raise InputError(
                    f"{where}: {level!r} is not a level of {name} (it has {listing(names)})."
                )
            banned.setdefault(name, []).append(levels[name][names.index(level)])
    return banned
