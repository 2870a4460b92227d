"""The errors that users see, and the wording that they share."""

import traceback
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from pathlib import Path

from methodsim.core.files import is_users, relative


class InputError(ValueError):
    """A setting, file or argument that cannot be used. The message names it."""


class FitError(RuntimeError):
    """Valid input on which an estimator has no answer."""


class NotConverged(FitError):
    """Raised by a method to say that it did not converge on this dataset.

    The fit gets the status `not_converged`, enters no performance measure, and lowers the
    method's `convergence_rate`.
    """


class StudyError(RuntimeError):
    """A study could not go on. The message names the cell and the replicate, where one is at fault.

    After `methodsim.run`, `error.replay()` repeats the step that failed in the calling process,
    where a debugger can reach it.
    """

    replay: Callable[[], object]

    def __init__(self, message: str, dataset_id: str = "", method: str = "") -> None:
        super().__init__(message)
        self.dataset_id, self.method = dataset_id, method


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


def counted(number: int, noun: str) -> str:
    """Such as "1 fit" or "3,000 fits"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def describe(error: BaseException) -> str:
    """One line for an exception, with its last line in the user's own code, if any."""
    text = " ".join(str(error).split())
    if not isinstance(error, InputError | FitError | StudyError):
        text = f"{type(error).__name__}: {text}"
    frames = traceback.walk_tb(error.__traceback__)
    places: list[tuple[str, int | None]] = [(f.f_code.co_filename, line) for f, line in frames]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    own = [(file, line) for file, line in places if is_users(file) and Path(file).is_file()]
    return f"{relative(own[-1][0])}, line {own[-1][1]}: {text}" if own else text
