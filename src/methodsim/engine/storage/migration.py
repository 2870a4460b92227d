"""Projects that format 1 (release 0.1.0) has written.

Their fits enter the ledger, so that `methodsim accept` can keep any of them. Those of a user's own
code are adopted unasked if the files and libraries are the same. Format 1 did not record the data
files that a study reads, so a few datasets and one fit of each method are also made again: that
shows what they read, and that they still come out the same.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from methodsim.core import paths
from methodsim.core.errors import StudyError
from methodsim.core.files import file_digest, names_in, read_record
from methodsim.core.seeds import cell_identity
from methodsim.core.study import Study
from methodsim.engine.batches import scoring, stages
from methodsim.engine.batches.session import Session, session
from methodsim.engine.dependencies import notes
from methodsim.engine.plan import Cell, Code, Fit, Plan, StudyPlan
from methodsim.engine.plans.planning import fit_id, fit_options
from methodsim.engine.processes import pulse, workers
from methodsim.engine.storage import ledger

DATASETS_COMPARED = 20  # in each cell
UPGRADED = "methodsim was upgraded"


def last_stamp(name: str) -> dict[str, Any] | None:
    """The plan that a study last ran under, in whichever format."""
    folder = Path(paths.STAMP.format(study=name, stamp=""))
    found = (read_record(folder / file) for file in names_in(folder) if not file.startswith("."))
    return next((raw for raw in found if raw and "cells" in raw), None)


def is_format_1(stamp: dict[str, Any]) -> bool:
    return "batches" in stamp


def plan_of(stamp: dict[str, Any], study: Study) -> StudyPlan:
    """A format-1 plan as a present one. Each fit's id is still the name of its files."""
    fits = {}
    for key, fit in stamp["fits"].items():
        if fit["method"] in study.methods or study.find_method:
            given = fit_options(study.method(fit["method"]).options.model_validate(fit["options"]))
            fits[key] = Fit(
                fit["method"], fit["options"], given, fit["labels"], *study.family(fit["method"])
            )
    cells = [
        Cell(
            id=key.partition("-")[0],
            levels=levels,
            labels=levels,
            identity=cell_identity(Path(stamp["kind"]).stem, study.cell.model_validate(levels)),
            replicates=stamp["replicates"],
            fits=list(fits),
            key=key,
        )
        for key, levels in stamp["cells"].items()
    ]
    return StudyPlan(stamp["name"], stamp["kind"], stamp["seed"], cells, stamp["swept"], fits)


def migrate(plan: Plan, name: str) -> None:
    stamp, study = last_stamp(name), plan.studies[name]
    if not (stamp and is_format_1(stamp)):
        return
    try:
        units = workers.call(f"{__name__}:compare", plan.publish(), {"name": name}, os.devnull)
    except workers.Died as died:
        raise StudyError(f"a worker died ({died.cause}) as it read {name}'s old results.") from None
    book = ledger.Ledger(study)
    settings = ledger.settings_of_datasets(stamp["seed"], [], {})
    recipe = book.recipe({"files": {}, "libraries": {}, "settings": settings})
    for cell, fit, old_cell, old_fit, causes in units:
        keys = zip(ledger.STAGES, (old_cell, old_fit, old_fit), strict=True)
        version = {"labels": [], "stream": study.fits[fit].stream, "causes": causes or [UPGRADED]}
        version |= {stage: [key, recipe] for stage, key in keys}
        book.units.setdefault(study.by_key[cell].id, {})[fit] = [version]
    sound = ((study.by_key[cell], fit) for cell, fit, _, _, causes in units if not causes)
    changes = [change for change in book.changes(sound, notes.Notes(study)) if change.acceptable]
    ledger.carry(study, changes)
    book.save()


