"""`methodsim.run` and `methodsim.load`, and what the engine promises a user's functions."""

import os
import random
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from support import TABLES

import methodsim
from methodsim import Dataset, Estimate, InputError, Method, Study, StudyError

pytestmark = pytest.mark.xdist_group("run")


def run(simulate, *methods, score=None, factors=None, **settings):
    named = {method.__name__: method for method in methods}
    study = Study(factors=factors or {"size": 5}, simulate=simulate, methods=named, score=score)
    return methodsim.run(study, **{"cores": 1, "replicates": 4, "progress": False} | settings)


def normal(cell, rng):
    return rng.normal(size=cell.size)


def mean(x, cell, rng):
    return {"mean": x.mean()}


def test_run_load_and_snakemake_give_the_same(toy, monkeypatch):
    methods = ["mean", {"method": "picky", "label": "=007"}, "quantile"]
    toy.study(methods=methods).run()
    monkeypatch.chdir(toy.folder)
    loaded, files = methodsim.load("results/toy"), toy.files("**/*")
    ran = methodsim.run("toy.py", methods=methods, replicates=4, design={"size": np.array([9, 5])})
    assert toy.files("**/*").keys() == files.keys()
    for name in [*TABLES, "paired_differences", "replicates_needed", "failures", "common_datasets"]:
        pd.testing.assert_frame_equal(getattr(ran, name), getattr(loaded, name), check_exact=True)
        assert list(getattr(ran, name)) == list(toy.table("toy", name))
    assert len(ran.timings) == 6 and (ran.timings.total_seconds > 0).all()
    assert "squared_error (SE)" in repr(ran) and repr(ran) == repr(loaded)
    assert "<td" in ran._repr_html_() and "Some fits failed" in ran._repr_html_()
    assert loaded.plot().get_suptitle() == "first"
    row = ran.perf_by_dataset.iloc[-1]
    for results in (ran, loaded):
        assert results.replay(row.dataset_id).run("quantile")["squared_error"] == row.squared_error
    with pytest.raises(InputError, match="Did you mean"):
        methodsim.load("results/tyo")


SCRIPT = """
from functools import lru_cache
import numba, methodsim, helper
from methodsim import Settings, Study

helper.K = 10  # only in this process


class Cell(Settings):
    size: int = 5


@lru_cache
def scale(size):
    return helper.k() * size


@numba.njit
def total(x):
    return x.sum()


def fit(x, cell, rng):
    return {"m": scale(cell.size) + 0 * total(x)}


study = Study(factors=Cell, simulate=lambda cell, rng: rng.random(cell.size), methods={"fit": fit})
for cores in (1, 2):
    print(methodsim.run(study, design={"size": range(1, 3)}, cores=cores).perf_agg.m.tolist())
    helper.K = 100
"""


def test_a_script_without_a_main_guard(project):
    project.write({"script.py": SCRIPT, "helper.py": "K = 1\ndef k():\n    return K"})
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.stdout == "[10.0, 20.0]\n[100.0, 200.0]\n", done.stderr
    assert "100 of 100 fits done" in done.stderr


def test_the_global_generators_are_seeded_for_every_dataset_and_fit():
    def simulate(cell, rng):
        return np.array([np.random.normal(), random.random()])

    def a(x, cell, rng):
        return {"x": x[0], "y": x[1], "numpy": np.random.random(), "python": random.random()}

    def b(x, cell, rng):
        return a(x, cell, rng)

    def score(output, truth, cell):
        return output | {"scored": np.random.random()}

    np.random.seed(1)
    both = run(simulate, a, b, score=score, replicates=6).perf_by_dataset
    alone = run(simulate, b, score=score, replicates=6, batch_size=4).perf_by_dataset
    pd.testing.assert_frame_equal(both[both.method == "b"].reset_index(drop=True), alone)
    assert both[["x", "y", "numpy", "python"]].nunique().tolist() == [6, 6, 12, 12]
    assert np.random.random() == np.random.RandomState(1).random_sample()  # the caller's are not


