"""From a file of any format to its header and columns."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from methodsim.core.errors import InputError, listing, suggest
from methodsim.reading.sheet import FileOptions, Sheet
from methodsim.reading.spelling import is_number

MAX_BYTES = 500 * 2**20
ROWS_AT_ONCE = 500  # few, or Python's garbage collector walks them again and again
SAMPLE_ROWS = 200  # from which the separator and the header are told
SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|mean|average|sd|summe|gesamt|mittelwert):?")
Line = tuple[int, list[str]]  # its number in the file, and its cells


def read_sheet(path: str | Path, options: FileOptions | None = None) -> Sheet:
    path, options = Path(path), options or FileOptions()
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} has {size / 2**20:,.0f} MB; the limit is {MAX_BYTES >> 20} MB.")
    reader = READERS.get(path.suffix.lower(), _text)
    try:
        return reader(path, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own class for a damaged file
        raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from error


def _text(path: Path, options: FileOptions) -> Sheet:
    from charset_normalizer import from_path

    encodings = [options.encoding] if options.encoding else ["utf_8", "utf_16", "cp1252"]
    text = from_path(path, cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise InputError(f"{path} is not text in {listing(encodings)}; set `encoding`.")
    stream = io.StringIO(
        normalize("NFC", str(text)), newline=""
    )  # macOS writes ë as two characters
    sample = list(islice((line for line in stream if line.strip()), SAMPLE_ROWS))
    separator = _separator(sample)
    stream.seek(0)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=separator != "\t")
    return _from_lines(path, ((reader.line_num, cells) for cells in reader), options, separator)


def _separator(sample: list[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""

    def agreeing(separator: str) -> int:
        widths = Counter(len(cells) for cells in csv.reader(sample, delimiter=separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # On a tie the comma loses: it may be the decimal mark.
    best = max("\t;|,", key=agreeing)
    return " " if 2 * agreeing(best) <= len(sample) < 2 * agreeing(" ") else best


def _workbook(path: Path, options: FileOptions) -> Sheet:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(path)
    if options.sheet and options.sheet not in book.sheet_names:
        hint = suggest(options.sheet, book.sheet_names)
        raise InputError(f"{path} has no sheet {options.sheet!r}. {hint}")
    wanted = [options.sheet] if options.sheet else book.sheet_names
    merges = path.suffix.lower() != ".ods"  # which the library cannot tell us there
    sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted]
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) > 1:
        names = listing(sheet.name for sheet in filled)
        raise InputError(f"{path} has several sheets ({names}); set `sheet`.")
    if not filled:
        raise InputError(f"{path} is empty.")
    rows = filled[0].to_python(skip_empty_area=False)
    # A label merged down over several rows, such as a block's name, belongs to each of them.
    for (top, left), (bottom, right) in (merges and filled[0].merged_cell_ranges) or []:
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    return _from_lines(path, enumerate((list(map(_cell, row)) for row in rows), 1), options, "")


def _cell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else normalize("NFC", str(value))


def _spss(path: Path, options: FileOptions) -> Sheet:
    import pyreadstat

    # By default it gives codes rather than their labels, and declared missing values as NaN.
    return _from_frame(path, pyreadstat.read_sav(path)[0], options)


def _parquet(path: Path, options: FileOptions) -> Sheet:
    frame = pd.read_parquet(path)
    counts_rows = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    return _from_frame(path, frame if counts_rows else frame.reset_index(), options)


def _from_frame(path: Path, frame: pd.DataFrame, options: FileOptions) -> Sheet:
    frame = frame.reset_index(drop=True).replace("", None).dropna(how="all")
    columns = [
        pa.array(column.astype(float))
        if pd.api.types.is_numeric_dtype(column)
        else pc.utf8_trim_whitespace(pa.array(column.map(_cell, na_action="ignore"), pa.string()))
        for _, column in frame.astype(
            dict.fromkeys(frame.select_dtypes("category"), object)
        ).items()
    ]
    names = [_cell(name).strip() for name in frame.columns]
    return Sheet(path, names, columns, frame.index.to_numpy() + 1, options)


def _from_lines(path: Path, lines: Iterable[Line], options: FileOptions, separator: str) -> Sheet:
    filled = ((number, cells) for number, cells in lines if "".join(cells).strip())
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path} is empty.")
    position = _header(path, sample, options)
    names = [" ".join(name.split()) for name in sample[position][1]]
    notes = [f"{position} line(s) above the header were skipped."] if position else []
    rest = sample[position + 1 :]
    if (
        separator in ("\t", " ")
        and rest
        and all(len(c) == len(names) + 1 and c[-1] for _, c in rest)
    ):
        names.insert(0, "")  # R's write.table gives row names no header

    numbers: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in names]
    body = _body(path, chain(rest, filled), len(names), notes)
    while chunk := list(islice(body, ROWS_AT_ONCE)):
        numbers += (number for number, _ in chunk)
        for pieces, cells in zip(chunks, zip(*(c for _, c in chunk), strict=True), strict=True):
            pieces.append(pa.array(cells, pa.string()))
    if not numbers:
        raise InputError(f"{path} has a header but no rows.")
    columns = [pc.utf8_trim_whitespace(pa.concat_arrays(pieces)) for pieces in chunks]
    first = next(column for column in columns if column[-1].as_py())
    word = first[-1].as_py()
    if (
        SUMMARY.fullmatch(word)
        and word not in names
        and pc.index(first, word).as_py() == len(first) - 1
    ):
        raise InputError(
            f"{path}: line {numbers[-1]} starts with {word!r}; remove that summary row."
        )
    kept = [
        i for i, name in enumerate(names) if name or pc.any(pc.not_equal(columns[i], "")).as_py()
    ]
    names, columns = [names[i] for i in kept], [columns[i] for i in kept]
    return Sheet(path, names, columns, np.array(numbers), options, separator, notes)


def _header(path: Path, sample: list[Line], options: FileOptions) -> int:
    """Its position: the first line that fills most of the table's width. Titles do not."""
    if options.header_row:
        for position, (number, _) in enumerate(sample):
            if number == options.header_row:
                return position
        raise InputError(
            f"{path}: header_row {options.header_row} is empty or past the table's top."
        )
    filled = [[cell.strip() for cell in cells if cell.strip()] for _, cells in sample]
    width = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    width = min(width, max(map(len, filled)))
    position = next(i for i, cells in enumerate(filled) if 2 * len(cells) > width)
    below = filled[position + 1] if position + 1 < len(filled) else []
    # A title of several cells is narrower than the words below it; so is a matrix's header,
    # but there the corner is empty.
    has_corner = not sample[position][1][0].strip()
    if len(below) > len(filled[position]) and not has_corner and not any(map(is_number, below)):
        position += 1
    cells = filled[position]
    counts_up = len(cells) > 3 and cells == [str(i + 1) for i in range(len(cells))]
    if all(map(is_number, cells)) and not (has_corner or counts_up):
        raise InputError(
            f"{path}: line {sample[position][0]} holds only numbers, so the file seems to have no "
            "header. Add one, or set `header_row`."
        )
    return position


def _body(path: Path, lines: Iterable[Line], width: int, notes: list[str]) -> Iterator[Line]:
    """The rows, all of one width. Lone remarks below an empty row at the end are footnotes."""
    remarks: list[Line] = []
    last = None
    for line in lines:
        number, cells = line
        apart = bool(remarks) or (last is not None and number > last + 1)
        last = number
        if not apart and len(cells) == width:
            yield line
            continue
        if apart and width > 1 and " " in cells[0].strip() and not "".join(cells[1:]).strip():
            remarks.append(line)
            continue
        for at, row in [*remarks, line]:
            if len(row) < width or "".join(row[width:]).strip():
                raise InputError(
                    f"{path}: line {at} has {len(row)} cells, but the header has {width}."
                )
            yield at, row[:width]
        remarks = []
    if remarks:
        notes.append(f"{len(remarks)} line(s) of text below the table were skipped.")


READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _workbook),
    **dict.fromkeys((".sav", ".zsav"), _spss),
    ".parquet": _parquet,
}
