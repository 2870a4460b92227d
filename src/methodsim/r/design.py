"""A script's design, as factors and conditions."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, create_model

from methodsim.core.design import RESERVED_COLUMNS
from methodsim.core.settings import Settings

Number = int | float | Literal["Inf", "-Inf"] | None


class Design:
    """Repeated rows, as `expandDesign` makes them, are one cell with all their replications.

    Attributes:
        names: From each factor's name in the tables to its name in the script.
        cell: The model of a cell. It has no defaults, so the order of the rows changes no seed.
        conditions: The script's cells.
    """

    def __init__(
        self,
        levels: Mapping[str, list[Any]],
        listed: Collection[str],
        replications: Sequence[int],
    ) -> None:
        self.names = {_factor_name(name, levels): name for name in levels}
        fields: dict[str, Any] = {
            factor: (_type_of(levels[name], name in listed), Field(title=name))
            for factor, name in self.names.items()
        }
        self.cell = create_model("Cell", __base__=Settings, **fields)
        self._counts: Counter[tuple[Any, ...]] = Counter()
        for row, count in enumerate(replications):
            self._counts[tuple(_level(column[row]) for column in levels.values())] += int(count)
        self.conditions = [dict(zip(self.names, row, strict=True)) for row in self._counts]
        self._most = max(self._counts.values())

    def replicates(self, cell: Settings) -> int:
        """A cell that the script lacks gets as many as any of its own."""
        return self._counts.get(tuple(dict(cell).values()), self._most)

    def in_r(self, cell: Settings) -> dict[str, Any]:
        return {self.names[factor]: level for factor, level in cell}


def _factor_name(name: str, others: Collection[str]) -> str:
    """The script's own, with an underscore behind it if the tables or a cell's model need that."""
    factor = f"x{name}" if name.startswith("_") else name
    while factor in RESERVED_COLUMNS or hasattr(Settings, factor) or factor in {*others} - {name}:
        factor += "_"
    return factor


def _level(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    if math.isnan(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _type_of(levels: list[Any], is_listed: bool) -> Any:
    if is_listed:  # only the script knows what these labels stand for
        return Literal[tuple(dict.fromkeys(levels))]
    if any(isinstance(level, bool) for level in levels):
        return bool | None
    if any(isinstance(level, str) for level in levels):
        return str | None
    return Number
