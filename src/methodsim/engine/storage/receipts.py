"""Whether the tables, figures and pages are those of the present plan. Time stamps never decide.

These files have fixed names, so the step that writes them leaves a receipt: the plan's stamp, each
file's size, and the digests of any of the user's files that it read.
"""

from collections.abc import Iterable
from pathlib import Path

from methodsim.core import paths
from methodsim.core.files import names_in, read_record, write_json
from methodsim.engine.dependencies import watch
from methodsim.engine.plan import Plan
from methodsim.engine.storage import store


def write(plan: Plan, name: str, step: str, files: Iterable[str], read: bool = False) -> None:
    sizes = {file: Path(file).stat().st_size for file in files}
    inputs = {k: v for k, v in watch.all_read().items() if k not in plan.sources} if read else {}
    receipt = {"stamp": plan.stamps[name], "files": sizes, "read": inputs}
    write_json(paths.RECEIPT.format(study=name, step=step), receipt)


def withdraw(name: str, *steps: str) -> None:
    """Take back these steps' receipts, or those of all that follow the tables."""
    folder = Path(paths.RECEIPT.format(study=name, step="")).parent
    for step in steps or [Path(file).stem for file in names_in(folder) if file != "stamp.json"]:
        (folder / f"{step}.json").unlink(missing_ok=True)


def holds(plan: Plan, name: str, step: str) -> bool:
    receipt = read_record(paths.RECEIPT.format(study=name, step=step))
    return bool(
        receipt
        and receipt["stamp"] == plan.stamps[name]
        and all(_size(file) == size for file, size in receipt["files"].items())
        and all(watch.content_of(file) == content for file, content in receipt["read"].items())
    )


def outdated(plan: Plan, name: str) -> list[str]:
    """For every job of a study or analysis that has to run, one of its outputs."""
    report, finished = (file.format(study=name) for file in (paths.REPORT, paths.FINISHED))
    files = [] if holds(plan, name, "stamp") else [plan.stamp(name)]
    if not (study := plan.studies.get(name)):
        return [] if holds(plan, name, "analyse") and not files else [*files, report]
    work = store.missing_manifests(study, plan.afresh)
    for task in plan.waiting(name):
        key = study.by_key[task.cell].keys[task.fit].scores
        parts = {"cell": task.cell, "fit": key, "batch": task.batch}
        work += [study.path(pattern, **parts) for pattern in (paths.PREDICTIONS, paths.SCORES)]
    if files or work or not holds(plan, name, "summarize"):
        work += [study.path(paths.PLAN), *study.figure_files()]
    else:
        figures = [figure for figure in study.figures if not holds(plan, name, f"plot.{figure}")]
        work += [file for figure in figures for file in study.figure_files(figure)]
    if work or not holds(plan, name, "report"):
        work += [report, finished]
    return files + work


def _size(file: str) -> int | None:
    return Path(file).stat().st_size if Path(file).is_file() else None
