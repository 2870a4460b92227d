"""R, the residuals' covariance: an entry-by-entry product of structures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.mixed.covariance.structures import (
    STRUCTURES,
    Derivatives,
    Diagonal,
    Structure,
    StructureError,
)
from methodsim.mixed.formula.columns import Levels, crossed, levels_of
from methodsim.mixed.formula.parsing import Call

MAX_PAIRS = 20_000_000  # of rows that share a subject
MAX_DERIVATIVES = 50_000_000
# A variance under a square root has no derivative at zero, and stops here instead.
NEARLY_ZERO = 1e-10
CUSHION = 1e-6  # where any variance stops if zero would make V singular


@dataclass(frozen=True)
class Layout:
    """The columns that the residuals' structures use. A structure within subjects comes first."""

    parts: list[tuple[type[Structure], Levels]]
    subject: Levels | None

    @property
    def lags(self) -> list[str]:
        """A sentence that says how lags are measured, if the structure has any."""
        levels = self.parts[0][1]
        if levels.times is None:
            return []
        each = [f"{levels.labels[i]} = {levels.times[i]:.10g}" for i in levels.times.argsort()]
        times = "" if levels.rule == "its values" else f": {listing(each, 6)}"
        return [f"Lags in {levels.name} are differences of {levels.rule}{times}."]

    def take(self, rows: np.ndarray) -> "Layout":
        parts = [(kind, levels.take(rows)) for kind, levels in self.parts]
        return Layout(parts, self.subject and self.subject.take(rows))


def layout_of(calls: list[Call], frame: pd.DataFrame) -> Layout:
    parts: list[tuple[type[Structure], Levels]] = []
    subject = None
    for call in calls:
        if call.kind not in STRUCTURES:
            raise InputError(
                f"unknown residual structure {call.kind!r}. {suggest(call.kind, STRUCTURES)}"
            )
        kind = STRUCTURES[call.kind]
        if kind.needs_subject != bool(call.subject) or (kind.needs_times and call.columns[1:]):
            form = "time|subject" if kind.needs_subject else "factor"
            raise InputError(f"{call.kind} should have the form {call.kind}({form}).")
        if kind.needs_subject and subject:
            raise InputError("the residuals can have only one structure within subjects.")
        levels = levels_of(frame, call.columns, kind.needs_times)
        parts.insert(0 if kind.needs_subject else len(parts), (kind, levels))
        subject = levels_of(frame, call.subject) if call.subject else subject
        for found in (levels, subject):
            if found and len(found) < 2:
                raise InputError(f"{found.name!r} has only one level in {call.kind}().")
    single = Levels("residual", np.zeros(len(frame), int), np.array([""], dtype=object))
    return Layout(parts or [(Diagonal, single)], subject)


