"""The measures that a study's `summarise` takes of its methods' outputs, many from each call."""

import numpy as np
import pyarrow as pa

from methodsim.core import paths
from methodsim.core.errors import StudyError, describe
from methodsim.core.study import Study
from methodsim.engine.batches.scoring import KEPT
from methodsim.engine.batches.stages import Condition
from methodsim.engine.plan import StudyPlan
from methodsim.engine.summaries.tables import Reader

Columns = dict[str, np.ndarray]  # each with its value, and then that on each resample


class Summaries:
    """Each method's in each cell. Which columns there are shows only once they are all taken."""

    def __init__(self, plan: StudyPlan, study: Study, read: Reader, resamples: int) -> None:
        assert study.summarise
        self.plan, self.study, self.read, self.resamples = plan, study, read, resamples
        self.summarise = study.summarise
        self._taken: dict[tuple[int, str, bytes], Columns] = {}
        names: dict[str, None] = {}
        for position, cell in enumerate(plan.cells):
            for label in (label for label in plan.labels if label not in cell.skipped):
                kept = self._kept(position, label)
                used = np.zeros(cell.replicates, bool)
                used[np.array(list(kept), int) - 1] = True
                if kept:
                    names |= dict.fromkeys(self.of(position, label, used, kept))
        # From each column's name in the tables to the one that `summarise` gave it.
        self.names = dict(zip(self.summarise.column_names(list(names)), names, strict=True))

    def of(
        self, position: int, label: str, used: np.ndarray, kept: dict[int, bytes] | None = None
    ) -> Columns:
        """On the `used` replicates of a cell, all of which must have succeeded."""
        key = position, label, np.packbits(used).tobytes()
        if key not in self._taken:
            plan, kept = self.plan, kept or self._kept(position, label)
            condition = Condition(plan, self.study, plan.cells[position])
            outputs = [kept[replicate] for replicate in (np.flatnonzero(used) + 1).tolist()]
            method, resamples = self._method(label)[1], self.resamples
            try:
                self._taken[key] = self.summarise(
                    method, condition.cell, condition.cell_seed, outputs, used, resamples
                )
            except Exception as error:
                if len(outputs) < len(kept):  # as in a comparison, on too few to go round
                    return {}
                place = f"`{label}` in {plan.describe(condition.planned)}"
                raise StudyError(f"`summarise` failed for {place}: {describe(error)}") from error
        return self._taken[key]

    def _method(self, label: str) -> tuple[str, str]:
        fits = self.plan.fits.items()
        return next((k, name) for k, fit in fits for name, v in fit.labels.items() if v == label)

    def _kept(self, position: int, label: str) -> dict[int, bytes]:
        """By replicate, of the fits that succeeded."""
        fit = self._method(label)[0]
        found: dict[int, bytes] = {}
        for batch in self.plan.batches(self.plan.cells[position]):
            table: pa.Table | None = self.read(paths.SCORES, position, fit, batch)
            if table and KEPT in table.schema.names:
                table = table.select(["replicate", KEPT]).drop_null()
                found.update(zip(*table.to_pydict().values(), strict=True))
        return found
