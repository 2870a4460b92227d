"""A run at the terminal: a progress bar in place of job text, short errors, then the headlines."""

import logging
import math
import os
import sys
import time
from pathlib import Path
from typing import Any

from methodsim.core.paths import HEADLINE
from methodsim.engine.plan import Plan

SECONDS_BETWEEN_LINES = 15  # when the output is a file, not a terminal
# The default profile keeps no metadata, on which `--report` would remark for every file.
CHATTER = ("Assuming unrestricted", "Building DAG", "Missing metadata")


class Console(logging.Filter):
    """Stands before Snakemake's terminal handler. Its log file still gets everything."""

    def __init__(self, plan: Plan, workflow: Any) -> None:
        super().__init__()
        self.plan, self.workflow = plan, workflow
        self.running = (
            False  # as opposed to --lint, --report or --unlock, which speak for themselves
        )
        self.bar: Any = None
        self.last_line = -math.inf
        self.said: set[str] = set()

    def everything(self) -> bool:
        targets = self.workflow.dag_settings.targets
        return not targets or "all" in targets

    def names(self) -> list[str]:
        """The studies and analyses that were asked for."""
        targets = self.workflow.dag_settings.targets
        return [name for name in self.plan.stamps if self.everything() or name in targets]

    def attach(self, logger: logging.Logger) -> None:
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = str(getattr(record, "event", "")), str(record.msg)
        self.running |= event == "workflow_started"
        if not self.running:
            return not text.startswith(CHATTER)
        if stats := getattr(record, "stats", None):
            self._progress(0, stats["total"])
        elif event == "progress":
            self._progress(record.done, record.total)  # type: ignore[attr-defined]
        elif text.startswith("Nothing to be done"):
            self._say("Nothing to be done: every result is up to date.")
            self.show_results()
        elif getattr(record, "exception", "") == "LockException":
            command = os.environ.get("METHODSIM_COMMAND", "snakemake")
            self._say(
                f"{Path.cwd()} is locked by another run, or by one that was killed.\n"
                f"If none is running, type `{command} --unlock` (with the same --configfile and "
                "--directory, if any), then run again."
            )
        elif event in ("job_error", "group_error"):
            return self._failed(record)
        elif text.startswith("Terminating processes"):
            self._say("Interrupted. Finished batches are kept; run again to resume.")
        elif "StageError" in text or text.startswith(
            ("Exiting because", "Cannot restore", "WorkflowError:\nAt least")
        ):
            pass  # `error` has said it
        elif record.levelno >= logging.WARNING:
            self._close()
            return True
        return False

    def _failed(self, record: logging.LogRecord) -> bool:
        """Point to a job's log. If it has none, as after a time-out, let Snakemake explain."""
        jobs = getattr(record, "job_error_info", [vars(record)])
        logs = [Path(log) for job in jobs for log in job["log"]]
        for log in [log for log in logs if log.is_file() and log.stat().st_size][:1]:
            if not self.workflow.local_exec:
                self._say(f"Error: {log.read_text(encoding='utf-8').splitlines()[-1]}")
            self._say(f"Details: {log}", once="details")
            return False
        self._close()
        return not (self.said and self.workflow.local_exec)

    def error(self, problem: str) -> None:
        self._say(f"Error in {problem}")

    def show_results(self) -> None:
        self._close()
        for name in self.names():
            if (headline := Path(HEADLINE.format(study=name))).is_file():
                print(f"\n{headline.read_text(encoding='utf-8').rstrip()}")
            print(f"Report: {Path('results', name, 'report.html').resolve()}")
        if len(self.names()) > 1:
            print(f"\nAll reports: {Path('results/index.html').resolve()}")

    def _progress(self, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            if done == total or time.monotonic() - self.last_line > SECONDS_BETWEEN_LINES:
                self.last_line = time.monotonic()
                print(f"{done} of {total} jobs done", file=sys.stderr)
            return
        if self.bar is None:
            from rich import console, progress

            self.bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TextColumn("jobs"),
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
                refresh_per_second=2,
            )
            self.bar.add_task("", total=total)
            self.bar.start()
        self.bar.update(0, completed=done, total=total)

    def _say(self, text: str, once: str = "") -> None:
        """Jobs that fail together say it once."""
        self._close()
        if (once or text) not in self.said:
            self.said.add(once or text)
            print(text, file=sys.stderr)

    def _close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None
