"""Write one batch's datasets and its part of the manifest."""

import time
from collections.abc import Iterator

import pyarrow as pa

from methodsim.engine import records, stages
from methodsim.engine.plan import DATASETS, MANIFEST, Plan


def main(plan: Plan, study: str, cell: str, batch: str) -> None:
    began, planned = time.perf_counter(), plan.studies[study]
    condition = stages.Condition.of(planned, cell)
    rows = []

    def datasets() -> Iterator[records.Record]:
        for replicate in stages.replicates_of(batch):
            record, row = stages.simulate(condition, replicate)
            rows.append(row)
            yield record

    records.write(planned.path(DATASETS, cell=cell, batch=batch), datasets())
    if batch == planned.batches[0]:
        # A study that draws from anything but its `rng` is caught now, not after hours.
        stages.regenerate(condition, rows[0]["replicate"], rows[0]["checksum"])
    manifest = pa.Table.from_struct_array(pa.array(rows))
    path = planned.path(MANIFEST, cell=cell, batch=batch)
    records.write_table(path, manifest, simulate=time.perf_counter() - began)
