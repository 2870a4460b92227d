"""How far a run is: the fits done, the time left, and any fit that is far slower than others."""

import math
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from methodsim.core.errors import counted
from methodsim.engine.plan import StudyPlan, Task
from methodsim.engine.processes import pulse
from methodsim.engine.processes.workers import Beat

SECONDS_BETWEEN_LINES = 15  # when the output is a file, not a terminal or a notebook
SUSPICIOUS = 20  # times as long as the method's other fits
PATIENCE = 10  # seconds before any fit is named; three times that if no other has finished

Method = tuple[str, str]  # a study's name and a fit


class Progress:
    """Its methods may be called from any thread."""

    def __init__(self, tasks: Iterable[tuple[str, Task]], shown: bool = True) -> None:
        self.total: Counter[Method] = Counter()
        for study, task in tasks:
            self.total[study, task.fit] += task.to_fit
        self.done: Counter[Method] = Counter()
        self.seconds: dict[Method, float] = dict.fromkeys(self.total, 0.0)  # of the fits done
        self.counted: dict[tuple[Any, ...], tuple[int, float]] = {}  # per task: fits, and when
        self.named: set[str] = set()
        self.shown = shown and self.total.total() > 0
        self.live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.bar: Any = None
        self.lock = threading.RLock()
        self.began, self.last_shown, self.last_count = time.monotonic(), -math.inf, -1

    def tick(self, plan: StudyPlan, task: Task, beat: Beat) -> None:
        """A worker is at this task."""
        with self.lock:
            method, running = (plan.name, task.fit), beat.stage == pulse.FIT
            self._count(plan.name, task, min(beat.fits, task.to_fit))
            usual = self.seconds.get(method, 0) / self.done[method] if self.done[method] else None
            patience = 3 * PATIENCE if usual is None else max(PATIENCE, SUSPICIOUS * usual)
            if running and not plan.timeout and beat.seconds > patience:
                self._name(plan, task, beat, usual)
            self.show()

    def finish(self, study: str, task: Task) -> None:
        with self.lock:
            self._count(study, task, task.to_fit)
            self.show()

    def say(self, text: str) -> None:
        with self.lock:
            if self.bar:
                self.bar.write(text, file=sys.stderr)
            else:
                print(text, file=sys.stderr, flush=True)

    def show(self) -> None:
        done, total, now = self.done.total(), self.total.total(), time.monotonic()
        due = now - self.last_shown > (0.2 if self.live else SECONDS_BETWEEN_LINES)
        if not self.shown or self.last_count == total or not (due or done == total):
            return
        self.last_shown, self.last_count = now, done
        left = f", about {duration(self._seconds_left())} left" if 0 < done < total else ""
        text = f"{done:,} of {counted(total, 'fit')} done{left}"
        if not self.live:
            print(text, file=sys.stderr, flush=True)
            return
        if self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(total=total, bar_format="{bar:30} {desc} [{elapsed}]", file=sys.stderr)
        self.bar.n = done
        self.bar.set_description_str(text)

    def close(self) -> None:
        self.shown = False
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def _count(self, study: str, task: Task, fits: int) -> None:
        key, method, now = (
            (study, task.cell, task.fit, task.batch),
            (study, task.fit),
            time.monotonic(),
        )
        before, since = self.counted.setdefault(key, (0, now))
        if fits > before and method in self.total:
            self.done[method] += fits - before
            self.seconds[method] += now - since
            self.counted[key] = fits, now

    def _seconds_left(self) -> float:
        """Each method's fits weigh as much as those that it has done, or else the mean."""
        elapsed = time.monotonic() - self.began
        # What the fits' own time does not explain is shared among them equally.
        overhead = max(elapsed - sum(self.seconds.values()), 0) / self.done.total()
        weights = {m: self.seconds[m] / count + overhead for m, count in self.done.items() if count}
        usual = sum(weights.values()) / len(weights)
        spent = sum(weights[method] * self.done[method] for method in weights)
        left = sum(
            weights.get(m, usual) * (total - self.done[m]) for m, total in self.total.items()
        )
        return elapsed * left / spent

    def _name(self, plan: StudyPlan, task: Task, beat: Beat, usual: float | None) -> None:
        cell, title = plan.by_key[task.cell], plan.fits[task.fit].title
        # Where every fit is slow, saying so once is enough.
        key = f"{title} {cell.dataset_id(beat.replicate) if usual is not None else ''}"
        if key not in self.named:
            self.named.add(key)
            others = "none has finished yet" if usual is None else f"others took {duration(usual)}"
            self.say(
                f"{plan.name}: a fit of `{title}` has run for {duration(beat.seconds)} "
                f"({others}), on {cell.dataset_id(beat.replicate)} in {plan.describe(cell)}. "
                "With `timeout`, such a fit is stopped and counted as failed."
            )


def duration(seconds: float) -> str:
    """Rounded for a person who waits."""
    if seconds < 1:
        return "under 1 s"
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
