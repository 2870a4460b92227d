"""Each place where we reach into Snakemake, held against the installed release."""

import json

import pytest
from support import ROOT

STUDY = """
import os
from methodsim import Study

def fit(x, cell, rng):
    return {"x": x, "worker": os.getpid()}

study = Study(factors={"size": 1}, simulate=lambda cell, rng: cell.size, methods={"fit": fit})
"""
ENTRY = {"kind": "s.py", "replicates": 6, "batch_size": 1}
TABLE = "results/s/perf_agg.csv"
# Reports how many jobs the scheduler weighs at once, and what it chooses them with.
SPY = """
include: {snakefile!r}

onstart:
    RUN.begin()
    scheduler, select = workflow.scheduler, workflow.scheduler.job_selector
    def spy(jobs):
        kind = type(scheduler._scheduler).__module__
        print("weighed", len(jobs), kind, scheduler.job_rate_limiter)
        return select(jobs)
    scheduler.job_selector = spy
"""
MODULE = """
module sim:
    snakefile: {snakefile!r}
    config: {config!r}

use rule * from sim as sim_*
"""

pytestmark = pytest.mark.workflow


@pytest.fixture
def own(project):
    return project.configure({"studies": {"s": ENTRY}}).write({"s.py": STUDY})


def snakemake(project, *flags):
    return project.call([*project.command()[:3], "--cores", "1", *flags])


def test_jobs_share_a_worker_under_a_users_own_default_profile(own):
    own.write({"profiles/default/config.yaml": "latency-wait: 7"}).run(TABLE)
    assert own.table("s", "perf_by_dataset").worker.nunique() == 1
    assert not own.files(".snakemake/metadata/*")


def test_the_scheduler_weighs_only_a_few_jobs_at_once(own):
    own.write({"spy.smk": SPY.format(snakefile=str(ROOT / "Snakefile"))})
    printed = snakemake(own, TABLE, "--snakefile", "spy.smk", "--configfile", "mine.yaml")
    rounds = [line.split()[1:] for line in printed.splitlines() if line.startswith("weighed")]
    assert len(rounds) >= 18 and max(int(count) for count, _, _ in rounds) == 2
    assert {tuple(rest) for _, *rest in rounds} == {("snakemake.scheduling.greedy", "None")}


def test_as_a_module_it_takes_the_config_that_it_is_given(own):
    config = {"studies": {"s": ENTRY | {"replicates": 2, "batch_size": 2, "design": {"size": 7}}}}
    own.write({"Snakefile": MODULE.format(snakefile=str(ROOT / "Snakefile"), config=config)})
    snakemake(own, TABLE)
    assert own.table("s", "perf_agg").x.tolist() == [7]
    scores = own.files("data/s/scores/*/*")
    snakemake(own, TABLE)
    assert own.files("data/s/scores/*/*") == scores


def test_flags_that_are_given_twice_both_count(own):
    own.write({"more.yaml": json.dumps({"studies": {"s": {"design": {"size": 3}}}})})
    own.run(TABLE, "--configfile", "more.yaml", "--config", "seed=4", "--config", "replicates=2")
    assert own.table("s", "perf_agg")[["x", "n"]].to_numpy().tolist() == [[3, 2]]
    assert json.loads((own.folder / "results/s/plan.json").read_text())["plan"]["seed"] == 4


def test_methodsim_run_reads_yaml_that_snakemake_cannot(own):
    own.configure(
        "studies: {s: {kind: s.py, replicates: 2, methods: [{method: fit, label: why?}]}}"
    )
    own.methodsim("run", TABLE, "--configfile", "mine.yaml")
    assert own.table("s", "perf_agg").method.tolist() == ["why?"]
