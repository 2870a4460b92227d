"""CSV files with every digit, in which text stays text when a spreadsheet opens them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from methodsim.core.files import whole

NUMBER = r"[\d.]+(e[+-]?\d+)?"
# A spreadsheet runs what starts like this. Signed numbers, alone or as a vector, are harmless.
FORMULA = re.compile(rf"[\t\r]|\s*(?:[=@]|[+-](?!{NUMBER}(;? -?{NUMBER})*$))")


def write_csv(path: str | Path, frame: pd.DataFrame) -> None:
    columns = [
        pa.array(column if pd.api.types.is_numeric_dtype(column) else column.astype(str))
        for _, column in frame.items()
    ]
    with csv_writer(path) as write:
        write(pa.table(columns, names=list(map(str, frame.columns))))


@contextmanager
def csv_writer(path: str | Path) -> Iterator[Callable[[pa.Table], None]]:
    """A function that adds rows to the file, which appears once the block has succeeded."""
    with whole(path) as scratch, scratch.open("wb") as file:

        def write(table: pa.Table) -> None:
            safe = pa.table(
                [with_texts(column, as_text, r"^[^\w]") for column in table.columns],
                names=list(map(as_text, table.schema.names)),
            )
            pyarrow.csv.write_csv(
                safe, file, pyarrow.csv.WriteOptions(include_header=not file.tell())
            )

        yield write


def as_text(value: str) -> str:
    """With an apostrophe before it, if it looks like a formula."""
    return f"'{value}" if FORMULA.match(value) else value


def from_text(value: str) -> str:
    """The reverse of `as_text`."""
    return value[1:] if value.startswith("'") and FORMULA.match(value[1:]) else value


def with_texts(column: Any, change: Callable[[str], str], suspects: str) -> Any:
    """`column` with `change` applied to any text that matches the pattern `suspects`."""
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if not (is_text and pc.any(pc.match_substring_regex(column, suspects)).as_py()):
        return column
    known = pc.unique(column).drop_null()
    return pa.array([change(text) for text in known.to_pylist()]).take(pc.index_in(column, known))
