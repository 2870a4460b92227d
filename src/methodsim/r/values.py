"""What Python's values are in R, and R's in Python. docs/coming-from-r.md has the table."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from methodsim.core.errors import InputError
from methodsim.core.scores import Estimate, PValue
from methodsim.r import wire
from methodsim.r.wire import DOUBLE, INTEGER, LIST, LOGICAL, NA_INTEGER, TEXT, Vector, texts

LARGEST_EXACT = 2**53  # of whole numbers, as doubles


def to_r(value: Any) -> Vector | None:
    """Python's own whole numbers become doubles, as they are when typed in R."""
    if value is None or isinstance(value, Vector):
        return value
    if isinstance(value, bytes):
        return Vector(wire.RAW, np.frombuffer(value, np.uint8))
    if isinstance(value, np.ndarray):
        return _array(value)
    if isinstance(value, pd.DataFrame):
        return _frame(value)
    if isinstance(value, pd.Series):
        return _with(_column(value), names=_labels(value.index))
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return _column(pd.Series(value))
    if (named := _as_mapping(value)) is not None:
        items = [to_r(item) for item in named.values()]
        return Vector(LIST, items, {"names": texts(map(str, named))})
    if isinstance(value, list | tuple | range):
        return _sequence(list(value))
    if hasattr(value, "toarray"):  # one of scipy's sparse matrices
        return _array(value.toarray())
    if isinstance(value, str | Path | int | float | complex | np.generic):
        return _sequence([str(value) if isinstance(value, Path) else value])
    raise InputError(
        f"a {type(value).__name__} cannot be passed to R. Use numbers, text, arrays or data "
        "frames, alone or in dicts and lists."
    )


def from_r(value: Vector | None, inside: bool = False) -> Any:
    """A vector of one element is a scalar. `inside` a list it is one even if it has a name."""
    if value is None:
        return None
    classes, names = value.attribute("class") or (), value.attribute("names")
    if "data.frame" in classes:
        return _data_frame(value)
    if value.kind == LIST:
        items = [from_r(item, True) for item in value.values]
        if names is None:
            return items
        if len(set(names)) < len(names):
            raise InputError(f"a list from R needs a name of its own for each element: {names}")
        named = dict(zip(names, items, strict=True))
        if "Estimate" in classes:
            return Estimate(**named)
        return PValue(**named) if "PValue" in classes else named
    values, shape = _values(value), value.attribute("dim")
    if shape is not None and len(shape) > 1:
        array = np.asarray(values).reshape(shape, order="F").copy()
        labels = [part and part.values for part in value.attribute("dimnames") or ()]
        return pd.DataFrame(array, *labels) if array.ndim == 2 and any(labels) else array
    is_named = names and names != [str(row + 1) for row in range(len(names))]
    if is_named and (len(values) > 1 or not inside):
        return pd.Series(values, names)
    if len(values) != 1 or "AsIs" in classes:
        return values
    single = values[0]
    return single.item() if isinstance(single, np.generic) else single


def _as_mapping(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping | BaseModel):
        return dict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value._asdict() if hasattr(value, "_asdict") else None


def _with(vector: Vector, **attributes: Vector | None) -> Vector:
    given = {name: value for name, value in attributes.items() if value}
    return vector._replace(attributes=vector.attributes | given)


def _labels(index: pd.Index) -> Vector | None:
    return None if index.equals(pd.RangeIndex(len(index))) else texts(map(str, index))


def _sequence(items: list[Any]) -> Vector:
    """A vector if the items are scalars of one kind or missing, and else a list."""
    missing = np.array([_is_missing(item) for item in items], bool)
    present = [item for item, absent in zip(items, missing, strict=True) if not absent]
    if present and all(isinstance(item, str) for item in present):
        return texts(None if absent else item for item, absent in zip(items, missing, strict=True))
    if not all(np.isscalar(item) and not isinstance(item, str | bytes) for item in present):
        return Vector(LIST, [to_r(item) for item in items])
    known = np.array(present)
    if known.dtype.kind == "O":  # whole numbers beyond 64 bits
        return _sequence([None if _is_missing(item) else str(item) for item in items])
    values = np.zeros(len(items), known.dtype)
    values[~missing] = known
    vector = _flat(values, missing)
    return _flat(values.astype(float), missing) if vector.kind == INTEGER else vector


