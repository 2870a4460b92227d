"""Finished work survives copying, damage, harmless edits and upgrades."""

import json
import os
import random
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
from support import TABLES, Project

import methodsim

FORMAT_1 = Path(__file__).with_name("format1")
TABLE = "results/toy/perf_agg.csv"

pytestmark = pytest.mark.workflow


def test_time_stamps_and_places_decide_nothing(toy, tmp_path):
    toy.run()
    moved = type(toy)(shutil.copytree(toy.folder, tmp_path / "clone"))
    shutil.rmtree(moved.folder / ".snakemake")
    chance = random.Random(1)
    for file in moved.folder.rglob("*"):  # also in the future, as after unzipping further west
        os.utime(file, (when := time.time() + chance.uniform(-1e5, 1e5), when))
    everything = moved.files("results/**/*") | moved.kept()
    assert "Nothing to be done" in moved.run()
    assert moved.files("results/**/*") | moved.kept() == everything

    # With the cache of plans too, the copy follows its own file and not the original's.
    shutil.rmtree(moved.folder / ".snakemake")
    shutil.copytree(toy.folder / ".snakemake", moved.folder / ".snakemake")
    moved.edit('{"estimate": x.mean()', '{"estimate": 100 + x.mean()')
    assert "Redoing 8 fits of `mean`: toy.py changed" in moved.study(replicates=6).run()
    assert (moved.table("toy", "estimates_by_dataset").estimate > 90).all()
    assert "Nothing to be done" in moved.run()


def test_any_damaged_or_deleted_file_is_made_again(toy):
    toy.study(methods=["mean", "quantile"]).run()
    tables, ours = toy.tables("toy"), set(toy.files("results/**/*"))
    for name in [*toy.files("data/**/*"), *toy.files(".snakemake/methodsim/*")]:
        (toy.folder / name).write_bytes(b"")
    toy.run()
    assert toy.tables("toy") == tables

    scores, calls = toy.kept(), toy.calls()
    (toy.folder / "results/toy/paired_differences.csv").unlink()
    (toy.folder / "results/toy/small.png").write_bytes(b"")
    toy.run()
    assert set(toy.files("results/**/*")) == ours and toy.kept() == scores
    assert (toy.folder / "results/toy/small.png").stat().st_size

    for pattern in ("scores/*/mean*", "sim/*/*.manifest.parquet"):
        file = next((toy.folder / "data/toy").glob(pattern))
        file.write_bytes(b"PAR1" + bytes(60) + file.read_bytes()[64:])
    (toy.folder / TABLE).unlink()
    toy.run()
    assert toy.tables("toy") == tables and toy.calls() == calls  # the kept outputs served


def test_no_fit_is_done_twice(toy):
    toy.study(replicates=3).run(TABLE)
    toy.study(replicates=7, batch_size=5, keep_outputs=0).run(TABLE)
    toy.study(replicates=8, batch_size=3).run(TABLE)
    assert toy.calls() == 2 * 8
    grown = toy.tables("toy")
    toy.run(TABLE, "--forceall")
    assert toy.calls() == 2 * 2 * 8 and toy.tables("toy") == grown


def test_rescoring_refits_nothing(toy):
    toy.run()
    toy.edit('"too_high": error > 0', '"too_low": error < 0')
    toy.edit(
        "    score=score,",
        "    score=score,\n    measures={'worst': lambda rows: rows.squared_error.max()},",
    )
    assert "Rescoring 8 fits of `mean`: toy.py changed" in toy.run()
    assert {"too_low", "worst", "worst_se"} <= set(
        toy.table("toy", "perf_agg")
    ) and toy.calls() == 8
    # Outputs past the allowance are not kept.
    toy.study(keep_outputs=1e-4, replicates=2, design={"size": 7}).run()
    assert not toy.files("data/toy/kept/*/*")


