"""A design's conditions, from a table with a row per cell and a column per factor."""

import re
from pathlib import Path
from typing import Any

from methodsim.core.design import takes_vectors
from methodsim.core.errors import InputError, suggest
from methodsim.core.settings import Settings


def read_conditions(path: str, model: type[Settings]) -> list[dict[str, Any]]:
    """An empty cell is the factor's default. A vector is its values with spaces between them."""
    from methodsim.reading import read_sheet

    if not Path(path).is_file():
        raise InputError(f"there is no file {path!r} in {Path.cwd()}")
    sheet = read_sheet(path)
    exact = [name for name in model.model_fields if name in sheet.names]
    others = [n for n in model.model_fields if n not in exact and sheet.has(n)]
    # `N` in the header is the factor N, even if there is also one called n.
    factors = {sheet.position(name): name for name in [*others, *exact]}
    for position, name in enumerate(sheet.names):
        if position not in factors and name:  # R writes its row numbers under no name
            hint = suggest(name, model.model_fields)
            raise InputError(f"{path}: the column {name!r} is no factor. {hint}")
    rows: dict[Any, dict[str, Any]] = {}
    for name in factors.values():
        field = model.model_fields[name]
        is_text = field.annotation is str or isinstance(field.default, str | bool)
        texts = sheet.labels(name)
        vectors = takes_vectors(model, name) and texts.str.contains(r"[\s\[]").any()
        numeric = sheet.is_numeric(name) and not (is_text or vectors)
        for line, value in (sheet.numbers(name) if numeric else texts).items():
            row = rows.setdefault(line, {})
            if value == value:
                row[name] = _vector(value) if vectors else _whole(value)
    if not rows:
        raise InputError(f"{path} has no conditions.")
    return list(rows.values())


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _vector(text: str) -> Any:
    try:
        values = [_whole(float(word)) for word in re.split(r",?\s+", text.strip("[]() "))]
    except ValueError:
        return text
    return values if len(values) > 1 or "[" in text else values[0]