def _is_missing(item: Any) -> bool:
    return item is None or item is pd.NA or (isinstance(item, float) and item != item)


def _array(array: np.ndarray) -> Vector:
    missing = np.ma.getmaskarray(array).ravel("F")
    vector = _flat(np.asarray(array).ravel("F"), missing)
    return _with(vector, dim=Vector(INTEGER, array.shape)) if array.ndim > 1 else vector


def _flat(values: np.ndarray, missing: np.ndarray) -> Vector:
    kind = values.dtype.kind
    if kind == "b":
        return Vector(LOGICAL, np.where(missing, NA_INTEGER, values))
    if kind in "iu":
        largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
        if largest < 2**31:
            return Vector(INTEGER, np.where(missing, NA_INTEGER, values.astype(np.int32)))
        if largest > LARGEST_EXACT:  # such as long IDs, whose last digits a double would lose
            return texts(np.where(missing, None, values.astype(str)).tolist())  # type: ignore[call-overload]
    if kind in "iuf":
        doubles = values.astype(float)
        doubles.view(np.uint64)[missing | np.isnan(doubles)] = wire.NA_DOUBLE
        return Vector(DOUBLE, doubles)
    if kind == "c":
        return Vector(wire.COMPLEX, np.where(missing, np.nan, values))
    if kind == "M":
        seconds = _flat((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"), missing)
        return _with(seconds, tzone=texts(["UTC"]), **{"class": texts(["POSIXct", "POSIXt"])})
    if kind == "m":
        seconds = _flat(values / np.timedelta64(1, "s"), missing)
        return _with(seconds, units=texts(["secs"]), **{"class": texts(["difftime"])})
    items = values.tolist()
    return _sequence([None if absent else x for x, absent in zip(items, missing, strict=True)])


def _column(column: pd.Series) -> Vector:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _array(column.to_numpy())
    missing = column.isna().to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        codes = _flat(column.cat.codes.to_numpy(np.int32) + 1, missing)
        classes = ["ordered", "factor"] if dtype.ordered else ["factor"]
        return _with(codes, levels=texts(map(str, dtype.categories)), **{"class": texts(classes)})
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _array(column.dt.tz_convert(None).to_numpy())
    if dtype.kind in "biuf":
        return _flat(column.to_numpy(dtype.numpy_dtype, na_value=0), missing)
    return _flat(column.to_numpy(object), missing)


def _frame(frame: pd.DataFrame) -> Vector:
    labels = _labels(frame.index)
    if labels and len(set(labels.values)) < len(frame):  # R allows no repeats, as after `concat`
        labels = None
    attributes = {
        "names": texts(map(str, frame.columns)),
        "class": texts(["data.frame"]),
        "row.names": labels or Vector(INTEGER, [NA_INTEGER, -len(frame)]),
    }
    return Vector(LIST, [_column(column) for _, column in frame.items()], attributes)


def _values(vector: Vector, nullable: bool = False) -> Any:
    """Where whole numbers or logicals have gaps, they are floats, or `nullable` as in pandas."""
    kind, values, classes = vector.kind, vector.values, vector.attribute("class") or ()
    if kind == LIST:
        return pd.Series([from_r(item, True) for item in values], dtype=object).to_numpy()
    if kind == TEXT:
        return np.array(values, object)
    if "factor" in classes:
        codes = np.where(values == NA_INTEGER, 0, values) - 1
        return pd.Categorical.from_codes(codes, vector.attribute("levels"), "ordered" in classes)
    if kind not in (LOGICAL, INTEGER):
        # R's NA is a signalling NaN, of which numpy would warn.
        values = np.where(np.isnan(values), np.nan, values) if kind == DOUBLE else values.copy()
        return pd.to_datetime(values, unit="s") if "POSIXct" in classes else values
    missing, known = values == NA_INTEGER, values.astype(bool if kind == LOGICAL else np.int64)
    if not missing.any():
        return known
    if nullable:
        return (pd.arrays.BooleanArray if kind == LOGICAL else pd.arrays.IntegerArray)(
            known, missing
        )
    return np.where(missing, np.nan, known)


def _data_frame(value: Vector) -> pd.DataFrame:
    columns = dict(enumerate(_values(column, nullable=True) for column in value.values))
    rows = value.attributes["row.names"]
    frame = pd.DataFrame(columns, rows.values if rows.kind == TEXT else None)
    return frame.set_axis(value.attribute("names"), axis=1)
