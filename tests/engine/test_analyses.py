"""What every analysis gets from the pipeline, shown on the quickest kind."""

import pytest

TIES = "from,to\na,b\nb,c\nc,a\nd,a\nd,b\ne,d\nb,e\n"

pytestmark = pytest.mark.workflow


def test_an_analysis_follows_its_file_and_survives_a_bad_one(project):
    data = project.folder / "ties.csv"
    project.configure({"analyses": {"mine": {"kind": "concor", "data": "ties.csv"}}})
    assert "analyses.mine.data" in project.run(ok=False)
    data.write_text(TIES)
    project.run()
    first = project.files("results/mine/*")
    assert len(project.table("mine", "blocks")) == 5

    data.write_text(TIES + "e,a,b,c\n")
    for _ in range(2):  # the kept report must not pass for this file's
        assert "line 9 has 4 cells" in project.run(ok=False)
        assert project.files("results/mine/*").keys() == first.keys()

    data.write_text(TIES + "f,a\n")
    project.run()
    assert len(project.table("mine", "blocks")) == 6
    data.touch()
    assert "Nothing to be done" in project.run()
    (project.folder / "results/mine/blocks.csv").unlink()
    project.run()
    assert len(project.table("mine", "blocks")) == 6
