"""The files for a paper that a study's report step writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from methodsim.core.errors import InputError
from methodsim.core.files import write_text
from methodsim.core.presentation import TableEntry
from methodsim.reporting.paper.arranging import arrange, solutions
from methodsim.reporting.paper.table import PaperTable

if TYPE_CHECKING:
    from methodsim.engine.results import Results

Writers = dict[str, Callable[[Path], object]]  # by the name of the file that each writes


def writers(results: Results) -> Writers:
    text = results.methods_text()
    found: Writers = {"methods.md": lambda path: write_text(path, text)}
    for name, table in _tables(results):
        found |= {f"{name}.tex": table.to_latex, f"{name}.docx": table.to_docx}
        found[f"{name}.md"] = table.to_markdown
    return found


def _tables(results: Results) -> Iterator[tuple[str, PaperTable]]:
    if "table" not in results.plan.tables:
        yield "table", solutions(results) if results.plan.solve else arrange(results, TableEntry())
    for name, wanted in results.plan.tables.items():
        try:
            yield name, arrange(results, TableEntry(**wanted))
        except InputError as error:
            raise InputError(f"studies.{results.plan.name}.tables.{name}: {error}") from None
