"""Fit one method to one batch's datasets and write what it returns."""

import time
from collections.abc import Iterator

import pyarrow.parquet as pq

from methodsim.engine import records, stages
from methodsim.engine.plan import DATASETS, MANIFEST, PREDICTIONS, Plan


def main(plan: Plan, study: str, cell: str, fit: str, batch: str) -> None:
    planned = plan.studies[study]
    condition = stages.Condition.of(planned, cell)
    datasets: Iterator[records.Record]
    try:
        datasets = records.read(planned.path(DATASETS, cell=cell, batch=batch))
    except FileNotFoundError:  # cleaned up before this method joined the study
        rows = pq.read_table(planned.path(MANIFEST, cell=cell, batch=batch)).to_pylist()
        datasets = (stages.regenerate(condition, row["replicate"], row["checksum"]) for row in rows)

    def timed() -> Iterator[records.Record]:
        last = time.perf_counter()
        for record in stages.train(condition, planned.fits[fit], datasets):
            record["seconds"], last = time.perf_counter() - last, time.perf_counter()
            yield record

    records.write(planned.path(PREDICTIONS, cell=cell, fit=fit, batch=batch), timed())
