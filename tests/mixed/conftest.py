import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from methodsim.core.settings import validate
from methodsim.mixed.analysis import analysis
from methodsim.mixed.estimation import blocks, cholesky, rotation
from methodsim.mixed.simulation import Cell, draw, layout
from methodsim.reporting.parts import Note, Table


@pytest.fixture
def compute(monkeypatch):
    """From now on, fit in one of the ways that only large designs would take."""

    def compute(way):
        def forced(covariance, n_fixed):
            if way.startswith("sparse"):
                outer = range(len(covariance.terms) if way == "sparse, all" else 1)
                return blocks.sparse_split(covariance, list(outer), n_fixed)
            terms, count = list(range(len(covariance.terms))), way != "rotated"
            inner, outer = terms[count:], terms[:count]
            width = (
                n_fixed + 1 + sum(len(t.group) * len(t.effects) for t in covariance.terms[:count])
            )
            turned = rotation.rotate(covariance, inner, width) if way != "absorbed" else None
            return blocks._split(covariance, inner, outer, width, turned)

        monkeypatch.setattr(blocks, "cheapest", forced)
        if way == "sparse, all":  # through SuperLU, however small
            monkeypatch.setattr(cholesky, "BYTES_DENSE", np.inf)

    return compute


@pytest.fixture
def balanced():
    """A simulated trial: 3 varieties in 6 blocks over 4 weeks, with a covariate."""
    rng = np.random.default_rng(5)
    frame = layout(18, 3, 4).rename(columns={"treatment": "variety", "time": "week"})
    frame["x"] = rng.uniform(1, 3, len(frame))
    frame["y"] = 20 + draw(Cell(plots=18, treatments=3, times=4, effect=1, heterogeneity=3), rng)
    frame["y"] += frame["x"] + 0.5 * rng.standard_normal(18).repeat(4) * frame["week"]
    return frame.assign(variety=frame["variety"].map("V{}".format))


@pytest.fixture
def trial(balanced):
    """The same, less a tenth of its rows."""
    return balanced.sample(frac=0.9, random_state=2).sort_index()


@pytest.fixture
def run(tmp_path):
    """The report's tables by name, and all its text."""

    def run(data, **options):
        data.to_csv(tmp_path / "trial.csv", index=False)
        given = {"data": tmp_path / "trial.csv", "response": "y", "fixed": "variety", "means": []}
        parts = analysis.run(validate(analysis.options, given | options, "trial"), 0)
        tables = {part.name: part for part in parts if isinstance(part, Table)}
        notes = [part.text for part in parts if isinstance(part, Note)]
        text = " ".join(notes + [table.note for table in tables.values()])
        return {name: table.frame for name, table in tables.items()}, text

    return run


@pytest.fixture
def read():
    """A file of tests/mixed/data, by its name."""
    return lambda name: pd.read_csv(Path(__file__).parent / "data" / f"{name}.csv")


@pytest.fixture(scope="session")
def in_r():
    """R's values for doses.csv and field.csv, by name."""
    return json.loads((Path(__file__).parent / "data" / "questions.json").read_text())