def test_accept_keeps_the_fits_and_says_so(toy, toy_tables):
    toy.run()
    assert "Nothing to accept" in toy.methodsim("accept")
    toy.edit("mu = rng.normal()", "mu = rng.normal(0, 1)")
    assert "Redoing 8 fits of `mean`: toy.py changed" in toy.methodsim("status")
    (toy.folder / "fault-disk").touch()  # a run begins, and ends before it has redone anything
    toy.run(ok=False)
    (toy.folder / "fault-disk").unlink()
    assert "Kept 8 fits of `mean`, although toy.py changed" in toy.methodsim("accept")
    assert "methodsim accept" in toy.run()
    assert toy.calls() == 8 and toy.tables("toy") == toy_tables
    (record,) = json.loads((toy.folder / "results/toy/provenance.json").read_text())["accepted"]
    assert (record["method"], record["fits"], record["despite"]) == ("mean", 8, ["toy.py changed"])
    assert "kept by `methodsim accept`" in (toy.folder / "results/toy/report.html").read_text()

    # What changes the numbers for certain cannot be accepted.
    assert "cannot be accepted: the seed changed" in toy.methodsim("accept", "--config", "seed=1")
    toy.edit('"sd": 1.0', '"sd": 2.0')
    assert "cannot be accepted: the default of sd changed" in toy.methodsim("accept")
    assert "Redoing 8 fits" in toy.run()
    assert "accepted" not in json.loads((toy.folder / "results/toy/provenance.json").read_text())


@pytest.fixture
def old(tmp_path):
    """The format-1 project, as if it had been made with the libraries that are installed here."""
    project = Project(shutil.copytree(FORMAT_1, tmp_path / "old"))
    (stamp,) = project.folder.glob("data/location/plan/*")
    plan = json.loads(stamp.read_text())
    versions = plan["provenance"]["versions"]
    versions |= {name: __import__(name).__version__ for name in ("numpy", "scipy", "pandas")}
    stamp.write_text(json.dumps(plan))
    return project


def stored(name):
    return pd.read_csv(FORMAT_1 / "results/location" / f"{name}.csv")


def test_format_1_opens_whole(old):
    for name in ("location", "reliability"):
        results = methodsim.load(FORMAT_1 / "results" / name)
        for table in TABLES:
            expected = pd.read_csv(FORMAT_1 / "results" / name / f"{table}.csv")
            pd.testing.assert_frame_equal(getattr(results, table), expected, check_dtype=False)
        assert "(SE)" in repr(results)
    assert methodsim.load(old.folder / "results/location").plot("small").axes[0].lines
    row = stored("perf_by_dataset").query("method == 'trimmed'").iloc[-1]
    again = methodsim.replay("location", row.dataset_id, old.folder).run("trimmed")
    assert again["squared_error"] == pytest.approx(row.squared_error)


def test_format_1_scores_are_adopted(old):
    printed = old.run("location")
    assert "Redoing" not in printed and "fits done" not in printed
    for name in TABLES:
        found = old.table("location", name)[stored(name).columns]
        pd.testing.assert_frame_equal(found, stored(name), rtol=1e-12)
    # A built-in study's code may have changed, so its user decides.
    assert "Redoing 2 fits of `ols`: methodsim was upgraded" in old.methodsim(
        "status", "reliability"
    )
    assert "Kept 2 fits" in old.methodsim("accept")
    printed = old.run("results/location/perf_agg.csv", "--config", "replicates=6")
    assert "6 of 6 fits done" in printed


def test_format_1_scores_of_other_code_are_not(old):
    old.write({"trimming.py": (FORMAT_1 / "trimming.py").read_text().replace("= 1", "= 2")})
    said = [line for line in old.run("location", "-n").splitlines() if "Redoing" in line]
    assert said == ["location: Redoing 10 fits of `median/trimmed`: trimming.py changed"]


def test_format_1_scores_that_no_longer_come_out_are_not(old):
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    for file in old.folder.glob("data/location/scores/*/mean*"):  # as if a data file had changed
        table = pq.read_table(file)
        column = table.schema.get_field_index(name := "metric.squared_error")
        pq.write_table(table.set_column(column, name, pc.add(table[name], 1)), file)
    assert "Redoing 10 fits of `mean`: a fit now gives other scores" in old.run("location", "-n")


def test_a_renamed_shared_method_never_changes_its_numbers_unasked(old):
    old.run("results/location/perf_agg.csv")
    text = (FORMAT_1 / "location.py").read_text().replace("resampled", "bootstrapped")
    assert "stream='resampled'" in old.write({"location.py": text}).run("location", ok=False)
    old.write({"location.py": text.replace("shared=True", "shared=True, stream='resampled'")})
    assert "fits done" not in old.run("results/location/perf_agg.csv")
