"""Vectors and lists in R's own binary format, which `serialize` and `unserialize` speak.

This is version 2, in the machine's byte order, as "R Internals" describes it. The bridge sends
nothing but vectors and lists. Libraries for R's data files take milliseconds for each value, and a
fit may take less.
"""

import struct
from typing import Any, NamedTuple

import numpy as np

SYMBOL, PAIRS, CHARACTERS, NULL, REFERENCE = 1, 2, 9, 254, 255
LOGICAL, INTEGER, DOUBLE, COMPLEX, TEXT, LIST, RAW = 10, 13, 14, 15, 16, 19, 24
DTYPES = {LOGICAL: np.int32, INTEGER: np.int32, DOUBLE: float, COMPLEX: complex, RAW: np.uint8}
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, IN_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
HEADER = b"B\n" + struct.pack("3i", 2, 0x040100, 0x020300)
NA_INTEGER = -(2**31)
NA_DOUBLE = np.uint64(0x7FF00000000007A2)  # its bits

_one, _two = struct.Struct("i"), struct.Struct("2i")


class Vector(NamedTuple):
    """An R vector. `values` is an array or, for TEXT and LIST, a list with None for NA or NULL."""

    kind: int
    values: Any
    attributes: dict[str, Any] = {}  # noqa: RUF012, since it is never changed

    def attribute(self, name: str) -> Any:
        """The values of an attribute; None if it is absent."""
        found = self.attributes.get(name)
        return found.values if found else None

    def fields(self) -> dict[str, Any]:
        """A named list's elements."""
        return dict(zip(self.attribute("names") or (), self.values, strict=True))


def texts(values: Any) -> Vector:
    return Vector(TEXT, list(values))


def dumps(value: Vector | None) -> bytes:
    parts = [HEADER]
    _write(value, parts)
    return b"".join(parts)


def loads(data: bytes) -> Any:
    return _Reader(data).item()


def _write(value: Vector | None, parts: list[bytes]) -> None:
    if value is None:
        parts.append(_one.pack(NULL))
        return
    kind, values, attributes = value
    flags = kind | (HAS_ATTRIBUTES if attributes else 0)
    parts.append(_two.pack(flags | (IS_OBJECT if "class" in attributes else 0), len(values)))
    if kind == LIST:
        for item in values:
            _write(item, parts)
    elif kind == TEXT:
        parts += map(_characters, values)
    else:
        parts.append(np.asarray(values, DTYPES[kind]).tobytes())
    for name, attribute in attributes.items():
        parts += [_two.pack(PAIRS | HAS_TAG, SYMBOL), _characters(name)]
        _write(attribute, parts)
    if attributes:
        parts.append(_one.pack(NULL))


def _characters(text: str | None) -> bytes:
    if text is None:
        return _two.pack(CHARACTERS, -1)
    encoded = text.encode()
    return _two.pack(CHARACTERS | IN_UTF8, len(encoded)) + encoded


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, len(HEADER)
        self.symbols: list[Any] = []

    def number(self) -> int:
        self.at += 4
        return _one.unpack_from(self.data, self.at - 4)[0]

    def item(self) -> Any:
        flags = self.number()
        kind = flags & 255
        if kind == NULL:
            return None
        if kind == REFERENCE:
            return self.symbols[(flags >> 8) - 1]
        if kind == SYMBOL:
            self.symbols.append(self.item())
            return self.symbols[-1]
        if kind == PAIRS:
            return {self.item(): self.item()} | (self.item() or {})
        length = self.number()
        if kind == CHARACTERS:
            if length < 0:
                return None
            self.at += length
            return self.data[self.at - length : self.at].decode(errors="replace")
        if kind in (TEXT, LIST):
            values: Any = [self.item() for _ in range(length)]
        else:
            values = np.frombuffer(self.data, DTYPES[kind], length, self.at)
            self.at += values.nbytes
        return Vector(kind, values, self.item() if flags & HAS_ATTRIBUTES else {})
