"""Regenerate one dataset of a finished or failed study, and rerun a method on it."""

import re
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from methodsim.core.errors import InputError, suggest
from methodsim.core.files import read_json
from methodsim.engine import registry, stages
from methodsim.engine.plan import MANIFEST, Fit, StudyPlan
from methodsim.engine.records import Record, flatten, unflatten


@dataclass(frozen=True)
class Replay:
    """`data` is exactly what the methods were given."""

    condition: stages.Condition
    record: Record

    @property
    def cell(self) -> Any:
        return self.condition.cell

    @property
    def seed(self) -> str:
        return self.condition.seed(self.record["replicate"])

    @property
    def data(self) -> Any:
        return unflatten("data", {k: _copy(v) for k, v in self.record.items()})

    @property
    def truth(self) -> Any:
        return unflatten("truth", self.record)

    def table(self) -> pd.DataFrame:
        """The dataset as one table."""
        if as_table := self.condition.study.as_table:
            return as_table(self.data, self.cell)
        if isinstance(data := self.data, pd.DataFrame):
            return data
        columns = {}
        for name, value in (data if isinstance(data, dict) else {"x": data}).items():
            values = np.atleast_1d(value)
            for position, column in enumerate(values.reshape(len(values), -1).T, 1):
                columns[name if values.ndim == 1 else f"{name}{position}"] = pd.Series(column)
        return pd.DataFrame(columns)

    def method(self, method: str) -> tuple[Fit, str]:
        """The fit and the method's name behind a label."""
        fits = self.condition.plan.fits.values()
        known = {label: (fit, name) for fit in fits for name, label in fit.labels.items()}
        if method not in known:
            raise InputError(f"the study has no method {method!r}. {suggest(method, known)}")
        return known[method]

    def run(self, method: str) -> Any:
        """Fit the method with this label as the study did, and return its scores, or raise."""
        study, (fit, name) = self.condition.study, self.method(method)
        record = {key: _copy(value) for key, value in self.record.items()}
        output = stages.fit_one(self.condition, fit, stages.options_of(study, fit), record)
        output = output[name] if study.method(name).shared else output
        if isinstance(output, Exception):
            raise output
        output = unflatten("output", flatten("output", output))
        return study.score(output, self.truth, self.cell) if study.score else output


def replay(study: str, dataset_id: str, directory: str | Path = ".") -> Replay:
    """The dataset `dataset_id` of the study that was last run under the name `study`."""
    with chdir(directory):
        stamps = {stamp.parents[1].name: stamp for stamp in Path("data").glob("*/plan/[0-9a-f]*")}
        plans = {name: raw for name in stamps if "cells" in (raw := read_json(stamps[name]))}
        if study not in plans:
            raise InputError(f"no study {study!r} has run in {Path.cwd()}. {suggest(study, plans)}")
        plan = StudyPlan.from_json(plans[study])
        parts = re.fullmatch(r"(\w+)-r(\d+)", dataset_id)
        cell = next((key for key in plan.cells if parts and key.startswith(f"{parts[1]}-")), None)
        if not (parts and cell and 1 <= int(parts[2]) <= plan.replicates):
            raise InputError(f"data/{study}/sim/manifest.csv has no dataset_id {dataset_id!r}.")
        replicate = int(parts[2])
        batch = next(batch for batch in plan.batches if replicate in stages.replicates_of(batch))
        manifest = Path(plan.path(MANIFEST, cell=cell, batch=batch))
        if not manifest.is_file():
            raise InputError(f"the dataset {dataset_id!r} has not been simulated yet.")
        expected = pq.read_table(manifest)["checksum"][stages.replicates_of(batch).index(replicate)]
        registry.load_file.cache_clear()  # a user at a prompt may have edited their study
        condition = stages.Condition.of(plan, cell)
        return Replay(condition, stages.regenerate(condition, replicate, expected.as_py()))


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value