@dataclass
class Sample:
    values: np.ndarray


def test_a_method_gets_the_data_as_they_were_made():
    def simulate(cell, rng):
        dose = pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True)
        frame = pd.DataFrame({"dose": dose, 3: pd.array([1, None], "Int8")}, index=["p", "q"])
        masked = np.ma.array([1.0, -99.0], mask=[False, True])
        return {"frame": frame, "masked": masked, "pair": (1, [2.5]), "own": Sample(np.ones(2))}

    def check(data, cell, rng):
        made = simulate(cell, rng)
        pd.testing.assert_frame_equal(data["frame"], made["frame"])
        assert data["pair"] == (1, [2.5]) and type(data["own"]) is Sample
        return {"mean": data["masked"].mean()}

    assert run(simulate, check).perf_agg.loc[0, ["n", "mean"]].tolist() == [4, 1]
    with pytest.raises(StudyError, match=r"data\['draws'\] is a generator"):
        run(lambda cell, rng: {"draws": (x for x in [1])}, check)


def test_what_a_method_does_to_the_data_stays_with_it():
    def simulate(cell, rng):
        y = rng.normal(5, 1, 9)
        return Dataset({"y": y}, truth=y)

    def centring(data, cell, rng):
        mean = data["y"].mean()
        data["y"] -= mean
        return mean

    def later(data, cell, rng):
        return data["y"].mean()

    found = run(simulate, centring, later, score=lambda out, y, cell: {"error": out - y.mean()})
    assert found.perf_by_dataset.error.tolist() == [0] * 8


def test_outputs_may_differ_between_datasets():
    def simulate(cell, rng):
        return Dataset(rng.random(), truth=np.ones(600_000))

    def moody(x, cell, rng):
        if x < 0.4:
            raise ArithmeticError("no")
        return {"a": 1} if x < 0.7 else [np.ones(2), "text"]

    results = run(
        simulate,
        moody,
        score=lambda out, y, cell: {"size": len(out)},
        factors={"k": 1},
        replicates=12,
        batch_size=12,
    )
    assert set(results.perf_by_dataset["size"].fillna(0)) == {0, 1, 2}


def test_one_bad_fit_costs_one_fit(tmp_path):
    def simulate(cell, rng):
        return rng.random()

    order = run(simulate, lambda x, c, r: {"x": x}, replicates=9).perf_by_dataset.x.tolist()
    calls = tmp_path / "calls"

    def fragile(x, cell, rng):
        number = order.index(x)
        with calls.open("a") as file:
            print(number, file=file)
        time.sleep(0.06)
        if number == 1:
            subprocess.run(["sleep", "600"])
        if number == 3:
            os.kill(os.getpid(), signal.SIGSEGV)
        if number == 4:
            raise TimeoutError("the solver gave up")
        if number == 5:
            os.kill(os.getpid(), signal.SIGKILL)
        if number == 7:
            sys.exit(3)
        return {"x": x}

    results = run(simulate, fragile, replicates=9, batch_size=9, timeout=2)
    assert (results.perf_by_dataset.status == "failed").to_numpy().nonzero()[0].tolist() == [
        1,
        3,
        4,
        5,
        7,
    ]
    messages = " ".join(results.failures.message)
    for part in ("timed out after 2 s", "SIGSEGV", "SIGKILL", "the solver gave up", "SystemExit"):
        assert part in messages
    assert calls.read_text().split() == list("012345678")


