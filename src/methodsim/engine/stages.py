"""Simulate, train and validate one batch. Nothing here knows a path."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from methodsim.core import seeds
from methodsim.core.errors import InputError, describe
from methodsim.core.settings import Settings
from methodsim.core.study import Dataset, Estimate, Study
from methodsim.engine import registry
from methodsim.engine.plan import Fit, StudyPlan
from methodsim.engine.records import Record, checksum, flatten, unflatten

Z = 1.959963984540054
CHECKSUM_TOLERANCE = 1e-9
# These say nothing about the dataset, so they fail the job and are tried again.
MACHINE_FAULTS = (MemoryError, OSError, ImportError)
ESTIMATE = pa.struct([("parameter", pa.string()), *((n, pa.float64()) for n in Estimate._fields)])


@dataclass(frozen=True)
class Condition:
    """One cell of a planned study."""

    plan: StudyPlan
    study: Study
    cell: Settings
    identity: str

    @classmethod
    def of(cls, plan: StudyPlan, cell_key: str) -> "Condition":
        study = registry.load_study(plan.kind)
        cell = study.cell.model_validate(plan.cells[cell_key])
        return cls(plan, study, cell, seeds.cell_identity(plan.kind, cell))

    def seed(self, replicate: int) -> str:
        return seeds.dataset_seed(self.plan.seed, self.identity, replicate)


def replicates_of(batch: str) -> range:
    first, last = map(int, batch.split("-"))
    return range(first, last + 1)


def simulate(condition: Condition, replicate: int) -> tuple[Record, Record]:
    """One dataset's record and its row of the manifest."""
    seed = condition.seed(replicate)
    drawn = condition.study.simulate(condition.cell, seeds.dataset_rng(seed))
    dataset = drawn if isinstance(drawn, Dataset) else Dataset(drawn)
    values = flatten("data", dataset.data)
    if not values:
        raise InputError("`simulate` returned no data")
    values |= flatten("truth", dataset.truth)
    row = {"replicate": replicate, "seed": seed, "checksum": checksum(values)}
    row |= {name: float(value) for name, value in dataset.checks.items()}
    return {"replicate": replicate, **values}, row


def regenerate(condition: Condition, replicate: int, expected: float) -> Record:
    """A dataset whose file is gone, from its seed."""
    record, row = simulate(condition, replicate)
    difference = abs(row["checksum"] - expected)
    if difference and difference > CHECKSUM_TOLERANCE * checksum(record, magnitude=True):
        raise InputError(
            f"replicate {replicate} came out differently from its seed than it did before. "
            "`simulate` must depend only on its cell and draw only from its `rng`."
        )
    return record


def fit_one(condition: Condition, fit: Fit, options: Mapping[str, Any], record: Record) -> Any:
    method = condition.study.method(fit.method)
    stream, _ = condition.study.family(fit.method)
    rng = seeds.method_rng(condition.seed(record["replicate"]), stream)
    return method.fit(unflatten("data", record), condition.cell, rng, **options)


def options_of(study: Study, fit: Fit) -> dict[str, Any]:
    return dict(study.method(fit.method).options.model_validate(fit.options))


def train(condition: Condition, fit: Fit, datasets: Iterable[Record]) -> Iterator[Record]:
    """A record per dataset and returned method: its output or its failure, and the truth."""
    study = condition.study
    method, options = study.method(fit.method), options_of(study, fit)
    _, names = study.family(fit.method)
    source = condition.plan.kind if registry.is_own(condition.plan.kind) else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("always", RuntimeWarning)
        for record in datasets:
            caught.clear()
            try:
                returned = fit_one(condition, fit, options, record)
                outputs = [returned[name] for name in names] if method.shared else [returned]
            except MACHINE_FAULTS:
                raise
            except Exception as error:
                outputs = [error] * len(names)
            kept = {k: v for k, v in record.items() if not k.startswith("data")}
            for name, output in zip(names, outputs, strict=True):
                row = kept | {"method": name}
                if isinstance(output, Exception):
                    yield row | {"status": "failed", "message": describe(output, source)[:500]}
                else:
                    note = " ".join(str(caught[0].message).split())[:500] if caught else ""
                    yield row | {"status": "ok", "message": note} | flatten("output", output)


def validate(condition: Condition, predictions: Iterable[Record]) -> pa.Table:
    """A row per prediction, with a column `metric.NAME` per metric and a list of estimates."""
    rows: dict[str, list[Any]] = {"replicate": [], "method": [], "status": [], "message": []}
    metrics: dict[str, dict[int, Any]] = {}
    parameters, estimates, ends = [], [], [0]
    for row, record in enumerate(predictions):
        for name, column in rows.items():
            column.append(record[name])
        for name, value in _scores(condition, record).items():
            if isinstance(value, Estimate):
                parameters.append(str(name))
                estimates.append(_with_interval(value))
            elif value is not None:
                if type(value) is not float and not isinstance(value, Real | np.bool_):
                    raise InputError(
                        f"the score {name!r} is a {type(value).__name__}, not a number"
                    )
                if not math.isnan(value):
                    metrics.setdefault(name, {})[row] = value
        ends.append(len(estimates))
    columns = {name: pa.array(column) for name, column in rows.items()}
    for name, found in metrics.items():
        share = all(isinstance(value, bool | np.bool_) for value in found.values())
        values = np.full(len(ends) - 1, np.nan)
        values[list(found)] = list(found.values())
        columns[f"{'share' if share else 'metric'}.{name}"] = pa.array(values)
    numbers = np.array(estimates, dtype=float).reshape(-1, len(Estimate._fields)).T.copy()
    fields = [pa.array(parameters, pa.string()), *map(pa.array, numbers)]
    columns["estimates"] = pa.ListArray.from_arrays(
        ends, pa.StructArray.from_arrays(fields, fields=list(ESTIMATE))
    )
    return pa.table(columns)


def _scores(condition: Condition, record: Record) -> Mapping[str, Any]:
    if record["status"] != "ok":
        return {}
    output, score = unflatten("output", record), condition.study.score
    scores = score(output, unflatten("truth", record), condition.cell) if score else output
    if not isinstance(scores, Mapping):
        who = "`score`" if score else f"without a `score`, the method {record['method']}"
        raise InputError(f"{who} must return a dict of scores, not {type(scores).__name__}")
    return scores


def _with_interval(value: Estimate) -> tuple[Any, ...]:
    truth, estimate, se, lower, upper = value
    if lower is None and upper is None and se is not None:
        return truth, estimate, se, estimate - Z * se, estimate + Z * se
    return value
