"""The jobs that follow the batches: tables, figures, reports and tidying up."""

import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from methodsim.core import paths
from methodsim.core.errors import StudyError
from methodsim.core.files import names_in, read_json, read_record, write_json
from methodsim.engine import registry
from methodsim.engine.batches import jobs
from methodsim.engine.batches.session import Session, session
from methodsim.engine.dependencies import keys
from methodsim.engine.dependencies.notes import Notes
from methodsim.engine.plan import Plan, StudyPlan
from methodsim.engine.processes import pulse
from methodsim.engine.results import Results, stored_results
from methodsim.engine.storage import cleanup, receipts, store
from methodsim.engine.storage.ledger import Ledger
from methodsim.engine.summaries import summary
from methodsim.plotting import gallery, style
from methodsim.plotting.dressing import dress
from methodsim.r.installation import PACKAGE
from methodsim.reporting import pages
from methodsim.reporting.design import resolved_config
from methodsim.reporting.paper.files import writers
from methodsim.reporting.parts import Note, Plot
from methodsim.reporting.study import study_parts


def stamp(plan: Plan, study: str, stamp: str) -> None:
    """Record the plan that a name's results now follow, and drop what the last one left behind."""
    path, planned = Path(plan.stamp(study)), plan.studies.get(study)
    files = [str(path)]
    if planned:
        ledger = Ledger(planned)
        ledger.last_run = plan.command | {"began": time.time()}
        ledger.record(finished=False)
        ledger.save()
        files.append(planned.path(paths.LEDGER))
    wanted = planned.figure_files() if planned else []
    for old in path.parent.glob("[0-9a-f]" * len(stamp)):
        before = read_record(old) or {}
        for figure in before.get("figures", ()):
            formats = style.endings(before["formats"], before.get("style", {}))
            drawn = {f"results/{study}/{figure}.{ending}" for ending in formats}
            for file in drawn - set(wanted):
                Path(file).unlink(missing_ok=True)
        old.unlink()
    write_json(path, planned or plan.analyses[study], indent=None)
    receipts.write(plan, study, "stamp", files)


def summarize(plan: Plan, study: str) -> None:
    """Write a study's tables, and the copies from which its figures and report are made."""
    receipts.withdraw(study)
    planned = plan.studies[study]

    if not planned.settled:
        raise StudyError(f"it runs in rounds, which have not ended. Name `{study}` as a target.")
    stored = summary.batch_reader(planned)

    def read(pattern: str, position: int, fit: str, batch: str) -> pa.Table | None:
        if table := stored(pattern, position, fit, batch):
            return table
        cell = planned.cells[position]
        with pulse.paused():  # the file is damaged inside, which only reading it shows
            jobs.simulate(plan, study, cell.key, batch)
            if fit:
                jobs.train(plan, study, cell.key, cell.keys[fit].scores, batch)
                jobs.validate(plan, study, cell.key, cell.keys[fit].scores, batch)
        return stored(pattern, position, fit, batch)

    notes = Notes(planned)
    for key in keys.all_keys(planned):
        for label in notes.changed(key):
            raise StudyError(
                f"{label} changed while the study ran, so its fits would be mixed. Run again."
            )
    notes.save_copy()
    with session(plan, study) as job, pulse.during(pulse.SHOW):
        contents = summary.summarize(planned, job.study, read, as_csv=True)
    try:
        summary.refuse_total_failure(stored_results(planned, contents.kinds, lambda: job.study))
    except StudyError as error:
        _forget_failures(planned, error.method)
        raise
    write_json(planned.path(paths.SECONDS), contents.seconds)
    described = {
        "format": paths.FORMAT,
        "kinds": contents.kinds,
        "plan": replace(planned, provenance={}),
    }
    write_json(planned.path(paths.PLAN), described, indent=None)
    folder = Path(planned.path(paths.SECONDS)).parent
    files = [*map(planned.path, [*paths.CSV.values(), paths.PLAN, paths.NOTES])]
    files += [str(folder / name) for name in names_in(folder) if not name.startswith(".")]
    receipts.write(plan, study, "summarize", files, read=True)


