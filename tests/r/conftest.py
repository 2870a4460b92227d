import shutil

import pytest

from methodsim.engine import modules


@pytest.fixture(autouse=True)
def here(project, monkeypatch):
    """Each test works in a project of its own, and needs R."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    project.folder.mkdir(exist_ok=True)
    monkeypatch.chdir(project.folder)
    yield project
    modules.forget()
