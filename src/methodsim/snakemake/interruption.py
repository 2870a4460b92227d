"""Ctrl-C ends a run at once. Snakemake's own way waits for its threads, and can wait for ever."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from methodsim.engine.processes import workers
from methodsim.snakemake import internals

_steps: list[Callable[[], None]] = []


def install(workflow: Any) -> None:
    def leave(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.alarm(30)  # whatever happens below, the process then ends
        # Every file is whole or absent, so nothing needs to be finished first.
        for step in [*_steps, workers.stop]:
            with suppress(Exception):
                step()
        for release in (internals.cancel_cluster_jobs, internals.unlock):
            with suppress(Exception):
                release(workflow)
        os._exit(130)

    with suppress(ValueError):  # Snakemake was called from a thread, which gets no signals
        signal.signal(signal.SIGINT, leave)


def before_leaving(step: Callable[[], None]) -> None:
    _steps.append(step)