def _forget_failures(plan: StudyPlan, label: str) -> None:
    """A method that never worked may have a cause in the installation, so it is tried again."""
    for cell, name in plan.units():
        if list(plan.fits[name].labels.values()) == [label]:
            found = cell.keys[name]
            for pattern, key in ((paths.SCORES, found.scores), (paths.KEPT, found.outputs)):
                for file in store.stored(plan, pattern, cell.key).get(key, []):
                    Path(file.path).unlink()


def plot(plan: Plan, study: str, figure: str) -> None:
    """Draw one figure of a study."""
    receipts.withdraw(study, "report")
    stem, planned = f"results/{study}/{figure}", plan.studies[study]
    formats = style.endings(planned.formats, planned.style)
    with session(plan, study) as job, pulse.during(pulse.SHOW), style.using(planned.style):
        style.save(gallery.draw(_results(job, job.plan), figure), stem, formats)
    files = [f"{stem}.{ending}" for ending in formats]
    receipts.write(plan, study, f"plot.{figure}", files, read=True)


def report(plan: Plan, study: str) -> None:
    """Write a study's report, with its further tables, its provenance and its headline."""
    planned = _with_reads(plan.studies[study])
    with session(plan, study) as job, pulse.during(pulse.SHOW):
        results = _results(job, planned)
        title, seconds = job.study.title or study, read_json(planned.path(paths.SECONDS))
        parts = sorted(study_parts(results), key=lambda part: getattr(part, "closing", False))
        for_paper = writers(results)
    with style.using(planned.style):
        files = pages.publish(planned, title, parts, resolved_config(results), seconds, for_paper)
    receipts.write(plan, study, "report", files, read=True)


def analyse(plan: Plan, analysis: str) -> None:
    """Analyse a user's files, and write the tables, figures and report."""
    began, planned = time.perf_counter(), plan.analyses[analysis]
    receipts.withdraw(analysis, "analyse")
    kind = registry.load_analysis(planned.kind)
    options = kind.options.model_validate(planned.options)
    with style.using(planned.style), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        parts = kind.run(options, planned.seed)
    warned = dict.fromkeys(str(found.message) for found in caught if found.category is UserWarning)
    with style.using(planned.style):
        for part in parts:
            if isinstance(part, Plot) and part.figure:
                dress(part.figure)
        files = pages.publish(
            planned,
            kind.title,
            [*(Note(text, warning=True) for text in warned), *parts],
            config={"kind": planned.kind, "seed": planned.seed, **options.model_dump(mode="json")},
            seconds={"analyse": time.perf_counter() - began},
        )
    receipts.write(plan, analysis, "analyse", files)


def finish(plan: Plan, study: str) -> None:
    """End a study's chain: remove whatever bulk an interrupted run or a dropped method left."""
    planned = plan.studies[study]
    cleanup.remove_partial(study)
    cleanup.remove_empty_logs(study)
    cleanup.remove_unused_outputs(planned)
    if not plan.keep_intermediates:
        cleanup.remove_bulk(study)
    ledger = Ledger(planned)
    ledger.record(finished=True)
    ledger.save()
    receipts.write(plan, study, "stamp", [plan.stamp(study), planned.path(paths.LEDGER)])


def _results(job: Session, plan: StudyPlan) -> Results:
    kinds = read_json(job.plan.path(paths.PLAN))["kinds"]
    return stored_results(plan, kinds, lambda: job.study)


def _with_reads(plan: StudyPlan) -> StudyPlan:
    """With the files that its jobs have read, beside those that were known beforehand."""
    notes = Notes(plan)
    read: dict[str, Any] = {k: v for key in keys.all_keys(plan) for k, v in notes.read_for(key)}
    files = dict(sorted((plan.provenance["files"] | read).items()))
    packages = {label: files.pop(label) for label in list(files) if label.startswith(PACKAGE)}
    packages.pop(f"{PACKAGE}base", None)  # it stands as R
    versions = plan.provenance["versions"] | packages
    return replace(plan, provenance=plan.provenance | {"files": files, "versions": versions})
