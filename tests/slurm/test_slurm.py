"""A study through profiles/slurm, on the cluster that with-cluster.sh starts."""

import subprocess
from pathlib import Path

import pytest
from support import ROOT, Project

pytestmark = pytest.mark.slurm

# The test cluster has no accounting database.
PROFILE = [
    *("--profile", str(ROOT / "profiles/slurm"), "--slurm-no-account"),
    *("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "2"),
    *("--seconds-between-status-checks", "2", "--latency-wait", "2"),
]
FLAKY = """
from pathlib import Path
from methodsim import Study

def simulate(cell, rng):
    return rng.normal(size=cell.size)

def mean(x, cell, rng):
    if not Path("tried").exists():
        Path("tried").touch()
        raise MemoryError
    return {"mean": x.mean()}

study = Study(factors={"size": 5}, simulate=simulate, methods={"mean": mean})
"""


def queue(folder):
    """The state, megabytes and time limit of each job that was submitted from a folder."""
    command = ["squeue", "--noheader", "--states=all", "--sort=i", "--format=%Z|%T|%m|%l"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.split("|")[1:] for line in lines if line.startswith(f"{folder}|")]


def test_the_cluster_gives_the_local_tables(tmp_path):
    study = {"replicates": 4, "methods": ["ols", "xgboost"], "design": {"rho_X": [0.6, 1.0]}}
    config = {"studies": {"reliability": study}}
    local, cluster = (Project(tmp_path / name).configure(config) for name in ("local", "on é grid"))
    local.run("--config", "seed=5", cores=2)
    assert "Report:" in cluster.run(*PROFILE, "--config", "seed=5")
    assert cluster.tables("reliability") == local.tables("reliability")
    # A job for each cell's batch, whatever its stages and methods, and one for the summary.
    assert [state for state, *_ in queue(cluster.folder)] == ["COMPLETED"] * 3
    assert not cluster.files("data/**/*.datasets.parquet")
    assert not cluster.files("data/**/*.predictions.parquet")


def test_a_retry_asks_for_more(project):
    (project.folder / "flaky.py").write_text(FLAKY)
    project.configure({"studies": {"flaky": {"kind": "flaky.py", "replicates": 3}}}).run(*PROFILE)
    first, second, *_ = queue(project.folder)
    assert first == ["FAILED", "1500M", "1:20:00"]
    assert second == ["COMPLETED", "3000M", "2:40:00"]
    assert project.table("flaky", "perf_agg").n.tolist() == [3]


def test_an_existing_configuration_is_never_replaced():
    before = Path("/etc/slurm/slurm.conf").read_text()
    script = ROOT / "tests/slurm/with-cluster.sh"
    done = subprocess.run(["bash", script, "true"], capture_output=True, text=True)
    assert done.returncode == 1 and "left as it is" in done.stderr
    assert Path("/etc/slurm/slurm.conf").read_text() == before
