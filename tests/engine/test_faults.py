"""Interruptions, failures and mistakes in a user's study. All through the real command."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from support import condition_of

from methodsim.engine.dependencies import keys
from methodsim.engine.dependencies.notes import Notes
from methodsim.engine.plan import Task
from methodsim.engine.processes import pulse
from methodsim.engine.processes.progress import Progress
from methodsim.engine.processes.workers import Beat

pytestmark = pytest.mark.workflow


def eventually(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("gave up waiting")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("fault", ["ctrl-c", "ctrl-c twice", "kill snakemake", "kill worker"])
def test_the_next_run_finishes(toy, toy_tables, fault):
    (toy.folder / "fault-hang").touch()
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    run = subprocess.Popen(toy.command(), cwd=toy.folder, **options)
    (marker,) = eventually(lambda: toy.files("worker-*"))
    children = psutil.Process(run.pid).children(recursive=True)
    if "ctrl-c" in fault:
        for _ in fault.split():
            os.killpg(run.pid, signal.SIGINT)
    else:
        os.kill(run.pid if "snakemake" in fault else int(marker.split("-")[1]), signal.SIGKILL)
    printed = run.communicate(timeout=45)[1]  # the worker would hang for longer
    assert run.returncode != 0 and "Traceback" not in printed
    assert {"ctrl-c": "Interrupted", "kill worker": "worker process died"}.get(
        fault.removesuffix(" twice"), ""
    ) in printed
    eventually(lambda: all(map(is_gone, children)))

    (toy.folder / "fault-hang").unlink()
    if fault == "kill snakemake":
        assert "type `snakemake --unlock`" in toy.run(ok=False)
        toy.run("--unlock")
    toy.run()
    assert toy.tables("toy") == toy_tables
    assert not toy.files("**/*.partial") and not toy.files("data/toy/*/*/*s.parquet")


def test_a_write_that_fails_half_way(toy, toy_tables):
    (toy.folder / "fault-disk").touch()
    assert "File too large" in toy.run(ok=False)
    assert not toy.files("data/toy/sim/*/*")
    (toy.folder / "fault-disk").unlink()
    toy.run()
    assert toy.tables("toy") == toy_tables


def test_a_failed_fit_is_counted_and_can_be_replayed(toy):
    toy.edit('    figures=[Figure("small", "A small figure.", draw)],\n', "")
    label = "=picky<i>$x^$"
    printed = toy.study(methods=["mean", {"method": "picky", "label": label}], replicates=10).run()
    index = pd.read_csv(toy.folder / "data/toy/pred/pred_index.csv")
    failed = index[index.status == "failed"]
    assert 0 < len(failed) == toy.table("toy", "perf_agg").n_failed.sum() < 20
    assert set(failed.method) == {"'" + label}  # text in a spreadsheet
    assert failed.message.str.fullmatch(
        r"toy.py, line \d+: ArithmeticError: <b>too large</b>"
    ).all()
    page = (toy.folder / "results/toy/report.html").read_text()
    assert "Some fits failed" in printed and "Some fits failed" in page
    assert "&lt;b&gt;too large" in page and "<b>" not in page and "<i>" not in page

    replay = ["replay", "toy", failed.dataset_id.iloc[0], "--method", label, "-o", "one.csv"]
    command = [sys.executable, "-m", "methodsim", *replay]
    done = subprocess.run(command, cwd=toy.folder, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" in done.stderr and "in picky" in done.stderr
    assert pd.read_csv(toy.folder / "one.csv").x[0] > 0


def test_a_method_that_always_fails_fails_the_run(toy):
    methods = ["mean", {"method": "picky", "options": {"above": -99}}]
    printed = toy.study(methods=methods).run(ok=False)
    assert (
        "too large</b>. It failed there on all 8 datasets" in printed
        and "--method picky" in printed
    )
    toy.edit("raise ArithmeticError", "raise FitError")
    toy.edit("Figure, Study", "Figure, FitError, Study")
    assert "'picky' failed on every dataset" in toy.run(ok=False)
    assert not toy.files("data/toy/scores/*/picky*")  # so that a repair takes effect


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SHIFT = 0.0", "SHIFT = = 0.0", "SyntaxError"),
        ("SHIFT = 0.0", "SHIFT = nothing", "NameError"),
        ("mu = rng.normal()", "mu = cell.nothing", "AttributeError"),
        ('output["estimate"] - truth', 'output["nothing"]', "KeyError"),
    ],
)
def test_a_mistake_is_reported_with_its_line(toy, old, new, message):
    line = (toy.folder / "toy.py").read_text().partition(old)[0].count("\n") + 1
    toy.edit(old, new)
    printed = toy.run(ok=False)
    assert f"toy.py, line {line}: {message}" in printed and printed.count("\n") < 5


def test_randomness_outside_the_seed_is_refused(toy):
    toy.edit("mu = rng.normal()", "mu = np.random.default_rng().normal()")
    assert "draw only from `rng`" in toy.run(ok=False)


def test_the_replay_that_an_error_names_shows_its_traceback(toy):
    toy.edit("    return Dataset(", "    assert mu < 0\n    return Dataset(")
    printed = toy.run(ok=False)
    assert re.search(
        r"`simulate` failed on replicate \d of the cell \(size = \d\): toy.py", printed
    )
    words = shlex.split(printed.partition("traceback: ")[2].splitlines()[0])
    done = subprocess.run(
        [sys.executable, "-m", *words], cwd=toy.folder, capture_output=True, text=True
    )
    assert done.returncode == 1 and "assert mu < 0" in done.stderr


def test_a_longer_timeout_retries_only_what_timed_out(toy, toy_tables):
    toy.edit('fault("hang") and cell.size > 5', 'fault("hang") and cell.size > 5 and x.mean() > 0')
    (toy.folder / "fault-hang").touch()
    toy.study(timeout=0.5, keep_outputs=0).run()
    failed = toy.table("toy", "perf_agg").n_failed.sum()
    assert 0 < failed < 4 and toy.table("toy", "failures").message.tolist() == [
        "timed out after 0.5 s"
    ]
    assert "Nothing to be done" in toy.run()
    (toy.folder / "fault-hang").unlink()
    calls = toy.calls()
    assert "they timed out under a shorter limit" in toy.study(timeout=30).run()
    assert toy.calls() == calls + failed and toy.tables("toy") == toy_tables
    assert "Nothing to be done" in toy.run()


def test_status_during_a_run(toy):
    (toy.folder / "fault-hang").touch()
    with subprocess.Popen(toy.command(), cwd=toy.folder, stderr=subprocess.DEVNULL) as run:
        try:
            eventually(lambda: toy.files("worker-*"))
            printed = toy.methodsim("status")
        finally:
            run.send_signal(signal.SIGINT)
    assert "toy: 2 of 8 fits are done" in printed and "Still to run: 6 fits of `mean`" in printed
    assert "core-hours remain" in printed and "PARTIAL" in printed and "squared_error" in printed


def test_progress_names_a_fit_that_runs_far_longer(capsys):
    plan = condition_of("reliability", methods=["ols"]).plan
    plan = keys.resolve(plan, Notes(plan))
    task = Task(plan.cells[0].key, plan.cells[0].fits[0], "1-50", 50)
    progress = Progress([("reliability", task)])
    for seconds in (0.1, 5, 15, 16):
        progress.tick(plan, task, Beat(pulse.FIT, 21, seconds, fits=20))
    counted, named = capsys.readouterr().err.splitlines()
    assert re.fullmatch("20 of 50 fits done, about .* left", counted)
    assert "a fit of `ols` has run for 15 s" in named and plan.cells[0].dataset_id(21) in named
