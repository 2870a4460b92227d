"""From one round's scores to the next round's cells."""

import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd

from methodsim.core.study import Study
from methodsim.engine.adaptive import precision, rounds, solutions
from methodsim.engine.batches.session import session
from methodsim.engine.plan import Plan, StudyPlan
from methodsim.engine.results import stored_results
from methodsim.engine.summaries.summary import batch_reader, refuse_total_failure, summarize


def decide(plan: Plan, study: str) -> None:
    """The job between two rounds."""
    with session(plan, study) as job:
        rounds.save(next_round(job.plan, job.study))


def next_round(plan: StudyPlan, study: Study) -> StudyPlan:
    """The plan of the next round, without its keys; the same one, settled, if none is due."""
    wanted = [
        position for position, cell in enumerate(plan.cells) if plan.solve or not cell.precise
    ]
    found, kinds = _measures(plan, study, wanted)
    if plan.solve:
        cells = solutions.next_cells(plan, study, found, kinds)
    else:
        cells = precision.next_cells(plan, found, kinds)
    grown = sum(cell.replicates * (len(plan.labels) - len(cell.skipped)) for cell in cells) > sum(
        cell.replicates * (len(plan.labels) - len(cell.skipped)) for cell in plan.cells
    )
    return replace(plan, cells=cells, round=plan.round + grown, settled=not grown)


def _measures(
    plan: StudyPlan, study: Study, cells: list[int]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Every measure of these cells, and the kind of each score."""
    some = replace(plan, cells=[plan.cells[position] for position in cells], solve=None)
    with tempfile.TemporaryDirectory() as folder:
        scratch = replace(some, root=f"{folder}/")
        contents = summarize(scratch, study, batch_reader(some), as_csv=False, compare=False)
        results = stored_results(scratch, contents.kinds, lambda: study)
        if plan.round == 1:
            refuse_total_failure(results)
        found = results.by_cell.measures
    return found.assign(cell=np.array(cells)[found["cell"]]), contents.kinds
