"""Tables rounded for reading, on a page or at the terminal."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with its index as leading columns, unless that only counts the rows."""
    counts_rows = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    if counts_rows:
        return frame
    names = [name or "" for name in frame.index.names]
    return frame.reset_index(names=names, allow_duplicates=True)


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """Every entry as text, with a column `x_se` in brackets after `x`."""
    names = [str(name) for name in frame.columns]
    columns = [column for _, column in frame.items()]
    shown = []
    for name, column in zip(names, columns, strict=True):
        if name.endswith("_se") and name.removesuffix("_se") in names:
            continue
        if f"{name}_se" in names:
            pairs = zip(column, columns[names.index(f"{name}_se")], strict=True)
            shown.append(pd.Series([_with_se(*pair) for pair in pairs], name=f"{name} (SE)"))
        else:
            shown.append(pd.Series(_column(column), name=name))
    return pd.concat(shown, axis=1)


def plain(frame: pd.DataFrame) -> str:
    """A table as aligned text, for the terminal and for results' `summary()`."""
    if frame.empty:
        return "(none)"
    columns = []
    for name, column in readable(with_index(frame)).items():
        entries = [str(name), *column]
        pad = str.ljust if is_words(column) else str.rjust
        width = max(map(len, entries))
        columns.append([pad(entry, width) for entry in entries])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def is_words(column: pd.Series) -> bool:
    """Whether a column of `readable` is set flush left, as opposed to numbers."""
    return any(re.match(r"(?!-?inf\b)([^\W\d]|\()", entry) for entry in column)


def _column(column: pd.Series) -> list[str]:
    if not pd.api.types.is_float_dtype(column):
        return [_entry(value) for value in column]
    values = column.to_numpy(float, na_value=np.nan)
    finite = values[np.isfinite(values)]
    # As few decimals as say it all, for the levels of a factor; otherwise three.
    decimals = next((d for d in range(5) if np.array_equal(finite, finite.round(d))), 3)
    exact = np.array_equal(finite, finite.round(decimals)) and (abs(finite) < 1e9).all()
    return [f"{x:z.{decimals}f}" if exact and x == x else _number(x, decimals) for x in values]


def _entry(value: Any) -> str:
    if isinstance(value, float):
        return _number(value, 0 if value.is_integer() else 3)
    return "" if value is None or value is pd.NA else str(value)


def _number(value: float, decimals: int) -> str:
    if math.isnan(value):
        return ""
    if value != 0 and not 0.01 <= abs(value) < 1e9:  # two digits, whatever the unit
        return f"{value:.{2 if abs(value) < 1 else 4}g}"
    return f"{value + 0:.{decimals}f}"


def _with_se(value: float, se: float) -> str:
    if not (math.isfinite(value) and math.isfinite(se)):
        return _number(value, 3)
    if 0 < se < 1e-5 and abs(value) < 0.01:
        return f"{value:z.3g} ({se:.2g})"
    decimals = min(max(3, 1 - math.floor(math.log10(se))), 6) if se > 0 else 3
    return f"{value:z.{decimals}f} ({se:.{decimals}f})"
