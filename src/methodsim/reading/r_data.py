"""R's data files. rdata parses them without running R; this says what R's classes mean."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.reading.sheet import FileOptions, Sheet
from methodsim.reading.typed import from_frame

Attributes = Mapping[str, Any]


def read_r(path: Path, options: FileOptions) -> Sheet:
    """The data frame or matrix in an .rds file, or the one that `sheet` names in a workspace."""
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": _data_frame,
        "Date": _dates,
        "POSIXct": _times,
        "integer64": _long_integers,
        "haven_labelled_spss": _without_declared_gaps,
    }
    # It warns of each class that it reads as its parent class, such as a tibble.
    with warnings.catch_warnings(action="ignore"):
        content = rdata.read_rda(path, constructor_dict=classes, default_encoding=options.encoding)
    objects = content if isinstance(content, dict) else {path.stem: content}
    tables = {str(name): item for name, item in objects.items() if getattr(item, "ndim", 0) == 2}
    if not tables:
        raise InputError(f"{path} holds no data frame or matrix.")
    if objects is content and path.suffix.lower() == ".rds" and not options.sheet:
        raise InputError(f"{path} holds a list; set `sheet` to one of {listing(tables)}.")
    name = options.sheet or next(iter(tables))
    if name not in tables:
        raise InputError(f"{path} has no table {name!r}. {suggest(name, tables)}")
    if len(tables) > 1 and not options.sheet:
        raise InputError(f"{path} has several tables ({listing(tables)}); set `sheet`.")
    return from_frame(path, _as_frame(tables[name]), options)


def _as_frame(table: Any) -> pd.DataFrame:
    frame = table.to_pandas() if hasattr(table, "dims") else pd.DataFrame(table)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"V{number + 1}" for number in frame.columns]
    # Row names become a column without a header, as in write.csv.
    return frame.rename_axis(index=None if pd.api.types.is_integer_dtype(frame.index) else "")


def _data_frame(columns: Any, attributes: Attributes) -> pd.DataFrame:
    from rdata.conversion import dataframe_constructor

    def plain(column: Any) -> Any:
        if hasattr(column, "dims"):  # a vector with names
            column = column.to_numpy()
        return column[:, 0] if getattr(column, "shape", ())[1:] == (1,) else column  # from scale()

    if isinstance(columns, Mapping):
        columns = {name: plain(column) for name, column in columns.items()}
    return dataframe_constructor(columns, attributes)


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _dates(days: Any, _: Attributes) -> Any:
    return pd.to_datetime(_floats(days), unit="D").date.tolist()


def _times(seconds: Any, attributes: Attributes) -> Any:
    """As the clock showed them in their own time zone, or in UTC if they name none."""
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return pd.to_datetime(_floats(seconds), unit="s", utc=True).tz_convert(zone).tz_localize(None)


def _long_integers(bits: Any, _: Attributes) -> Any:
    """bit64 keeps each in the bits of a double, and the smallest stands for NA."""
    numbers = np.asarray(bits, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(numbers, numbers == np.iinfo(np.int64).min)


def _without_declared_gaps(codes: Any, attributes: Attributes) -> Any:
    column = pd.Series(codes)
    declared = column.isin(attributes.get("na_values", []))
    if "na_range" in attributes:
        declared |= column.between(*attributes["na_range"])
    return column.mask(declared).array
