"""How far a study with `replicates: auto` or `solve` has got.

Each round's cells follow from the scores of the round before, so they are the same however the
study is run. The record of the last round only saves working them out again.
"""

from dataclasses import replace

from methodsim.core import paths
from methodsim.core.files import digest, read_record, write_json
from methodsim.engine.dependencies import keys
from methodsim.engine.dependencies.notes import Notes
from methodsim.engine.plan import Cell, StudyPlan


def resumed(plan: StudyPlan, notes: Notes, as_last_run: bool = False) -> StudyPlan:
    """The first round's plan, with its keys, moved on to the last round that is on record.

    A record holds only for the very plan that it was made for, unless `as_last_run`.
    """
    if plan.settled:
        return plan
    plan = replace(plan, origin=digest(plan))
    record = read_record(plan.path(paths.ROUND))
    if not record or not (
        record["origin"] == plan.origin or (as_last_run and record["shape"] == _shape(plan))
    ):
        return plan
    inputs = {cell.group or cell.id: cell.inputs for cell in plan.cells}
    cells = [
        Cell(**cell | {"keys": {}, "inputs": inputs[cell["group"] or cell["id"]]})
        for cell in record["cells"]
    ]
    settled = record["settled"] and record["origin"] == plan.origin
    return keys.resolve(replace(plan, cells=cells, round=record["round"], settled=settled), notes)


def save(plan: StudyPlan) -> None:
    record = {
        "origin": plan.origin,
        "shape": _shape(plan),
        "round": plan.round,
        "settled": plan.settled,
    }
    write_json(plan.path(paths.ROUND), record | {"cells": plan.cells}, indent=None)


def _shape(plan: StudyPlan) -> str:
    """What must be the same for an earlier run's cells to be cells of this plan at all."""
    return digest(
        [sorted({cell.group or cell.id for cell in plan.cells}), sorted(plan.fits), plan.solve]
    )
