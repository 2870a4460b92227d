"""Where each study stands: what is done, what remains and why, and the results so far."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from methodsim.core import paths
from methodsim.core.errors import counted
from methodsim.core.files import read_record
from methodsim.engine import costs, registry
from methodsim.engine.plan import Plan
from methodsim.engine.processes.progress import duration
from methodsim.engine.results import stored_results
from methodsim.engine.storage import ledger
from methodsim.engine.summaries.summary import batch_reader, summarize
from methodsim.reporting.notebook import as_text


def last_command() -> dict[str, Any]:
    """The config files and overrides of the last run in this directory."""
    ledgers = (read_record(file) for file in Path().glob(paths.LEDGER.format(study="*")))
    runs = [found["last_run"] for found in ledgers if found and found["last_run"]]
    return max(runs, key=lambda run: run["began"], default={"configfiles": [], "config": {}})


def status(plan: Plan, name: str) -> Iterator[str]:
    """Lines for the terminal. Nothing is written to the project, so a run may be under way."""
    outdated = any(Path(file).parts[1] == name for file in plan.outdated)
    if name not in plan.studies:
        yield f"{name}: {'to be analysed' if outdated else 'up to date'}."
        return
    study, waiting = plan.studies[name], plan.waiting(name)
    left: Counter[str] = Counter()
    for task in waiting:
        left[study.fits[task.fit].title] += task.to_fit
    done = study.total_fits - left.total()
    if not waiting and not outdated:
        yield f"{name}: all {counted(done, 'fit')} are done, and the results are up to date."
        yield (
            Path(study.path(paths.HEADLINE)).read_text(encoding="utf-8").partition("\n")[2].rstrip()
        )
        return
    yield f"{name}: {done:,} of {counted(study.total_fits, 'fit')} are done."
    if not study.settled:
        yield f"  That is up to round {study.round}. Its results decide whether more will follow."
    redone = ledger.redone(plan, name)
    for title, count in left.items():
        if new := count - sum(row.fits for row in redone if row.method == title and row.refitted):
            yield f"  Still to run: {counted(new, 'fit')} of `{title}`"
    yield from (f"  {row}" for row in redone)
    if left.total():
        yield f"  {_cost(plan, name)}"
    else:
        yield "  What remains is to bring the scores, tables, figures and report up to date."
    if table := _so_far(plan, name):
        yield "PARTIAL results, from the finished batches only:" if waiting else "Results:"
        yield table


def _cost(plan: Plan, name: str) -> str:
    seconds = costs.estimates(plan, name, costs.measured(plan.studies[name]), cautious=False)
    unknown = {
        plan.studies[name].fits[plan.tasks[k].fit].title for k, v in seconds.items() if v is None
    }
    total = sum(filter(None, seconds.values()))
    text = f"About {total / 3600:.2g} core-hours remain ({duration(total)} on one core)"
    if total >= 36_000:
        text = f"About {total / 3600:,.0f} core-hours remain"
    if not unknown:
        return f"{text}."
    names = ", ".join(f"`{title}`" for title in sorted(unknown))
    untimed = f"no batch of {names} has finished yet"
    return f"{text}, and more: {untimed}." if total else f"The core-hours are unknown: {untimed}."


def _so_far(plan: Plan, name: str) -> str:
    planned = plan.studies[name]
    if len(plan.waiting(name)) == sum(len(planned.batches(cell)) for cell, _ in planned.units()):
        return ""
    with (
        tempfile.TemporaryDirectory() as folder,
        registry.open_study(planned.kind, planned.own_methods) as study,
    ):
        scratch = replace(planned, root=f"{folder}/")
        contents = summarize(scratch, study, batch_reader(planned), as_csv=False, compare=False)
        return as_text(stored_results(scratch, contents.kinds, lambda: study), title=False)
