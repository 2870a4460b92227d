"""What a run writes for a paper, and the archive from which it is made again."""

import zipfile

import pytest
from PIL import Image
from support import Project

pytestmark = pytest.mark.xdist_group("paper")
FILES = {
    "study/resample.py": """
from pathlib import Path

import numpy as np

import unused
from lib.centres import middle
from methodsim import Estimate, Study


def simulate(cell, rng):
    return rng.choice(np.loadtxt("inputs/population.csv"), cell.size)


def mean(x, cell, rng):
    return {"mu": Estimate(3, middle(x), x.std() / len(x) ** 0.5)}


study = Study(factors={"size": 5}, simulate=simulate, methods={"mean": mean})
""",
    "study/unused.py": "",
    "study/lib/__init__.py": "",
    "study/lib/centres.py": "def middle(x):\n    return x.mean()\n",
    "inputs/population.csv": "1\n2\n3\n6\n",
    "inputs/private.csv": "not read",
    "sizes.csv": "size\n4\n8\n",
    "notes.txt": "not read",
}
ENTRY = {"kind": "study/resample.py", "conditions": "sizes.csv", "replicates": 5}


def test_a_new_style_refits_nothing_and_the_archive_gives_the_same_tables(tmp_path):
    project = Project(tmp_path / "first").write(FILES).configure({"studies": {"s": ENTRY}})
    project.run("results/s/perf_agg.csv", "--config", "seed=4")
    fits = project.files("data/s/scores/*/*")
    assert "`methodsim run` first" in project.methodsim("archive", "all.zip", ok=False)

    entry = ENTRY | {
        "style": {"labels": {"mean": "The mean"}, "formats": ["tiff", "svg"]},
        "tables": {"wide": {"measures": "bias", "columns": "size"}},
        "figures": {"figure1": {"kind": "lollipop", "measure": "rmse"}},
    }
    config = {"style": {"width": 127, "dpi": 100}, "studies": {"s": entry}}
    project.configure(config).run("--config", "seed=4")
    results = project.folder / "results/s"
    assert project.files("data/s/scores/*/*") == fits
    assert {Image.open(results / f"{x}.tiff").width for x in ("perf_grid", "figure1")} == {500}
    assert "size = 8" in (results / "wide.md").read_text() and (results / "figure1.svg").is_file()
    assert all("The mean" in (results / x).read_text() for x in ("table.tex", "methods.md"))

    (results / "draft.txt").write_text("mine")
    printed = project.methodsim("archive", "all.zip")
    with zipfile.ZipFile(project.folder / "all.zip") as packed:
        names = packed.namelist()
        packed.extractall(tmp_path / "second", [x for x in names if not x.startswith("results/")])
    assert all(name in printed for name in names) and "results/s/table.docx" in names
    assert FILES.keys() - set(names) == {"inputs/private.csv", "notes.txt"}
    assert "results/s/draft.txt" not in names and not any(x.startswith("data/") for x in names)
    copy = Project(tmp_path / "second")
    pins = (copy.folder / "requirements.txt").read_text()
    assert "\nnumpy==" in pins and "\nsoupsieve==" in pins and "pytest" not in pins
    (command,) = [x for x in (copy.folder / "README.md").read_text().splitlines() if "run --" in x]
    copy.methodsim(*command.split()[1:], "--cores", "1")
    assert copy.tables("s") == project.tables("s")
    for name in ("table.tex", "table.docx", "methods.md"):
        assert (copy.folder / "results/s" / name).read_bytes() == (results / name).read_bytes()
