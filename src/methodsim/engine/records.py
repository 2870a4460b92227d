"""Datasets and methods' outputs in Parquet: a row per record, a list column per array.

A record is a flat dict. `flatten` spreads a value over the columns `NAME` (a number or array),
`NAME.key` (a dict) or `NAME:column` (a data frame). An array of two or more dimensions is stored
row by row, with its shape in a further column; if it is boolean, like a graph's ties, as packed
bits. Files are written and read a few megabytes at a time, so memory does not grow with the batch.
"""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from methodsim.core.errors import InputError, listing
from methodsim.core.files import whole

Record = dict[str, Any]
CHUNK_BYTES = 4 * 2**20
SHAPE = "#shape"
PLAIN = (float, int, str, bool)


def flatten(name: str, value: Any) -> Record:
    items: Iterable[tuple[str, Any]]
    if isinstance(value, Mapping):
        items = ((f"{name}.{key}", item) for key, item in value.items())
    elif isinstance(value, pd.DataFrame):
        items = ((f"{name}:{key}", item) for key, item in value.items())
    else:
        items = [(name, value)]
    return {key: _storable(key, item) for key, item in items if item is not None}


def unflatten(name: str, record: Record) -> Any:
    if name in record:
        return record[name]
    for mark, build in ((".", dict), (":", pd.DataFrame)):
        start = name + mark
        if parts := {k[len(start) :]: v for k, v in record.items() if k.startswith(start)}:
            return build(parts)
    return None


def checksum(record: Record, magnitude: bool = False) -> float:
    """A weighted sum of every value. Other processors round it differently, but only slightly."""
    total = 0.0
    for value in record.values():
        values = np.ravel(value)
        if values.dtype.kind == "U":
            values = np.array([zlib.crc32("|".join(values).encode()) % 1009])
        elif values.dtype == bool:
            values = np.packbits(values)
        values = np.abs(values.astype(float)) if magnitude else values
        weights = _weights(len(values))
        part = float(values @ weights)
        total += (
            part if np.isfinite(part) else float(np.nan_to_num(values, True, 1, 2, 3) @ weights)
        )
    return total


def write(path: str | Path, records: Iterable[Record]) -> None:
    with whole(path) as scratch, ExitStack() as stack:
        writer = None
        for chunk in _chunks(records):
            table = _table(chunk)
            writer = writer or stack.enter_context(
                pq.ParquetWriter(
                    scratch,
                    table.schema,
                    compression="none",
                    use_dictionary=False,
                    write_statistics=False,
                    write_batch_size=65536,
                )
            )
            writer.write_table(_conformed(table, writer.schema))


def write_table(path: str | Path, table: pa.Table, **seconds: float) -> None:
    """A small table that is kept, with the time that each stage spent on it."""
    table = table.replace_schema_metadata({stage: str(time) for stage, time in seconds.items()})
    with whole(path) as scratch:
        pq.write_table(table, scratch, write_statistics=False)


def read(path: str | Path) -> Iterator[Record]:
    """The records of a file, which is opened at once and so may be deleted meanwhile."""
    return _records(pq.ParquetFile(path, memory_map=True))


def _records(file: pq.ParquetFile) -> Iterator[Record]:
    with file:
        for group in range(file.num_row_groups):
            table = file.read_row_group(group, use_threads=False)
            columns = {
                name: _values(table, name) for name in table.schema.names if SHAPE not in name
            }
            for row in zip(*columns.values(), strict=True):
                yield {k: v for k, v in zip(columns, row, strict=True) if v is not None}


def _storable(name: str, value: Any) -> Any:
    if type(value) in PLAIN:
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        raise InputError(f"{name} is a {type(value).__name__}; return that from `score`")
    array = np.asarray(value, order="C")
    if array.dtype.kind == "O" and array.ndim and all(isinstance(v, str) for v in array.flat):
        array = array.astype(str)
    if array.dtype.kind not in "biufU":
        raise InputError(
            f"{name} is a {type(value).__name__} that cannot be stored; "
            "use numbers, text, arrays, a data frame, or a dict of numbers and arrays"
        )
    return array if array.ndim else array.item()


@lru_cache(maxsize=8)
def _weights(size: int) -> np.ndarray:
    """Unequal, so that order counts."""
    return 1 + np.arange(size) * 0.6180339887498949 % 1


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk, size = [], 0
    for record in records:
        # A copy, in case the study fills the same array again for its next replicate.
        chunk.append({k: v.copy() if type(v) is np.ndarray else v for k, v in record.items()})
        size += sum(value.nbytes for value in record.values() if type(value) is np.ndarray)
        if size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _table(chunk: list[Record]) -> pa.Table:
    columns = {}
    for name in dict.fromkeys(name for record in chunk for name in record):
        values = [record.get(name) for record in chunk]
        arrays = [value for value in values if type(value) is np.ndarray]
        if not arrays:
            if len({type(value) for value in values} & {bool, float}) == 2:
                values = [None if value != value else value for value in values]  # NaN among bools
            columns[name] = pa.array(values)
            continue
        if len(arrays) != sum(value is not None for value in values):
            raise InputError(f"{name} is an array for some datasets and a single value for others")
        if any(array.ndim > 1 for array in arrays):
            columns[name + SHAPE] = pa.array([None if v is None else v.shape for v in values])
            if all(array.dtype == bool for array in arrays):
                packed = [None if v is None else np.packbits(v).tobytes() for v in values]
                columns[name] = pa.array(packed, pa.large_binary())
                continue
        ends = np.cumsum([0, *(0 if value is None else value.size for value in values)])
        flat = pa.array(np.concatenate([array.ravel() for array in arrays]))
        columns[name] = pa.LargeListArray.from_arrays(
            ends,
            flat,
            type=pa.large_list(pa.field("element", flat.type, nullable=False)),
            mask=pa.array([value is None for value in values]),
        )
    return pa.table(columns)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    if new := set(table.schema.names) - set(schema.names):
        raise InputError(f"{listing(sorted(new))} must be returned for every dataset, or for none")
    columns = [
        table[field.name] if field.name in table.schema.names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _values(table: pa.Table, name: str) -> list[Any]:
    column = table[name].chunk(0) if table[name].num_chunks == 1 else table[name].combine_chunks()
    if pa.types.is_large_binary(column.type):
        pairs = zip(column.to_pylist(), table[name + SHAPE].to_pylist(), strict=True)
        return [shape and _unpacked(bits, shape) for bits, shape in pairs]
    if not pa.types.is_large_list(column.type):
        return column.to_pylist()
    flat = column.values.to_numpy(zero_copy_only=False)
    flat = flat.astype(str) if flat.dtype.kind == "O" else flat
    ends = column.offsets.to_pylist()
    shaped = name + SHAPE in table.schema.names
    shapes = table[name + SHAPE].to_pylist() if shaped else [-1] * len(column)
    # Copies: writable, and laid out like a dataset that has just been simulated.
    return [
        flat[ends[row] : ends[row + 1]].reshape(shapes[row]).copy() if present else None
        for row, present in enumerate(column.is_valid().to_pylist())
    ]


def _unpacked(bits: bytes, shape: list[int]) -> np.ndarray:
    flat = np.unpackbits(np.frombuffer(bits, np.uint8), count=math.prod(shape))
    return flat.view(bool).reshape(shape)