class Residuals:
    """Pairs of rows whose levels agree are of one kind, and R is computed once for each kind."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.subject = layout, layout.subject
        cells = crossed([levels for _, levels in layout.parts])
        self.cell, self.n_cells = cells.codes, len(cells)
        self.kinds = np.arange(self.n_cells) * (self.n_cells + 1)
        if self.subject:
            _check_subjects(self.subject, layout.parts[0][1])
            self.kinds = np.unique(self._key(*pairs_within(self.subject.codes)))
        row = np.empty(self.n_cells, int)
        row[self.cell] = np.arange(len(self.cell))
        a, b = row[self.kinds // self.n_cells], row[self.kinds % self.n_cells]
        self.parts = [kind(found, found.codes[a], found.codes[b]) for kind, found in layout.parts]

        diagonal = [isinstance(part, Diagonal) for part in self.parts]
        self.cone = cone = self.parts[0].cone
        self.scaled = diagonal.index(True) if cone is None and any(diagonal) else 0
        self.ends = np.cumsum([len(part.names) for part in self.parts])
        self.free = np.ones(self.ends[-1], bool)
        for position, part in enumerate(self.parts):
            self.free[self.ends[position] - len(part.names)] = position == self.scaled
        names = np.array([name for part in self.parts for name in part.names], dtype=object)
        self.names = list(names[self.free])
        self.start = np.concatenate([part.start for part in self.parts])[self.free]
        self.floor = np.concatenate([part.floor for part in self.parts])[self.free]
        if len(self.parts) > 1 and len(names) ** 2 * len(self.kinds) > MAX_DERIVATIVES:
            raise StructureError(f"{cells.name!r} has too many levels for a product of structures.")
        self.variance = np.array([name.startswith("var") for name in self.names])
        if self.derivatives(self.start).second is not None:
            self.floor[self.variance] = NEARLY_ZERO
        if cone is not None:
            self.floor[cone] = -np.inf

    def kind_of(self, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs of rows: their kinds, and whether their residuals are related at all."""
        related = self.subject.codes[i] == self.subject.codes[j] if self.subject else i == j
        return np.searchsorted(self.kinds, self._key(i, j)) * related, related

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        if len(self.parts) == 1:
            return self.parts[0].derivatives(theta)
        whole = np.ones(len(self.free))
        whole[self.free] = theta
        value, begin = np.ones(len(self.kinds)), 0
        first = np.zeros((len(whole), len(value)))
        second = np.zeros((len(whole), len(whole), len(value)))
        for part, end in zip(self.parts, self.ends, strict=True):
            own = part.derivatives(whole[begin:end])
            second[:begin, :begin] *= own.value
            second[:begin, begin:end] = mixed = first[:begin, None] * own.first
            second[begin:end, :begin] = mixed.swapaxes(0, 1)
            if own.second is not None:
                second[begin:end, begin:end] = own.second * value
            first[:begin] *= own.value
            first[begin:end] = own.first * value
            value, begin = value * own.value, end
        return Derivatives(value, first[self.free], second[self.free][:, self.free])

    def components(self, theta: np.ndarray, unit: float) -> dict[str, float]:
        """Variances and covariances, multiplied by `unit`, and correlations."""
        whole = np.ones(len(self.free))
        whole[self.free] = np.where((theta == NEARLY_ZERO) | (theta == CUSHION), 0, theta)
        own = np.split(whole, self.ends[:-1])
        head = self.parts[0]
        found = dict(zip(head.names, head.reported(own[0]), strict=True))
        if len(self.parts) == 1 or self.cone is not None:
            found = {k: v * unit if k.startswith(("var", "cov")) else v for k, v in found.items()}
            for part, ratios in zip(self.parts[1:], own[1:], strict=True):
                found |= {f"ratio{k[3:]}": v for k, v in zip(part.names, ratios, strict=True)}
            return found
        cells = crossed([part.levels for part in self.parts[self.scaled :]])
        variances = np.empty(len(cells))
        each = zip(self.parts[self.scaled :], own[self.scaled :], strict=True)
        variances[cells.codes] = unit * np.prod([v[part.levels.codes] for part, v in each], axis=0)
        names = [f"var(residual|{cell})" for cell in cells.labels]
        named = dict(zip(names, variances.tolist(), strict=True))
        for name, value in list(found.items())[1:] if self.scaled else ():
            named[name.replace("cov(residual)", "rho").replace("cov(residual|", "rho(")] = value
        return named

    def _key(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        a, b = self.cell[i], self.cell[j]
        return np.minimum(a, b) * self.n_cells + np.maximum(a, b)


def pairs_within(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every ordered pair of rows with the same code, group by group and then row by row."""
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    partners = sizes.repeat(sizes)
    first = (sizes.cumsum() - sizes).repeat(sizes)
    shift = (first - (partners.cumsum() - partners)).repeat(partners)
    return order.repeat(partners), order[np.arange(len(shift)) + shift]


def _check_subjects(subject: Levels, time: Levels) -> None:
    visits, counts = np.unique(subject.codes * len(time) + time.codes, return_counts=True)
    if counts.max() > 1:
        who, when = divmod(visits[counts.argmax()], len(time))
        raise InputError(
            f"{subject.name} {subject.labels[who]} has {time.name} {time.labels[when]} "
            f"{counts.max()} times. If its label is reused, name the subject as in block:plot."
        )
    sizes = np.bincount(subject.codes)
    if sizes.max() == 1:
        raise InputError(f"each level of {subject.name!r} has one row, so none are correlated.")
    if sizes @ sizes > MAX_PAIRS:
        raise StructureError(
            f"{sizes @ sizes:,} pairs of rows share a level of {subject.name!r}; "
            f"the limit is {MAX_PAIRS:,}."
        )
