"""A run at the terminal: fits done in place of job text, short errors, then the headlines."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from methodsim.core.paths import HEADLINE, INDEX, REPORT
from methodsim.engine.plan import Plan
from methodsim.engine.processes.progress import Progress
from methodsim.engine.storage.ledger import Redone

CHATTER = ("Assuming unrestricted", "Building DAG", "Missing metadata")
SAID_ALREADY = ("Exiting because", "Cannot restore", "WorkflowError:\nAt least")
ERROR_LINE = "Error in "  # how a job's log gives its message
ADVICE = {
    "TIMEOUT": "Its finished fits are kept, and each further attempt asks for more time.",
    "OUT_OF_MEMORY": "Each further attempt asks for twice the memory.",
}


class Console(logging.Filter):
    """Stands before Snakemake's terminal handler. Its log file still gets everything."""

    def __init__(self, workflow: Any) -> None:
        super().__init__()
        self.workflow, self.plan = workflow, Plan({})
        self.progress = Progress([])
        self.running = (
            False  # as opposed to --lint, --report or --unlock, which speak for themselves
        )
        self.silent = False
        self.training: dict[int, dict[str, str]] = {}  # each train job's wildcards
        self.said: set[str] = set()
        self.passed_on: set[str] = set()

    def everything(self) -> bool:
        targets = self.workflow.dag_settings.targets
        return not targets or bool({"all", INDEX} & set(map(str, targets)))

    def names(self, plan: Plan, by_file: bool = False) -> list[str]:
        """The studies and analyses that were asked for: whole or, with `by_file`, in part."""
        targets = {str(target) for target in self.workflow.dag_settings.targets}
        if by_file:
            targets |= {part for target in targets for part in Path(target).parts[:2]}
        return [name for name in plan.names if self.everything() or name in targets]

    def attach(self, logger: logging.Logger) -> None:
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self)

    def announce(self, name: str, redone: Sequence[Redone]) -> None:
        for row in redone:
            self.progress.say(f"{name}: {row}")
        if any(row.refitted and "timed out" not in row.causes[0] for row in redone):
            self.progress.say(
                "If these changes are harmless, interrupt the run and type `methodsim accept`."
            )

    def begin(self, plan: Plan) -> None:
        jobs = [job for job in self.workflow.dag.needrun_jobs() if job.rule.name == "train"]
        self.progress = Progress(
            (job.wildcards.study, plan.task(**job.wildcards_dict)) for job in jobs
        )
        self.training = {job.jobid: job.wildcards_dict for job in jobs}
        self.progress.show()

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = str(getattr(record, "event", "")), str(record.msg)
        self.running |= event == "workflow_started"
        if not self.running:
            return not text.startswith(CHATTER)
        if event == "job_finished":
            if wildcards := self.training.get(getattr(record, "job_id", -1)):
                self.progress.finish(wildcards["study"], self.plan.task(**wildcards))
        elif text.startswith("Nothing to be done"):
            self.progress.say("Nothing to be done: every result is up to date.")
            self.show_results()
        elif getattr(record, "exception", "") == "LockException":
            command = os.environ.get("METHODSIM_COMMAND", "snakemake")
            self.progress.say(
                f"{Path.cwd()} is locked by another run, or by one that was killed.\n"
                f"If none is running, type `{command} --unlock` (with the same --configfile and "
                "--directory, if any), then run again."
            )
        elif event in ("job_error", "group_error"):
            return not self.said  # otherwise `error` or `cluster_error` has said it
        elif record.levelno >= logging.WARNING and not self.silent:
            is_new = text not in self.passed_on  # an executor repeats its warnings for every job
            self.passed_on.add(text)
            return is_new and not ("StageError" in text or text.startswith(SAID_ALREADY))
        return False

    def error(self, problem: str, log: str) -> None:
        """A job has failed in this process. Jobs that fail alike say it once."""
        with suppress(OSError), Path(log).open("a", encoding="utf-8") as file:
            file.write(f"{ERROR_LINE}{problem}\n")
        self._say_once(f"{ERROR_LINE}{problem}\nDetails: {log}")

    def cluster_error(self, job: Any, message: str, logs: list[str]) -> None:
        """A cluster job was refused, or has failed."""
        status = re.search(r"status is: '(\w+)", message)
        if not status:
            reason = re.split(r"\n\s*sbatch call", message)[0]
            self._say_once(f"The cluster refused a job: {' '.join(reason.split())}")
            return
        for log in [log for log in map(Path, job.log) if status[1] == "FAILED" and log.is_file()]:
            _, found, problem = log.read_text("utf-8", "replace").rpartition(ERROR_LINE)
            if found:
                self._say_once(f"{ERROR_LINE}{problem.rstrip()}\nDetails: {log}")
                return
        advice = ADVICE.get(status[1], "")
        asked = f"{job.resources.get('runtime')} min and {job.resources.get('mem_mb')} MB"
        text = f"A cluster job ended as {status[1]}, having asked for {asked}. {advice}"
        self._say_once(f"{text.strip()}\nDetails: {', '.join(logs)}")

    def interrupted(self) -> None:
        self.silent = True
        self.said.add("interrupted")
        self.progress.close()
        os.write(2, b"Interrupted. Finished fits are kept; run again to resume.\n")

    def show_results(self) -> None:
        self.progress.close()
        names = self.names(self.plan)
        for name in names:
            if (headline := Path(HEADLINE.format(study=name))).is_file():
                print(f"\n{headline.read_text(encoding='utf-8').rstrip()}")
            print(f"Report: {Path(REPORT.format(study=name)).resolve()}")
        if len(names) > 1:
            print(f"\nAll reports: {Path(INDEX).resolve()}")

    def _say_once(self, text: str) -> None:
        """Messages that differ only in their dataset, job or log count as one."""
        gist = re.sub(r"the cell \(.*?\):|\d+", "", text.partition("\n")[0])
        if gist not in self.said and not self.silent:
            self.said.add(gist)
            self.progress.say(text)
