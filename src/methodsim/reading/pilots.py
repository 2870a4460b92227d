"""Work on a pilot's files that a process does once, and again when a file's content changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar, cast

from methodsim.core.files import file_digest
from methodsim.core.settings import Settings

S = TypeVar("S", bound=Settings)
T = TypeVar("T")
KEPT = 4  # results of each function


@dataclass(frozen=True)
class _Key:
    text: str
    contents: tuple[str | None, ...]
    settings: Settings = field(compare=False)


def once_per_content(work: Callable[[S], T]) -> Callable[[S], T]:
    """Cache `work(settings)` by the settings, and by the content of the files that they name."""

    @lru_cache(maxsize=KEPT)
    def done(key: _Key) -> T:
        return work(key.settings)  # type: ignore[arg-type]

    @wraps(work)
    def cached(settings: S) -> T:
        files = (value for value in vars(settings).values() if isinstance(value, Path))
        return done(_Key(repr(vars(settings)), tuple(map(file_digest, files)), settings))

    return cached


def part_of(cell: Settings, model: type[S]) -> S:
    """Those of a cell's factors that `model`, one of its bases, has."""
    return cast(S, model.model_construct(**{x: getattr(cell, x) for x in model.model_fields}))
