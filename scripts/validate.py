"""Score one method's predictions for one batch. The last method out removes the datasets."""

import time
from collections.abc import Iterator
from pathlib import Path

from methodsim.engine import records, stages
from methodsim.engine.plan import DATASETS, PREDICTIONS, SCORES, Plan


def main(plan: Plan, study: str, cell: str, fit: str, batch: str) -> None:
    began, planned = time.perf_counter(), plan.studies[study]
    training = []

    def predictions() -> Iterator[records.Record]:
        for record in records.read(planned.path(PREDICTIONS, cell=cell, fit=fit, batch=batch)):
            training.append(record["seconds"])
            yield record

    scores = stages.validate(stages.Condition.of(planned, cell), predictions())
    paths = {key: planned.path(SCORES, cell=cell, fit=key, batch=batch) for key in planned.fits}
    records.write_table(
        paths[fit], scores, train=sum(training), validate=time.perf_counter() - began
    )
    if not plan.keep_intermediates and all(Path(path).is_file() for path in paths.values()):
        Path(planned.path(DATASETS, cell=cell, batch=batch)).unlink(missing_ok=True)
