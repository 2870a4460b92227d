"""Which of a study's files are there, and which batches are still to do."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from methodsim.core import paths
from methodsim.core.files import names_in
from methodsim.engine.plan import StudyPlan, Task, replicates_of

NAME = re.compile(r"([\w-]+)\.(\d+-\d+)(?:\.timeout-([\d.e+-]+)x(\d+))?\.parquet")


class Stored(NamedTuple):
    """A whole file of scores or outputs."""

    path: str
    batch: str
    timeout: float  # if it is the copy that marks a batch with time-outs: their limit
    timed_out: int


def stored(plan: StudyPlan, pattern: str, cell: str) -> dict[str, list[Stored]]:
    """A cell's files of one pattern, by their fit's key."""
    folder = plan.path(pattern, cell=cell, fit="", batch="").rpartition("/")[0]
    found: dict[str, list[Stored]] = {}
    for name in names_in(folder):
        if (parts := NAME.fullmatch(name)) and is_whole(path := f"{folder}/{name}"):
            key, batch, timeout, count = parts.groups()
            file = Stored(path, batch, float(timeout or math.inf), int(count or 0))
            found.setdefault(key, []).append(file)
    return found


def is_whole(path: str) -> bool:
    """Whether a Parquet file is there to its end. Damage inside it shows when it is read."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            file.seek(-4, os.SEEK_END)
            return file.read() == b"PAR1"
    except OSError:
        return False


def backlog(plan: StudyPlan, afresh: bool = False) -> dict[str, Task]:
    """The tasks that are left, by the score file that each will write."""
    tasks = {}
    for cell in plan.cells:
        scores = {} if afresh else stored(plan, paths.SCORES, cell.key)
        kept = None
        for fit, keys in cell.keys.items():
            files = scores.get(keys.scores, [])
            again = {f.batch: f.timed_out for f in files if f.timeout < (plan.timeout or math.inf)}
            done = {file.batch for file in files if not file.timed_out} - again.keys()
            for batch in (batch for batch in plan.batches(cell) if batch not in done):
                if kept is None:
                    kept = {} if afresh else stored(plan, paths.KEPT, cell.key)
                path = plan.path(paths.SCORES, cell=cell.key, fit=keys.scores, batch=batch)
                old_scores = [file for file in overlapping(files, batch) if file.path != path]
                old_outputs = overlapping(kept.get(keys.outputs, []), batch)
                to_fit = len(replicates_of(batch)) - covered(old_scores + old_outputs, batch)
                timed_out = sum(again.get(file.batch, 0) for file in old_scores if file.timed_out)
                tasks[path] = Task(
                    cell.key,
                    fit,
                    batch,
                    to_fit + timed_out,
                    scores=[file.path for file in old_scores],
                    outputs=[file.path for file in old_outputs],
                    timed_out=timed_out,
                )
    return tasks


def missing_manifests(plan: StudyPlan, afresh: bool = False) -> list[str]:
    wanted = (
        plan.path(paths.MANIFEST, cell=cell.key, batch=batch)
        for cell in plan.cells
        for batch in plan.batches(cell)
    )
    return [path for path in wanted if afresh or not is_whole(path)]


def overlapping(files: Iterable[Stored], batch: str) -> list[Stored]:
    wanted = replicates_of(batch)
    spans = ((file, replicates_of(file.batch)) for file in files)
    return [file for file, span in spans if span.start < wanted.stop and wanted.start < span.stop]


def covered(files: Iterable[Stored], batch: str) -> int:
    """How many of a batch's replicates these files hold."""
    wanted, count = replicates_of(batch), 0
    position = wanted.start
    for span in sorted((replicates_of(file.batch) for file in files), key=lambda span: span.start):
        start, stop = max(span.start, position), min(span.stop, wanted.stop)
        if start < stop:
            count, position = count + stop - start, stop
    return count
