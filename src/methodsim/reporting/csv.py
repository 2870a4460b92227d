"""CSV files with every digit, in which text stays text when a spreadsheet opens them."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.csv import CSVWriter

from methodsim.core.files import whole

NUMBER = r"[\d.]+(e[+-]?\d+)?"
# A spreadsheet runs what starts like this. Signed numbers, alone or as a vector, are harmless.
FORMULA = re.compile(rf"[\t\r]|\s*(?:[=@]|[+-](?!{NUMBER}(;? -?{NUMBER})*$))")


def spreadsheet_safe(frame: pd.DataFrame) -> pa.Table:
    """`frame` with an apostrophe before any text, headers included, that looks like a formula."""
    arrays = []
    for _, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            arrays.append(pa.array(column))
        else:
            codes, values = pd.factorize(column)
            text = pa.array([_text(value) for value in values], pa.string())
            arrays.append(pa.DictionaryArray.from_arrays(codes, text, mask=codes < 0))
    return pa.table(arrays, names=[_text(name) for name in frame.columns])


def write_csv(path: str | Path, frame: pd.DataFrame) -> None:
    write_pieces(path, [spreadsheet_safe(frame)])


def write_pieces(path: str | Path, pieces: Iterable[pa.Table]) -> None:
    with whole(path) as scratch, ExitStack() as stack:
        writer = None
        for piece in pieces:
            writer = writer or stack.enter_context(CSVWriter(str(scratch), piece.schema))
            writer.write_table(piece)


def _text(value: Any) -> str:
    return f"'{value}" if FORMULA.match(str(value)) else str(value)
