"""A mistake that every dataset would show stops a run at its start, not after all its fits."""

import traceback
from itertools import count, islice

from methodsim.core.errors import FitError, describe
from methodsim.engine.batches import scoring, stages
from methodsim.engine.batches.session import Session
from methodsim.engine.processes import pulse
from methodsim.engine.storage.records import Fitted, copied, pack

SUSPECT_AFTER = 5  # failures at a batch's start
DATASETS = 100  # on which a method must then fail, in the same line, to be stopped
SLOW = 0.01  # seconds; a batch of faster fits is scored soon enough

_cleared: set[tuple[str, str]] = set()  # the fits that this process has seen succeed


class Sentry:
    """Looks at the first fits of a batch."""

    def __init__(
        self, job: Session, fitter: stages.Fitter, fit: str, size: int, active: bool
    ) -> None:
        self.job, self.fitter, self.fit, self.active = job, fitter, fit, active
        self.key = (job.plan.root + job.plan.key, fit)
        self.patience = min(size, SUSPECT_AFTER)
        self.place: object = None

    def inspect(self, rows: list[Fitted]) -> None:
        fitter = self.fitter
        if succeeded := [row for row in rows if row.status == stages.OK]:
            self.active = False
            _cleared.add(self.key)
            if fitter.seconds > SLOW:
                copies = (
                    row._replace(
                        output=pack("", copied(row.output)), truth=pack("", copied(row.truth))
                    )
                    for row in succeeded
                )
                scoring.score_table(fitter.condition, fitter.fit, copies)
            return
        self.place = self.place or _place(fitter.error)
        self.patience -= 1
        if self.key in _cleared or self.patience:
            return
        self.active = False
        if fitter.error and self.place and (tried := self._fails_everywhere()):
            problem = (
                f"{describe(fitter.error).rstrip('.')}. It failed there on all {tried} datasets "
                "tried. If such failures are a result, raise methodsim.FitError for them."
            )
            raise fitter.stop(rows[0].replicate, problem) from fitter.error
        _cleared.add(self.key)

    def _fails_everywhere(self) -> int:
        """How many datasets from all over the design were tried; 0 unless all failed alike."""
        cells = [cell for cell in reversed(self.job.plan.cells) if self.fit in cell.fits]
        most = min(max(DATASETS, len(cells)), sum(cell.replicates for cell in cells))
        datasets = ((cell, r) for r in count(1) for cell in cells if r <= cell.replicates)
        for cell, replicate in islice(datasets, most):
            condition = self.job.condition(cell)
            fitter = stages.Fitter(condition, self.fitter.fit, [replicate])
            ((drawn, _),) = stages.simulate(condition, [replicate])
            fitter.rows(drawn, pulse.TRIAL)
            if _place(fitter.error) != self.place:
                return 0
        return most


def _place(error: BaseException | None) -> object:
    """What tells one mistake from another; None for no error, or one that a method means."""
    if error is None or isinstance(error, FitError):
        return None
    frames = traceback.walk_tb(error.__traceback__)
    lines = [(frame.f_code.co_filename, line) for frame, line in frames]
    return type(error), lines, getattr(error, "place", None)  # the last is a line of R