def compare(plan: Plan, name: str) -> list[tuple[str, str, str, str, list[str]]]:
    """Each present cell and fit that has old files, their old names, and why they do not stand."""
    stamp = last_stamp(name) or {}
    with session(plan, name) as job:
        new = job.plan
        try:
            old = plan_of(stamp, job.study)
        except ValueError:  # its factors or options are not this study's any more
            return []
        old_fits = {
            fit_id(fit.stream, fit.members, fit.given): key for key, fit in old.fits.items()
        }
        old_cells = {cell.id: cell for cell in old.cells}
        units, verdicts = [], dict[str, list[str]]()
        for cell in (cell for cell in new.cells if cell.id in old_cells):
            was = old_cells[cell.id]
            if any(cell.levels.get(factor, level) != level for factor, level in was.levels.items()):
                continue
            drawn = _edits(stamp, new.simulation, new.scoring) or _redrawn(
                job, stamp, cell, was.key
            )
            for fit in (fit for fit in cell.fits if fit in old_fits):
                causes = drawn or _edits(stamp, new.fits[fit].code)
                if not causes and fit not in verdicts:
                    found = _refitted(job, stamp, cell, fit, was.key, old_fits[fit])
                    verdicts |= {} if found is None else {fit: found}
                units.append((cell.key, fit, was.key, old_fits[fit], causes))
        for key, fit, *_ in units:
            job.note_inputs(pulse.FIT, new.by_key[key], fit)
            job.note_inputs(pulse.SCORE, new.by_key[key], fit)
    return [(*unit, causes or verdicts.get(unit[1], [])) for *unit, causes in units]  # type: ignore[misc]


def _edits(stamp: dict[str, Any], *codes: Code) -> list[str]:
    files, versions = stamp["provenance"]["files"], stamp["provenance"]["versions"]
    causes = []
    for code in codes:
        if any(label.startswith("methodsim/") for label in code.parts):
            causes.append(UPGRADED)
        reached = [file for file in code.lines if file in code.parts and file in files]
        causes += [f"{file} changed" for file in reached if files[file] != file_digest(file)]
        causes += [
            f"{name} went from {versions[name]} to {release}"
            for name, release in code.libraries.items()
            if versions.get(name, release) != release
        ]
    return list(dict.fromkeys(causes))


def _first_file(files: Iterable[str]) -> pa.Table | None:
    return next(filter(None, map(scoring.read_table, files)), None)


def _redrawn(job: Session, stamp: dict[str, Any], cell: Cell, old_key: str) -> list[str]:
    files = (job.plan.path(paths.MANIFEST, cell=old_key, batch=b) for b in stamp["batches"])
    if manifest := _first_file(files):
        rows = manifest.slice(0, DATASETS_COMPARED).to_pylist()
        try:
            for _ in stages.regenerate(
                job.condition(cell), {r["replicate"]: r["checksum"] for r in rows}
            ):
                pass
        except StudyError as error:
            if error.__cause__:
                raise
            return ["its datasets now come out differently"]
    job.note_inputs(pulse.SIMULATE, cell)
    return []


def _refitted(
    job: Session, stamp: dict[str, Any], cell: Cell, fit: str, old_cell: str, old_fit: str
) -> list[str] | None:
    """Why a fit's old scores do not stand; None if this cell has none to compare."""
    files = (
        job.plan.path(paths.SCORES, cell=old_cell, fit=old_fit, batch=b) for b in stamp["batches"]
    )
    stored = _first_file(files)
    rows = stored.to_pylist() if stored else []
    replicate = next((row["replicate"] for row in rows if row["status"] == stages.OK), None)
    if replicate is None:
        return None
    condition, planned = job.condition(cell), job.plan.fits[fit]
    ((drawn, _),) = stages.simulate(condition, [replicate])
    fitted = stages.Fitter(condition, planned, [replicate]).rows(drawn, pulse.FIT)
    again = scoring.score_table(condition, planned, fitted).to_pylist()
    old, new = _numbers(row for row in rows if row["replicate"] == replicate), _numbers(again)
    same = old.keys() == new.keys() and np.allclose(
        [*old.values()], [new[k] for k in old], 1e-6, 1e-9
    )
    return [] if same else ["a fit now gives other scores"]


def _numbers(rows: Iterable[dict[str, Any]]) -> dict[tuple[str, ...], float]:
    found: dict[tuple[str, ...], Any] = {}
    for row in rows:
        found |= {(row["method"], k.partition(".")[2]): v for k, v in row.items() if "." in k}
        for estimate in row["estimates"]:
            found |= {
                (row["method"], estimate["parameter"], k): estimate[k] for k in scoring.NUMBERS
            }
    return {key: value for key, value in found.items() if value is not None and value == value}
