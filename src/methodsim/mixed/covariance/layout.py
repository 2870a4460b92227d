"""Which structures the residuals have, and the columns that those use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.mixed.covariance import spatial, structures
from methodsim.mixed.covariance.spatial import Distance, Positions, positions_of
from methodsim.mixed.covariance.structures import Autoregressive, Diagonal, Structure
from methodsim.mixed.formula.columns import Levels, levels_of
from methodsim.mixed.formula.parsing import Call

STRUCTURES: dict[str, type[Structure]] = {
    "diag": Diagonal,
    "cs": structures.CompoundSymmetry,
    "ar1": Autoregressive,
    "toep": structures.Toeplitz,
    "us": structures.Unstructured,
    "exponential": spatial.Exponential,
    "spherical": spatial.Spherical,
    "gaussian": spatial.Gaussian,
}
WHOLE_FIELD = ""  # the name of the one subject that all rows share, if none is given
Part = tuple[Callable[..., Structure], Levels]


@dataclass(frozen=True)
class Layout:
    """A structure within subjects comes first. Each level of `by` has parameters of its own."""

    parts: list[Part]
    subject: Levels | None
    by: Levels | None = None

    @property
    def axes(self) -> tuple[Levels, ...]:
        """The columns in which lags or distances are measured."""
        levels = self.parts[0][1]
        if isinstance(levels, Positions):
            return levels.axes
        return () if levels.times is None else (levels,)

    @property
    def lags(self) -> list[str]:
        """For each axis, a sentence that says how lags are measured."""
        sentences = []
        for axis in self.axes:
            assert axis.times is not None
            each = [f"{axis.labels[i]} = {axis.times[i]:.10g}" for i in axis.times.argsort()]
            times = "" if axis.rule == "its values" else f": {listing(each, 6)}"
            sentences.append(f"Lags in {axis.name} are differences of {axis.rule}{times}.")
        return sentences

    def take(self, rows: np.ndarray) -> "Layout":
        parts = [(kind, levels.take(rows)) for kind, levels in self.parts]
        return Layout(
            parts, self.subject and self.subject.take(rows), self.by and self.by.take(rows)
        )


def layout_of(calls: list[Call], frame: pd.DataFrame) -> Layout:
    for call in calls:
        _check(call)
    arms = {call.by for call in calls if call.by}
    if len(arms) > 1:
        raise InputError("`by` applies to the whole residual structure, so give only one.")
    by = _varying(frame, arms.pop(), "by=") if arms else None
    within = [call for call in calls if STRUCTURES[call.kind].needs_subject]
    parts: list[Part] = [_correlation(within, frame)] if within else []
    for call in calls:
        if call not in within:
            parts.append((STRUCTURES[call.kind], _varying(frame, call.columns, f"{call.kind}()")))
    subject = None
    if within and within[0].subject:
        subject = _varying(frame, within[0].subject, f"{within[0].kind}()")
    elif within:
        subject = by or _single(WHOLE_FIELD, len(frame))
    return Layout(parts or [(Diagonal, _single("residual", len(frame)))], subject, by)


def _check(call: Call) -> None:
    if call.kind not in STRUCTURES:
        raise InputError(
            f"unknown residual structure {call.kind!r}. {suggest(call.kind, STRUCTURES)}"
        )
    kind = STRUCTURES[call.kind]
    if issubclass(kind, Distance):
        return
    if call.nugget:
        raise InputError(
            f"{call.kind}() takes no nugget. A random term with a level for each row, such as "
            "(1|row:column), is one."
        )
    subject_fits = kind is Autoregressive or kind.needs_subject == bool(call.subject)
    if not subject_fits or (kind.needs_times and call.columns[1:]):
        form = "time|subject" if kind.needs_subject else "factor"
        raise InputError(f"{call.kind} should have the form {call.kind}({form}).")


def _correlation(calls: list[Call], frame: pd.DataFrame) -> Part:
    first, kind = calls[0], STRUCTURES[calls[0].kind]
    columns, where = [name for call in calls for name in call.columns], f"{first.kind}()"
    if len(calls) == 1 and not issubclass(kind, Distance):
        return kind, _varying(frame, first.columns, where, kind.needs_times)
    if len(calls) > 1:
        alike = all((call.kind, call.subject) == ("ar1", first.subject) for call in calls)
        if not alike or len(set(columns)) < len(columns):
            raise InputError(
                "the residuals can have only one structure within subjects, or ar1(row) * "
                "ar1(column) with the same subject in both."
            )
    places = positions_of([_varying(frame, (name,), where, timed=True) for name in columns])
    if issubclass(kind, Distance):
        return partial(kind, nugget=first.nugget), places
    return spatial.Separable, places


def _varying(
    frame: pd.DataFrame, names: tuple[str, ...], where: str, timed: bool = False
) -> Levels:
    levels = levels_of(frame, names, timed)
    if len(levels) < 2:
        raise InputError(f"{levels.name!r} has only one level in {where}.")
    return levels


def _single(name: str, n: int) -> Levels:
    return Levels(name, np.zeros(n, int), np.array([""], dtype=object))
