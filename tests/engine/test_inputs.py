"""What a study reads while it runs counts too. All through the real command."""

import json
import shutil
import subprocess
import sys

import pytest
from support import Project

STUDY = """
import importlib, subprocess, sys, tempfile
from functools import cache
from pathlib import Path

import numpy as np
from methodsim import Metric, Study
import closed_form

HERE = Path(__file__).parent
OFFSET = float((HERE / ("off" + "set.txt")).read_text())


@cache
def weight():
    return float((HERE / ("wei" + "ght.txt")).read_text())


def simulate(cell, rng):
    return float(Path(f"population_{cell.group}.txt").read_text())


def plain(x, cell, rng):
    with open("log.txt", "a") as log, tempfile.NamedTemporaryFile("w") as scratch:
        print(x, file=log)
        print(x, file=scratch, flush=True)
        return {"m": float(Path(scratch.name).read_text())}


def started(x, cell, rng):
    return {"m": x + float(subprocess.check_output(["sh", HERE / ("ad" + "d.sh")]))}


def offset(x, cell, rng):
    return {"m": x + OFFSET}


def weighted(x, cell, rng):
    return {"m": x * weight()}


def weighted_too(x, cell, rng):
    return {"m": -x * weight()}


def inserted(x, cell, rng):
    sys.path.insert(0, str(HERE / "vendor"))
    import extra

    return {"m": x + extra.K}


def listed(x, cell, rng):
    return {"m": len(list((HERE / "waves").glob("*.csv")))}


functions = plain, started, offset, weighted, weighted_too, inserted, listed
study = Study(
    factors={"group": "a"},
    simulate=simulate,
    methods={f.__name__: f for f in functions},
    metrics={"m": Metric("m", theory=closed_form.theory)},
)
"""
FILES = {
    "s.py": STUDY,
    "closed_form.py": "def theory(cell):\n    return 1",
    "population_a.txt": "1",
    "population_b.txt": "2",
    "offset.txt": "10",
    "weight.txt": "3",
    "add.sh": "echo 100",
    "vendor/extra.py": "K = 1000",
    "waves/1.csv": "",
}
TABLE = "results/s/perf_agg.csv"
ENTRY = {"kind": "s.py", "replicates": 2, "design": {"group": ["a", "b"]}}

pytestmark = [pytest.mark.workflow, pytest.mark.xdist_group("inputs")]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("inputs") / "original")
    project.configure({"studies": {"s": ENTRY}}).write(FILES).run()
    return project


@pytest.fixture
def copy(original, tmp_path):
    return Project(shutil.copytree(original.folder, tmp_path / "a copy"))


def means(project):
    return project.table("s", "perf_agg").set_index(["method", "group"]).m


def test_they_are_all_in_the_provenance(original):
    files = json.loads((original.folder / "results/s/provenance.json").read_text())["files"]
    assert set(files) == set(FILES) - {"waves/1.csv"} | {"waves/"}


def test_an_edited_input_redoes_its_own_fits_and_says_so(copy):
    before = means(copy)
    edits = {"add.sh": "echo 200", "offset.txt": "20", "weight.txt": "4", "waves/2.csv": ""}
    copy.write(edits | {"vendor/extra.py": "K = 2000", "closed_form.py": "theory = lambda c: 2"})
    printed = copy.run(TABLE)
    causes = {"started": "add.sh", "offset": "offset.txt", "inserted": "vendor/extra.py"}
    causes |= {"weighted": "weight.txt", "weighted_too": "weight.txt", "listed": "waves/"}
    said = {line for line in printed.splitlines() if "Redoing" in line}
    assert said == {f"s: Redoing 4 fits of `{m}`: {file} changed" for m, file in causes.items()}
    moved = (means(copy) - before).xs("b", level="group").to_dict()
    expected = {"started": 100, "offset": 10, "inserted": 1000, "weighted": 2, "weighted_too": -2}
    assert moved == expected | {"listed": 1, "plain": 0}
    assert set(copy.table("s", "perf_agg").m_theory) == {2}


def test_old_and_new_populations_are_never_pooled(copy):
    copy.write({"population_b.txt": "20"}).configure({"studies": {"s": ENTRY | {"replicates": 4}}})
    assert "Redoing 2 fits of `plain`: population_b.txt changed" in copy.run(TABLE)
    assert means(copy)["plain"].tolist() == [1, 20]
    # Undoing the edit brings the old fits back.
    kept = copy.files("data/s/scores/*/*")
    copy.write({"population_b.txt": "2"}).configure({"studies": {"s": ENTRY}}).run(TABLE)
    assert means(copy)["plain"].tolist() == [1, 2] and copy.files("data/s/scores/*/*") == kept


def test_a_lost_note_lets_no_edit_slip_through(copy):
    shutil.rmtree(copy.folder / "data/s/inputs")
    assert "add.sh changed" in copy.write({"add.sh": "echo 0"}).run("-n")


def test_a_file_that_changes_during_a_run_stops_it(project):
    text = "from pathlib import Path\nimport time\nfrom methodsim import Study\n"
    text += "def simulate(cell, rng):\n    return float(Path(f'{cell.name}.txt').read_text())\n"
    text += (
        "def fit(x, cell, rng):\n    Path('go').touch()\n    time.sleep(0.3)\n    return {'m': x}\n"
    )
    text += "study = Study(factors={'name': 'p'}, simulate=simulate, methods={'fit': fit})"
    project.configure({"studies": {"s": {"kind": "s.py", "replicates": 4, "batch_size": 1}}})
    project.write({"s.py": text, "p.txt": "1"})
    edit = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n"
    edit += "open('p.txt', 'w').write('2')"
    with subprocess.Popen([sys.executable, "-c", edit], cwd=project.folder) as editor:
        try:
            assert "p.txt changed while the study ran" in project.run(TABLE, ok=False)
        finally:
            editor.kill()
    project.run(TABLE)
    assert project.table("s", "perf_by_dataset").m.tolist() == [2] * 4


def test_each_study_has_its_own_helpers(project):
    text = "import utils\nfrom methodsim import Study\n"
    text += "def fit(x, cell, rng):\n    import late\n    return {'m': utils.K + late.K}\n"
    text += "study = Study(factors={'size': 1}, simulate=lambda c, r: 0, methods={'fit': fit})"
    project.configure({"studies": {n: {"kind": f"{n}/s.py", "replicates": 2} for n in "ab"}})
    for name, k in {"a": 1, "b": 2}.items():
        project.write(
            {f"{name}/s.py": text, f"{name}/utils.py": f"K = {k}", f"{name}/late.py": f"K = {k}0"}
        )
    project.write({"utils.py": "K = 9"}).run("results/a/perf_agg.csv", "results/b/perf_agg.csv")
    assert [project.table(name, "perf_agg").m[0] for name in "ab"] == [11, 22]


def test_a_file_that_compiled_code_opens_is_known_by_its_name(project):
    text = "import pyarrow as pa\nfrom pathlib import Path\nfrom methodsim import Study\n"
    text += "def fit(x, cell, rng):\n"
    text += "    return {'m': pa.memory_map(str(Path(__file__).parent / 'k.bin')).size()}\n"
    text += "study = Study(factors={'size': 1}, simulate=lambda c, r: 0, methods={'fit': fit})"
    project.configure({"studies": {"s": {"kind": "code/s.py", "replicates": 2}}})
    project.write({"code/s.py": text, "code/k.bin": "1"}).run(TABLE)
    assert "code/k.bin changed" in project.write({"code/k.bin": "12"}).run("-n")
