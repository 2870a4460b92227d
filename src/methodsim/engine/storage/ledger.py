"""What each fit was last made from: to say why it is redone, or to keep it after all."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from methodsim.core import paths
from methodsim.core.errors import InputError, counted, listing
from methodsim.core.files import digest, names_in, read_record, whole, write_json
from methodsim.engine.dependencies import notes
from methodsim.engine.plan import Cell, Code, Plan, StudyPlan
from methodsim.engine.storage import store

# A version of one fit in one cell: its `labels`, its `stream`, and each stage's key and recipe.
Version = dict[str, Any]
STAGES = ("simulate", "fit", "score")


@dataclass(frozen=True)
class Change:
    """One fit in one cell, whose stored results were made from something else."""

    cell: Cell
    fit: str
    before: Version
    causes: tuple[str, ...]
    acceptable: bool  # as opposed to another seed, say, whose numbers cannot be the same


class Redone(NamedTuple):
    """Finished fits of one method that a run does again, or only scores again."""

    method: str
    refitted: bool
    causes: tuple[str, ...]
    fits: int

    def __str__(self) -> str:
        verb = "Redoing" if self.refitted else "Rescoring"
        return f"{verb} {counted(self.fits, 'fit')} of `{self.method}`: {listing(self.causes, 4)}"


class Ledger:
    def __init__(self, plan: StudyPlan) -> None:
        self.plan = plan
        raw = read_record(plan.path(paths.LEDGER)) or {}
        self.recipes: dict[str, Any] = raw.get("recipes", {})
        # Per cell and fit, the version that last ran. Until that is finished, also the one before.
        self.units: dict[str, dict[str, list[Version]]] = raw.get("units", {})
        self.last_run: dict[str, Any] = raw.get("last_run", {})
        self._known: dict[str, str] = {}

    def save(self) -> None:
        versions = [v for fits in self.units.values() for found in fits.values() for v in found]
        used = {version[stage][1] for version in versions for stage in STAGES}
        recipes = {key: recipe for key, recipe in self.recipes.items() if key in used}
        raw = {
            "format": paths.FORMAT,
            "last_run": self.last_run,
            "recipes": recipes,
            "units": self.units,
        }
        write_json(self.plan.path(paths.LEDGER), raw, indent=None)

    def record(self, finished: bool) -> None:
        """Enter the plan's versions, as its run begins or is `finished`."""
        for cell, fit in self.plan.units():
            before = None if finished else self.before(cell, fit)
            versions = [self._version(cell, fit), *filter(None, [before])]
            self.units.setdefault(cell.id, {})[fit] = versions

    def before(self, cell: Cell, fit: str) -> Version | None:
        """The last version that differs from the present one. Other options make another fit."""
        known, labels = self.units.get(cell.id, {}), sorted(self.plan.fits[fit].labels.values())
        versions = known.get(fit) or next(
            (v for v in reversed(known.values()) if v[0]["labels"] == labels), []
        )
        return next((v for v in versions if v["score"][0] != cell.keys[fit].scores), None)

    def changes(self, units: Iterator[tuple[Cell, str]], noted: notes.Notes) -> Iterator[Change]:
        for cell, fit in units:
            if not (before := self.before(cell, fit)):
                continue
            now, acceptable = self._version(cell, fit), True
            causes: list[str] = []
            for stage in STAGES:
                (key, recipe), new = before[stage], self.recipes[now[stage][1]]
                settings = _differences(self.recipes[recipe]["settings"], new["settings"])
                acceptable &= not settings
                causes += settings or before.get("causes") or _edits(self.recipes[recipe], new)
                causes += [f"{label} changed" for label in noted.changed(key)]
            causes = list(dict.fromkeys(causes)) or ["what it was made from changed"]
            yield Change(cell, fit, before, tuple(causes), acceptable)

    def refuse_renamed_streams(self) -> None:
        """A shared method without a `stream` would silently get other random numbers."""
        for cell, name in self.plan.units():
            fit, before = self.plan.fits[name], self.before(cell, name)
            if before and before["stream"] != fit.stream and fit.named_by_function:
                raise InputError(
                    f"the function behind {listing(fit.members)} was called {before['stream']!r}, "
                    "and a shared method's random numbers derive from that name. Keep them with "
                    f"Method(..., stream={before['stream']!r}), or take new ones with "
                    f"stream={fit.stream!r}."
                )

    def recipe(self, made_from: dict[str, Any]) -> str:
        self.recipes[key := digest(made_from)] = made_from
        return key

    def _version(self, cell: Cell, name: str) -> Version:
        plan, fit, keys = self.plan, self.plan.fits[name], cell.keys[name]

        def recipe(role: str, code: Code, inputs: Any, settings: Any) -> str:
            if role not in self._known:
                made_from = {"files": code.parts | inputs, "libraries": code.libraries}
                self._known[role] = self.recipe(made_from | {"settings": settings})
            return self._known[role]

        drawn = settings_of_datasets(plan.seed, plan.common_random_numbers, plan.defaults)
        options = {"its options": digest(fit.given), "its stream": fit.stream}
        return {
            "labels": sorted(fit.labels.values()),
            "stream": fit.stream,
            "simulate": [
                cell.key,
                recipe(str(cell.inputs), plan.simulation, plan.inputs | cell.inputs, drawn),
            ],
            "fit": [keys.outputs, recipe(name, fit.code, fit.inputs, options)],
            "score": [keys.scores, recipe("score", plan.scoring, {}, {})],
        }


