"""What an analysis is made of: options that name a user's files, and a function that reports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from methodsim.core.settings import Settings

if TYPE_CHECKING:
    from methodsim.reporting.parts import Part


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no such file in {Path.cwd()}")
    return path


# An option of this type, at any depth, makes the analysis run again when the file changes.
DataFile = Annotated[Path, AfterValidator(_existing)]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """A kind of analysis. `run(options, seed)` returns the report's notes, tables and plots."""

    title: str
    options: type[Settings]
    run: Callable[[Any, int], Sequence[Part]]
