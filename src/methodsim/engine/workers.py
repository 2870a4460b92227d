"""Run a stage's script in a reused process, since starting one costs more than most jobs."""

import importlib.util
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

from methodsim.core.errors import describe
from methodsim.core.files import ROOT
from methodsim.engine.plan import Plan

# One thread each: jobs fill the cores, and threaded sums would depend on their number.
ENVIRONMENT = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "BLIS")
} | {"VECLIB_MAXIMUM_THREADS": "1", "MPLBACKEND": "agg", "PYTHONHASHSEED": "0"}
DIED = "The worker process died, perhaps for lack of memory. Run again to resume."

_idle: list[Any] = []
_started: list[Any] = []


def run(plan: Plan, stage: str, log: str, **wildcards: str) -> str | None:
    """Call `main` of scripts/STAGE.py in a worker. Return what went wrong, if anything did."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _start()
    try:
        problem = worker.submit(_work, plan.path, stage, log, wildcards).result()
    except BrokenExecutor:
        return DIED  # and it is not reused, so later jobs get a new one
    _idle.append(worker)
    return problem


def stop() -> None:
    """End every worker now, whatever it is doing."""
    for worker in _started:
        worker.shutdown(wait=False, kill_workers=True)


def _start() -> Any:
    from loky import ProcessPoolExecutor

    # loky would take the imports of a second kind of study for a leak, and restart the worker.
    env = ENVIRONMENT | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}
    if hasattr(os, "sched_getaffinity"):
        # Told its processors, OpenMP stops asking the kernel for them: 7% of a small XGBoost fit.
        env["OMP_PLACES"] = "{" + ",".join(map(str, sorted(os.sched_getaffinity(0)))) + "}"
    worker = ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=env)
    _started.append(worker)
    return worker


def _prepare(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler waits for compiled code
    threading.Thread(target=leave_with_parent, daemon=True).start()


@cache
def _plan(path: str) -> Plan:
    plan = Plan.read(path)
    if changed := plan.changed_sources():
        raise RuntimeError(f"{changed[0]} was edited after this run began. Run again.")
    return plan


@cache
def _script(stage: str) -> Callable[..., None]:
    spec = importlib.util.spec_from_file_location(stage, ROOT / "scripts" / f"{stage}.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.main


def _work(plan_path: str, stage: str, log: str, wildcards: dict[str, str]) -> str | None:
    printed, problem, source = StringIO(), None, None
    with redirect_stdout(printed), redirect_stderr(printed):
        try:
            plan = _plan(plan_path)
            if study := plan.studies.get(wildcards.get("study", "")):
                source = study.kind
            _script(stage)(plan, **wildcards)
        except (Exception, SystemExit) as error:
            traceback.print_exc(file=sys.stderr)
            name = wildcards.get("study") or wildcards.get("analysis") or stage
            problem = f"{name}: {describe(error, source)}"
    if printed.getvalue():
        with suppress(OSError):  # a full disk must not hide the message
            Path(log).write_text(printed.getvalue(), encoding="utf-8")
    return problem
