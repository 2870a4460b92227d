"""The keys in stored files' names: digests of all that the files are made from.

Simulating, fitting and scoring each have a key, which holds the one before it. What is known
beforehand enters directly. What only a run shows, such as a data file that a method opens, is noted
under the key, and a key whose notes no longer hold gives way to another. No file is ever
overwritten with other numbers, so undoing an edit brings the old results back.
"""

from dataclasses import replace
from typing import Any

from methodsim.core import paths
from methodsim.core.files import digest
from methodsim.engine.dependencies.notes import Notes
from methodsim.engine.plan import Cell, Code, Keys, StudyPlan


def resolve(plan: StudyPlan, notes: Notes) -> StudyPlan:
    """`plan` with the keys that hold now."""

    def settled(stem: str, *parts: Any) -> str:
        key = stem + digest(parts)
        while changed := notes.changed(key):
            key = stem + digest([key, changed])
        return key

    root = settled(
        "", paths.FORMAT, plan.seed, _of_code(plan, plan.simulation), _contents(plan.inputs)
    )
    scoring = _of_code(plan, plan.scoring)
    fitting = {
        name: digest([name, _of_code(plan, fit.code), _contents(fit.inputs)])
        for name, fit in plan.fits.items()
    }

    def with_keys(cell: Cell) -> Cell:
        key, keys = settled(f"{cell.id}-", root, cell.id, cell.identity, _contents(cell.inputs)), {}
        for name in cell.fits:
            stem = f"{name.partition('-')[0]}-"
            outputs = settled(stem, key, fitting[name])
            keys[name] = Keys(outputs, settled(stem, outputs, scoring))
        return replace(cell, key=key, keys=keys)

    return replace(plan, key=root, cells=[with_keys(cell) for cell in plan.cells])


def all_keys(plan: StudyPlan) -> list[str]:
    fits = [keys for cell in plan.cells for keys in cell.keys.values()]
    cells = [cell.key for cell in plan.cells]
    return [*cells, *(keys.outputs for keys in fits), *(keys.scores for keys in fits)]


def _of_code(plan: StudyPlan, code: Code) -> str:
    """Without the files' paths, which change for those outside a project when it moves."""
    factors = plan.defaults if code.whole_cell else None
    return digest([sorted(code.parts.values()), code.libraries, factors])


def _contents(inputs: dict[str, str | None]) -> list[str]:
    return list(map(str, inputs.values()))
