"""A number by which a regenerated dataset is recognised, also on another kind of processor."""

import math
import zlib
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any

import numpy as np

TOLERANCE = 1e-9


def checksum(*values: Any, magnitude: bool = False) -> float:
    """A weighted sum of every value. Other processors round it differently, but only slightly."""
    total = 0.0
    for value in values:
        for array in () if value is None else _arrays(value):
            kind = array.dtype.kind
            if kind in "OUS":
                array = np.array([zlib.crc32("|".join(map(_text, array)).encode()) % 1009])
            elif kind == "b":
                array = np.packbits(array)
            elif kind not in "iuf":
                array = np.abs(array) if kind == "c" else array.view(np.uint8)
            array = np.abs(array.astype(float)) if magnitude else array
            weights = _weights(len(array))
            part = float(array.dot(weights))
            if not math.isfinite(part):
                part = float(np.nan_to_num(array, True, 1, 2, 3) @ weights)
            total += part
    return total


def agrees(found: float, expected: float, *values: Any) -> bool:
    """Whether the checksum `found` for `values` is the expected one, up to rounding."""
    difference = abs(found - expected)
    return not difference or difference <= TOLERANCE * checksum(*values, magnitude=True)


def _arrays(value: Any) -> list[np.ndarray]:
    if type(value) is np.ndarray:
        return [value.ravel()]
    if type(value) is float:
        return [np.array([value])]
    if type(value) is dict or (hasattr(value, "columns") and hasattr(value, "items")):
        return [array for _, item in value.items() for array in _arrays(item)]
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return [array for item in value for array in _arrays(item)]
    if is_dataclass(value):
        return _arrays({name: getattr(value, name) for name in value.__dataclass_fields__})
    if hasattr(value, "tocoo"):  # one of scipy's sparse matrices
        return _arrays(value.tocoo().data)
    if isinstance(value, list | tuple) or np.isscalar(value) or hasattr(value, "__array__"):
        return [np.asarray(value).ravel()]
    return []


def _text(item: Any) -> str:
    """Addresses differ between processes, and a float's last digits between processors."""
    return str(item) if isinstance(item, str | int) else type(item).__name__


@lru_cache(maxsize=8)
def _weights(size: int) -> np.ndarray:
    """Unequal, so that order counts."""
    return 1 + np.arange(size) * 0.6180339887498949 % 1
