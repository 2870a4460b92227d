"""A job's hold on its study: the code loaded under watch, and the notes of what it then read."""

import pickle
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from methodsim.core.errors import StudyError
from methodsim.core.files import content_digest
from methodsim.core.study import Study
from methodsim.engine import modules, registry
from methodsim.engine.batches.stages import Condition
from methodsim.engine.dependencies import notes, watch
from methodsim.engine.plan import Cell, Plan, StudyPlan
from methodsim.engine.processes import pulse

SENT = "study.pickle"  # below a plan's root: the functions that `methodsim.run` was given


@dataclass(frozen=True)
class Session:
    whole: Plan
    plan: StudyPlan
    study: Study

    def condition(self, cell: Cell) -> Condition:
        return Condition(self.plan, self.study, cell)

    def note_inputs(self, stage: int, cell: Cell, fit: str = "") -> None:
        """Record what a stage has read. Call it before any result of that stage is written."""
        plan = self.plan
        if plan.root:  # nothing outlives such a run
            return
        declared = plan.inputs | cell.inputs
        if stage == pulse.SIMULATE:
            key, code, role = cell.key, plan.simulation, "simulate"
        elif stage == pulse.FIT:
            key, code, role = cell.keys[fit].outputs, plan.fits[fit].code, fit
            declared |= plan.fits[fit].inputs
        else:
            key, code, role = cell.keys[fit].scores, plan.scoring, "score"
        watch.refuse_edits(self.whole.sources)
        for path, content in declared.items():
            if content_digest(path) != content:
                raise StudyError(f"{path} was edited after this run began. Run again.")
        notes.write(plan, key, watch.inputs_of(stage, f"{plan.kind}: {role}", code, declared))


@contextmanager
def session(whole: Plan, name: str) -> Iterator[Session]:
    plan = whole.studies[name]
    _start_afresh(plan.root)
    with ExitStack() as stack:
        with pulse.during(pulse.LOAD):
            if plan.root:
                stack.enter_context(modules.space_of([]))
                given, added = _sent(plan.root)
            else:
                given, added = None, {}
            study = given or stack.enter_context(registry.open_study(plan.kind, plan.own_methods))
        watch.refuse_edits(whole.sources)
        yield Session(whole, plan, registry.with_methods(study, added))


@lru_cache(maxsize=1)
def _start_afresh(root: str) -> None:
    """A worker outlives a call of `methodsim.run`, and files may be edited before the next."""
    modules.forget()


@lru_cache(maxsize=1)
def _sent(root: str) -> tuple[Study | None, Mapping[str, Any]]:
    return pickle.loads(Path(root, SENT).read_bytes())
