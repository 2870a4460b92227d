"""From config files to the plan of a run: what is checked, what is stored, and what is left."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from methodsim.core import paths
from methodsim.core.files import (
    ROOT,
    content_digest,
    digest,
    file_digest,
    own_code,
    read_record,
    relative,
    write_json,
)
from methodsim.engine.adaptive import rounds
from methodsim.engine.dependencies import keys
from methodsim.engine.dependencies.notes import Notes
from methodsim.engine.dependencies.watch import content_of
from methodsim.engine.plan import Plan
from methodsim.engine.processes import workers
from methodsim.engine.storage import ledger, receipts, store


def load(configfiles: Sequence[str | Path], overrides: Mapping[str, Any]) -> Plan:
    """The checked plan of these config files (else the working directory's, else the default one).

    Checking imports every study, so a plan is kept until anything that it was made from changes.
    """
    own = Path("config/config.yaml")
    files = [Path(file) for file in configfiles] or [own if own.is_file() else ROOT / own]
    made_from = [list(map(file_digest, files)), dict(overrides), own_code(), _installed()]
    path = f"{paths.CACHE}/{digest(made_from)}.json"
    raw = read_record(path)
    if not raw or not all(map(_is_unchanged, raw["sources"].items())):
        workers.warm(1)  # there will be work, and it starts up while the plan is made
        from methodsim.engine.plans.project import make_plan

        write_json(path, make_plan(files, overrides), indent=None)
        raw = read_record(path)
    command = {"configfiles": list(map(relative, configfiles)), "config": dict(overrides)}
    return replace(Plan.from_json(raw), command=command)


def prepare(plan: Plan, afresh: bool = False, as_last_run: bool = False) -> Plan:
    """`plan` with the keys that hold now, its stamps, and the work that is left.

    With `as_last_run`, a study that runs in rounds has the cells that it last had, also if an edit
    means that they must be chosen again.
    """
    studies = {}
    for name, study in plan.studies.items():
        notes = Notes(study)
        studies[name] = rounds.resumed(keys.resolve(study, notes), notes, as_last_run)
    plan = replace(plan, studies=studies, afresh=afresh)
    for name, study in studies.items():
        if (
            not Path(study.path(paths.LEDGER)).exists()
            and Path(study.path(paths.STAMP, stamp="")).exists()
        ):
            from methodsim.engine.storage.migration import migrate

            migrate(plan, name)
        if any(fit.named_by_function for fit in study.fits.values()):
            ledger.Ledger(study).refuse_renamed_streams()
        if accepted := ledger.accepted(study):
            studies[name] = replace(study, provenance=study.provenance | {"accepted": accepted})
    parts: dict[str, Any] = {**studies, **plan.analyses}
    tasks = {
        path: task for s in studies.values() for path, task in store.backlog(s, afresh).items()
    }
    plan = replace(plan, stamps={name: digest(part) for name, part in parts.items()}, tasks=tasks)
    outdated = [file for name in plan.names for file in receipts.outdated(plan, name)]
    if outdated or not file_digest(paths.INDEX) or not Path(paths.INDEX).stat().st_size:
        outdated.append(paths.INDEX)
    return replace(plan, outdated=outdated)


def _is_unchanged(source: tuple[str, str | None]) -> bool:
    path, content = source
    return content == (
        content_digest(path) if Path(path).is_dir() and not path.endswith("/") else content_of(path)
    )


def _installed() -> list[str]:
    """Names and versions of all installed distributions, and where else modules are looked for."""
    folders = [Path(folder) for folder in sys.path if Path(folder).is_dir()]
    names = (entry.name for folder in folders for entry in os.scandir(folder))
    found = sorted({name for name in names if name.endswith((".dist-info", ".egg-info"))})
    return [*found, os.environ.get("PYTHONPATH", "")]