def settings_of_datasets(
    seed: int, common: list[str], defaults: Mapping[str, str]
) -> dict[str, Any]:
    named = {notes.DEFAULT_OF + factor: value for factor, value in defaults.items()}
    return {"the seed": seed, "common_random_numbers": common, **named}


def pending_changes(plan: Plan, name: str) -> list[Change]:
    """Of the fits that have tasks left."""
    study, waiting = plan.studies[name], plan.waiting(name)
    if not waiting or plan.afresh:
        return []
    units = dict.fromkeys((task.cell, task.fit) for task in waiting)
    found = ((study.by_key[cell], fit) for cell, fit in units)
    return list(Ledger(study).changes(found, notes.Notes(study)))


def redone(plan: Plan, name: str) -> list[Redone]:
    """For each method and cause, the finished fits that this run does again."""
    study, counts = plan.studies[name], Counter[tuple[str, bool, tuple[str, ...]]]()
    changes = {(change.cell.key, change.fit): change for change in pending_changes(plan, name)}
    listed: dict[str, dict[str, list[store.Stored]]] = {}
    for task in plan.waiting(name):
        title = study.fits[task.fit].title
        if change := changes.get((task.cell, task.fit)):
            cell = change.before["simulate"][0]
            if cell not in listed:
                listed[cell] = store.stored(study, paths.SCORES, cell)
            finished = store.covered(listed[cell].get(change.before["score"][0], []), task.batch)
            again = min(finished, task.to_fit)
            counts[title, True, change.causes] += again
            counts[title, False, change.causes] += finished - again
        if task.timed_out:
            counts[title, True, ("they timed out under a shorter limit",)] += task.timed_out
    return [Redone(*key, count) for key, count in counts.items() if count]


def carry(plan: StudyPlan, changes: list[Change]) -> int:
    """Copy stored results to their present keys. Return how many fits that has kept."""
    noted, kept, cells = notes.Notes(plan), 0, set()
    for change in changes:
        cell, keys, before = change.cell, change.cell.keys[change.fit], change.before
        # The notes come first: a result without them would pass for one that read nothing.
        for stage, key in zip(STAGES, (cell.key, keys.outputs, keys.scores), strict=True):
            read = {label: noted.now(label) for label, _ in noted.read_for(before[stage][0])}
            notes.write(plan, key, {"read": read, "written": []})
        notes.write_defaults(plan)
        old = before["simulate"][0]
        if (old, cell.key) not in cells:
            cells.add((old, cell.key))
            folder = Path(plan.path(paths.MANIFEST, cell=old, batch="")).parent
            for name in names_in(folder):
                if name.endswith(".manifest.parquet"):
                    _copy(folder / name, folder.with_name(cell.key) / name)
        for pattern, stage, key in (
            (paths.KEPT, "fit", keys.outputs),
            (paths.SCORES, "score", keys.scores),
        ):
            for file in store.stored(plan, pattern, old).get(before[stage][0], []):
                ending = Path(file.path).name.removeprefix(before[stage][0])
                _copy(
                    Path(file.path), Path(file.path).parent.with_name(cell.key) / f"{key}{ending}"
                )
        files = store.stored(plan, paths.SCORES, old).get(before["score"][0], [])
        kept += store.covered(files, f"1-{cell.replicates}")
    return kept


def accept(plan: StudyPlan, changes: list[Change]) -> list[str]:
    """Keep the stored results of these changes, and record that. Return a line for each cause."""
    records, lines = read_record(plan.path(paths.ACCEPTED)) or [], []
    groups: dict[tuple[str, tuple[str, ...]], list[Change]] = {}
    for change in changes:
        groups.setdefault((plan.fits[change.fit].title, change.causes), []).append(change)
    for (title, causes), group in groups.items():
        moved = {change.before["score"][0]: change.cell.keys[change.fit].scores for change in group}
        for record in records:  # an earlier acceptance still applies to what is carried on
            record["keys"] += [moved[key] for key in record["keys"] if key in moved]
        if kept := carry(plan, group):
            when = datetime.now(UTC).isoformat(timespec="seconds")
            said = {"when": when, "method": title, "fits": kept, "despite": list(causes)}
            records.append(said | {"keys": list(moved.values())})
            write_json(plan.path(paths.ACCEPTED), records, indent=None)
            lines.append(f"Kept {counted(kept, 'fit')} of `{title}`, although {listing(causes, 4)}")
    return lines


def accepted(plan: StudyPlan) -> list[dict[str, Any]]:
    """The acceptances that the present results rest on."""
    records = read_record(plan.path(paths.ACCEPTED)) or []
    keys = (
        {found.scores for cell in plan.cells for found in cell.keys.values()} if records else set()
    )
    return [record for record in records if keys.intersection(record.pop("keys"))]


def _copy(source: Path, target: Path) -> None:
    if not store.is_whole(str(target)):
        with whole(target) as scratch:
            shutil.copyfile(source, scratch)


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [f"{name} changed" for name in new if old.get(name, new[name]) != new[name]]


def _edits(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    files = [
        f for f in {**old["files"], **new["files"]} if old["files"].get(f) != new["files"].get(f)
    ]
    # What a function was given follows from a file, which says more.
    causes = [f"{file} changed" for file in files if file != "its arguments" or len(files) == 1]
    return causes + [
        f"{name} went from {old['libraries'][name]} to {release}"
        for name, release in new["libraries"].items()
        if old["libraries"].get(name, release) != release
    ]
