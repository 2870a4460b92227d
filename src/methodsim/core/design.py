"""From a design's levels to its cells, in an order that the config cannot change."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from types import UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from pydantic import BaseModel, Field, PositiveFloat, model_validator

from methodsim.core.errors import InputError, listing, suggest
from methodsim.core.settings import Settings, validate

MAX_CELLS = 10_000
RESERVED_COLUMNS = {"cell", "dataset_id", "replicate", "method", "status", "message", "n"}
RESERVED_COLUMNS |= {"n_failed", "parameter", "seed", "file"}

Row = dict[str, Any]  # a cell's levels, as the config spells them
Rules = Sequence[Mapping[str, Any]]


class Range(Settings):
    """Evenly spaced levels, as in `{from: 0, to: 1, by: 0.25}`."""

    start: float = Field(alias="from")
    to: float
    by: PositiveFloat | None = None
    length: int | None = Field(None, ge=2, le=MAX_CELLS)
    log: bool = False

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if (self.by is None) == (self.length is None):
            raise ValueError("a range needs either `by` or `length`.")
        if self.to <= self.start:
            raise ValueError("`to` must lie above `from`.")
        if self.log and (self.by or self.start <= 0):
            raise ValueError("with `log`, a range needs `length`, and `from` above 0.")
        if self.by and (self.to - self.start) / self.by > MAX_CELLS:
            raise ValueError(f"the range has more than {MAX_CELLS:,} levels.")
        return self

    def levels(self, whole: bool) -> list[float]:
        """On a log scale, `whole` rounds them to whole numbers."""
        span = self.to - self.start
        count = self.length or math.floor(span / (self.by or 1) + 1e-9) + 1
        if self.log:
            found = [self.start * (self.to / self.start) ** (i / (count - 1)) for i in range(count)]
            found = [float(round(x)) if whole else float(f"{x:.4g}") for x in found]
        else:
            # Rounded, so that the third step of .1 is the level .3 of any other config.
            step, digits = self.by or span / (count - 1), 11 - math.floor(math.log10(span))
            found = [round(self.start + i * step, digits) for i in range(count)]
        return [int(x) if x.is_integer() else x for x in dict.fromkeys(found)]


@dataclass(frozen=True)
class Design:
    """Sorted `cells`, each with the row that it came from, and the factors that they sweep."""

    model: type[Settings]
    cells: list[Settings]
    rows: list[Row]
    levels: dict[str, list[Any]]
    swept: list[str]

    def matching(self, rules: Rules, where: str) -> list[bool]:
        """Per cell, whether it matches every key of one of the `rules`."""
        named = [_exclusion(self.model, rule, self.levels, where) for rule in rules]
        return [_matches(row, named) for row in self.rows]


def expand(
    model: type[Settings],
    design: Mapping[str, Any],
    where: str,
    conditions: Rules = (),
    exclude: Rules = (),
    one_at_a_time: bool = False,
) -> Design:
    """Cross the levels of `design` with each other and with the `conditions`, less `exclude`.

    With `one_at_a_time`, the first levels are the base, and only one factor leaves it in a cell.
    """
    levels = {name: levels_of(model, name, design[name], f"{where}.design") for name in design}
    counts = [len(values) for values in levels.values()]
    size = 1 + sum(counts) - len(counts) if one_at_a_time else math.prod(counts)
    if (size := size * max(len(conditions), 1)) > MAX_CELLS:
        raise InputError(
            f"{where}.design has {size:,} cells; the limit is {MAX_CELLS:,}. "
            "Use fewer levels, or split it into several studies."
        )
    crossed = list(_one_at_a_time(levels) if one_at_a_time else _crossed(levels))
    listed = _complete(model, conditions, design, f"{where}.conditions")
    for name in listed[0]:
        levels[name] = list({repr(row[name]): row[name] for row in listed}.values())
    rules = [_exclusion(model, rule, levels, f"{where}.exclude") for rule in exclude]
    cells: dict[tuple[Any, ...], tuple[Settings, Row]] = {}
    for row in (condition | rest for condition in listed for rest in crossed):
        if _matches(row, rules):
            continue
        cell = validate(model, row, f"{where}.design")
        key = order(cell)
        if key in cells:
            for name in (name for name in design if row[name] != cells[key][1][name]):
                raise InputError(f"{where}.design.{name}: the level {row[name]!r} is repeated.")
            raise InputError(f"{where}.conditions: the condition {row} is repeated.")
        cells[key] = cell, row
    if not cells:
        raise InputError(f"{where}.exclude leaves no cell.")
    ordered = [cells[key] for key in sorted(cells)]
    swept = [
        name
        for name in model.model_fields
        if len(levels.get(name, ())) > 1 and len({label(getattr(c, name)) for c, _ in ordered}) > 1
    ]
    return Design(model, [cell for cell, _ in ordered], [row for _, row in ordered], levels, swept)


def order(cell: Settings) -> tuple[Any, ...]:
    """The key by which cells are sorted."""
    return tuple(_rank(getattr(cell, name)) for name in type(cell).model_fields)


def with_own_conditions(own: Rules, conditions: Rules, design: Mapping[str, Any]) -> list[Row]:
    """`conditions`, crossed with a study's `own` in the factors that a config does not name."""
    named = {*design, *(name for condition in conditions for name in condition)}
    rests = [{name: level for name, level in row.items() if name not in named} for row in own]
    distinct = {repr(rest): rest for rest in rests}.values()
    return [rest | dict(condition) for rest in distinct for condition in conditions or [{}]]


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
    if level is None:
        return "none"  # as a gap, pandas would drop it from every group
    return level if isinstance(level, int | float) else str(level)


