import shutil
from pathlib import Path

import pytest
from support import Project


class Toy(Project):
    """A project with the study toy.py, in a folder whose name has a space and an accent."""

    def study(self, **settings):
        entry = {"kind": "toy.py", "replicates": 4, "batch_size": 2, "design": {"size": [5, 9]}}
        return self.configure({"studies": {"toy": entry | settings}})

    def edit(self, old, new, file="toy.py"):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def calls(self):
        """How often the method `mean` has been fitted."""
        return len((self.folder / "calls").read_text())

    def kept(self):
        """The files that hold finished work."""
        return self.files("data/toy/scores/*/*") | self.files("data/toy/sim/*/*.manifest.parquet")


def make_toy(folder):
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("toy.py"), folder)
    return Toy(folder).study()


@pytest.fixture
def toy(tmp_path):
    return make_toy(tmp_path / "mes études")


@pytest.fixture(scope="session")
def toy_tables(tmp_path_factory):
    """The tables of an undisturbed run."""
    toy = make_toy(tmp_path_factory.mktemp("toy") / "clean")
    toy.run("results/toy/perf_agg.csv")
    return toy.tables("toy")
