import os
import sys

import pytest

from methodsim.engine.processes.workers import ENVIRONMENT

os.environ.update(ENVIRONMENT)  # before numpy loads: one thread, as in a job

from support import ROOT, Project

# The commands that tests start run this checkout, wherever methodsim is installed from.
os.environ["PYTHONPATH"] = str(ROOT / "src")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