def test_loading_a_library_does_not_count_towards_the_time_limit(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text("import time\ntime.sleep(2)")
    monkeypatch.syspath_prepend(tmp_path)

    def importing(x, cell, rng):
        import slow_to_load  # noqa: F401

        return {"mean": 0}

    assert run(normal, importing, timeout=1).perf_agg.n.tolist() == [4]


def test_a_broken_installation_is_no_failed_fit(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise ValueError('libomp is missing')")
    monkeypatch.syspath_prepend(tmp_path)

    def boosted(x, cell, rng):
        if x[0] > 0:
            import broken  # noqa: F401
        return {"mean": 0}

    with pytest.raises(StudyError, match=r"libomp is missing.*fault of the machine"):
        run(normal, boosted, replicates=20)


def test_an_error_in_simulate_names_its_dataset_and_replays():
    def simulate(cell, rng):
        x = rng.normal(size=cell.size)
        return x if cell.size == 5 or x[0] < 1 else x[99]

    with pytest.raises(StudyError, match=r"on replicate \d+ of the cell \(size = 7\)") as caught:
        run(simulate, mean, design={"size": [5, 7]}, replicates=40)
    assert (
        "test_run.py, line" in str(caught.value)
        and "engine/batches" not in caught.value.__notes__[0]
    )
    with pytest.raises(IndexError):
        caught.value.replay()


def test_a_mistake_that_every_dataset_shows_stops_the_run_early(tmp_path):
    calls = tmp_path / "calls"

    def counted(returned):
        def slow(x, cell, rng):
            with calls.open("a") as file:
                file.write(".")
            time.sleep(0.02)
            return returned(x)

        calls.write_text("")
        return slow

    with pytest.raises(StudyError, match="the score size has the name of another column"):
        run(normal, counted(lambda x: {"size": 1}), replicates=5000)
    assert len(calls.read_text()) == 1
    with pytest.raises(StudyError, match="has no attribute 'meen'"):
        run(normal, counted(lambda x: x.meen()), replicates=5000)
    assert len(calls.read_text()) == 105

    def small(x, cell, rng):  # but failing in a whole cell is a result
        return {"last": x[6]}

    assert run(normal, small, design={"size": [5, 7]}, replicates=8).perf_agg.n.tolist() == [0, 8]


def test_ones_own_function_joins_a_built_in_study(tmp_path, monkeypatch):
    text = "def zero(data, cell, rng, by=0.0):\n    y = data['y'][cell.n_train:]\n"
    (tmp_path / "more.py").write_text(
        text + "    return {'y': y, 'y_hat': 0 * y + by * rng.random()}"
    )
    monkeypatch.chdir(tmp_path)
    exec((tmp_path / "more.py").read_text(), names := {})
    settings = {"design": {"N": 50}, "replicates": 3, "cores": 1, "progress": False}
    alone = methodsim.run("reliability", methods=["ols"], **settings).perf_by_dataset
    found = [
        methodsim.run(
            "reliability", methods=["ols", {"method": own, "options": {"by": 1}}], **settings
        ).perf_by_dataset
        for own in ("more.py:zero", names["zero"])
    ]
    pd.testing.assert_frame_equal(*found)
    pd.testing.assert_frame_equal(found[0][found[0].method == "ols"].reset_index(drop=True), alone)
    assert (found[0][found[0].method == "zero"].R2 < 0.1).all()


def test_a_shared_method_and_estimates_without_a_score():
    def both(x, cell, rng):
        return {
            "mean": {"mu": Estimate(0, x.mean(), 1)},
            "none": ArithmeticError("no") if x[0] > 0 else {},
        }

    study = Study(
        factors={"size": 5},
        simulate=normal,
        methods=dict.fromkeys(["mean", "none"], Method(both, shared=True)),
    )
    results = methodsim.run(study, replicates=10, cores=1)
    assert results.estimates_agg[["method", "n"]].to_numpy().tolist() == [["mean", 10]]
    assert 0 < results.perf_agg.n_failed.iloc[1] < 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"replicate": 3}, "Did you mean 'replicates'"),
        ({"cores": 0}, "cores must be a whole number"),
        ({"methods": [lambda x, cell, rng: {}]}, "needs one"),
        ({"factors": {"law": None}, "design": {"law": [np.sin, np.cos]}}, "must be a number, text"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        run(normal, mean, **settings)


def test_the_public_names_show():
    assert {"run", "load", "Results", "Study", "ega", "generate"} <= set(dir(methodsim))
    assert all(getattr(methodsim, name).__doc__ for name in dir(methodsim))
