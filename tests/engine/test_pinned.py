"""Seeds and results do not change between releases. If they must, raise the format number."""

import shutil
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from support import Project

PINNED = Path(__file__).with_name("pinned")
FILES = sorted(PINNED.glob("*/*.csv"))
XGBOOST = "3.2.0"  # its trees differ between releases

pytestmark = pytest.mark.xdist_group("pinned")


def assert_as_pinned(found, file):
    pinned = pd.read_csv(file)
    if XGBOOST not in [known.version for known in metadata.distributions(name="xgboost-cpu")]:
        found, pinned = (t[t.method != "xgboost"].reset_index(drop=True) for t in (found, pinned))
    # Later releases may add columns. Other processors round differently.
    pd.testing.assert_frame_equal(
        found[pinned.columns], pinned, check_dtype=False, rtol=1e-7, atol=1e-10
    )


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pinned"))
    for file in PINNED.glob("*.py"):
        shutil.copy(file, project.folder)
    targets = {f"results/{file.parent.name}/perf_agg.csv" for file in FILES}
    project.configure((PINNED / "config.yaml").read_text()).run(*targets)
    return project


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_snakemake_gives_the_pinned_tables(done, file):
    assert_as_pinned(done.table(file.parent.name, file.stem), file)
