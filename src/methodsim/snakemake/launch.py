"""Everything that the Snakefile needs from Snakemake's own objects, in one place."""

import heapq
import signal
import sys
from dataclasses import dataclass
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.logging import logger

from methodsim.core.errors import InputError
from methodsim.engine import workers
from methodsim.engine.plan import Plan, load
from methodsim.snakemake.console import Console


class StageError(WorkflowError):
    """A job failed, and its message has been shown."""


@dataclass(frozen=True)
class Run:
    plan: Plan
    console: Console
    workflow: Any

    def stage(self, name: str, wildcards: Any, log: Any) -> None:
        if problem := workers.run(self.plan, name, log[0], **dict(wildcards.items())):
            self.console.error(problem)
            raise StageError(problem)

    def stamp_inputs(self, name: str) -> list[str]:
        # A cluster job has been told what to make, and must not touch what other jobs depend on.
        if self.workflow.is_main_process:
            return self.plan.stamp_inputs(name)
        return [self.plan.stamps[name]]

    def begin(self) -> None:
        def interrupt(*_: Any) -> None:
            workers.stop()  # Snakemake would wait for their jobs
            raise KeyboardInterrupt

        signal.signal(signal.SIGINT, interrupt)
        if self.workflow.local_exec:
            _streamline(self.workflow.scheduler, self.workflow.dag, self.workflow.cores)

    def end(self) -> None:
        if self.console.names() and not self.console.everything():  # else the rule `index` has run
            workers.run(self.plan, "index", "logs/index.log")
        workers.stop()
        self.console.show_results()


def launch(workflow: Any) -> Run:
    """Check the config and quieten the terminal."""
    try:
        plan = load(workflow.overwrite_configfiles, workflow.config_settings.config)
    except InputError as error:
        sys.exit(f"Error in the config: {error}")
    console = Console(plan, workflow)
    output = workflow.output_settings
    if workflow.is_main_process and not (output.dryrun or output.verbose):
        console.attach(logger)
    return Run(plan, console, workflow)


def _streamline(scheduler: Any, dag: Any, cores: int) -> None:
    """Keep the cost of scheduling a local job from growing with the number of jobs."""

    class Streamlined(type(scheduler)):  # type: ignore[misc]
        @property
        def open_jobs(self) -> list[Any]:
            # Snakemake would weigh every waiting job anew whenever one has finished.
            return heapq.nlargest(2 * cores, dag.ready_jobs, key=dag.priority)

        @property
        def remaining_jobs(self) -> list[Any]:
            # Needed only to check, once none is ready, that none was forgotten.
            return [] if dag.ready_jobs else super().remaining_jobs

    scheduler.__class__ = Streamlined
    # The limit of 100 jobs a second protects a queue. Without one it only costs: every round of
    # scheduling starts a timer thread, and each of those another round.
    scheduler.job_rate_limiter = None
