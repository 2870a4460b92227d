"""The errors that users see, and the wording that they share."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """A setting, file or argument that cannot be used. The message names it."""


class FitError(RuntimeError):
    """Valid input on which an estimator has no answer."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggest(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    known = {str(choice).lower(): choice for choice in choices}
    if close := get_close_matches(str(name).lower(), known, n=1):
        return f"Did you mean {known[close[0]]!r}?"
    return f"Choose from {listing(known.values(), 15)}." if known else "None is available here."


def describe(error: BaseException, source: str | None = None) -> str:
    """One line for an exception, with its last line in the user's file `source`, if any."""
    text = " ".join(str(error).split())
    if not isinstance(error, InputError | FitError):
        text = f"{type(error).__name__}: {text}"
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    lines = [line for file, line in places if source and Path(file) == Path(source).resolve()]
    return f"{source}, line {lines[-1]}: {text}" if lines else text