def levels_of(model: type[Settings], name: str, value: Any, where: str) -> list[Any]:
    """The levels that a config gives a factor or an option: a list, a range or a single value."""
    if name not in model.model_fields:
        raise InputError(f"{where}: unknown factor {name!r}. {suggest(name, model.model_fields)}")
    if value == []:
        raise InputError(f"{where}.{name} is an empty list.")
    field = model.model_fields[name]
    if isinstance(value, Mapping) and {"from", "to"} <= value.keys():
        whole = field.annotation in (int, int | None) or type(field.default) is int
        return validate(Range, value, f"{where}.{name}").levels(whole and value["from"] >= 1)
    # A list sweeps if its items could be levels; `beta: [.6, .5]` is one vector.
    if not (isinstance(value, list) and _depth(value[0]) in _depths(field.annotation)):
        return [value]
    for position, level in enumerate(value):
        if level in value[:position]:
            raise InputError(f"{where}.{name}: the level {level!r} is repeated.")
    return value


def takes_vectors(model: type[Settings], name: str) -> bool:
    """Whether a level of this factor may be a list."""
    return max(_depths(model.model_fields[name].annotation)) > 0


def _crossed(levels: Mapping[str, list[Any]]) -> Iterator[Row]:
    return (dict(zip(levels, values, strict=True)) for values in product(*levels.values()))


def _one_at_a_time(levels: Mapping[str, list[Any]]) -> Iterator[Row]:
    base = {name: values[0] for name, values in levels.items()}
    yield base
    for name, values in levels.items():
        yield from (base | {name: level} for level in values[1:])


def _complete(
    model: type[Settings], conditions: Rules, design: Mapping[str, Any], where: str
) -> list[Row]:
    """The conditions, each with every factor that any of them names."""
    defaults = {}
    for name in dict.fromkeys(name for condition in conditions for name in condition):
        if name not in model.model_fields:
            hint = suggest(name, model.model_fields)
            raise InputError(f"{where}: unknown factor {name!r}. {hint}")
        if name in design:
            raise InputError(f"{where}: {name!r} is also in `design`; give it in only one.")
        field = model.model_fields[name]
        if field.is_required() and not all(name in condition for condition in conditions):
            raise InputError(f"{where}: {name!r} has no default, so every condition needs it.")
        defaults[name] = field.get_default(call_default_factory=True)
    return [defaults | dict(condition) for condition in conditions] or [{}]


def _rank(level: Any) -> tuple[int, Any]:
    """A sort key under which numbers, text and vectors can meet."""
    if isinstance(level, int | float):
        return 0, level
    if isinstance(level, list | tuple):
        return 2, tuple(map(_rank, level))
    return 1, str(label(level))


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


def _matches(row: Row, rules: Sequence[Mapping[str, list[Any]]]) -> bool:
    return any(all(row[name] in named for name, named in rule.items()) for rule in rules)


def _exclusion(
    model: type[Settings], rule: Mapping[str, Any], levels: Mapping[str, list[Any]], where: str
) -> dict[str, list[Any]]:
    """The levels that one `exclude` entry names. A level that is a mapping goes by its name."""
    banned: dict[str, list[Any]] = {}
    for name, value in rule.items():
        if name not in levels:
            raise InputError(f"{where}: {name!r} is not in the design. {suggest(name, levels)}")
        names = [v.get("name", v) if isinstance(v, Mapping) else v for v in levels[name]]
        for level in levels_of(model, name, value, where):
            if level not in names:
                raise InputError(
                    f"{where}: {level!r} is not a level of {name} (it has {listing(names)})."
                )
            banned.setdefault(name, []).append(levels[name][names.index(level)])
    return banned
