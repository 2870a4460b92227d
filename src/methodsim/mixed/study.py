"""The mixed-model study."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from methodsim.core.study import Dataset, Method, Metric, Study
from methodsim.mixed import figures, methods
from methodsim.mixed.inference.wald import METHODS
from methodsim.mixed.methods import ALPHA, CANDIDATES, EVERY_DF, RULES
from methodsim.mixed.simulation import Cell, draw, layout
from methodsim.reporting.parts import Table

if TYPE_CHECKING:
    from methodsim.engine.results import Results

RATES = {
    "type1": "Type I error, treatment",
    "power": "Power, treatment",
    "type1_interaction": "Type I error, treatment × time",
    "familywise": "Tukey familywise error",
}


def simulate(cell: Cell, rng: np.random.Generator) -> Dataset:
    y = draw(cell, rng)
    return Dataset(y, checks={"share_missing": np.isnan(y).mean()})


def score(output: Mapping[str, Any], truth: None, cell: Cell) -> dict[str, Any]:
    chosen = list(CANDIDATES)[int(output["chosen"])]
    scores: dict[str, Any] = {"correct": chosen == methods.true_structure(cell)}
    rates = {
        "power" if cell.effect else "type1": "treatment",
        "type1_interaction": "interaction",
        "familywise": "tukey",
    }
    for rate, test in rates.items():
        for df in methods.df_of(cell):
            p = float(output[f"{test}_{df}"])
            scores[f"{rate}_{df}"] = None if math.isnan(p) else p < ALPHA
    scores |= {f"chose_{name}": chosen == name for name in CANDIDATES}
    return scores | {"failed_candidates": float(output["failed"])}


def as_table(data: np.ndarray, cell: Cell) -> pd.DataFrame:
    return layout(cell.plots, cell.treatments, cell.times).assign(y=data)


def findings(results: Results) -> list[Table]:
    shares = {f"chose_{name}": name for name in CANDIDATES}
    agg = results.by_cell.perf_agg
    agg = agg[~agg["method"].map(results.methods).isin(["oracle", "naive"])]
    table = agg.reindex(columns=["cell", "method", *shares, "failed_candidates"])
    table = table.rename(columns=shares)
    truths = [methods.true_structure(cell) for cell in cast(list[Cell], results.cells)]
    table.insert(1, "truth", [truths[cell] for cell in table["cell"]])
    note = (
        "The share of datasets in which each rule chose each structure, and the mean number of "
        "candidates that could not be fitted and so could not be chosen. From perf_agg.csv."
    )
    return [Table(None, "What was chosen", results.with_factors(table, swept_only=True), note)]


study = Study(
    title="Choosing a covariance structure for repeated measures",
    aim=(
        "How often do AIC, AICc, BIC and forward likelihood-ratio tests (lrt) find the true "
        "covariance structure of repeated measures on plots, and can the tests that follow be "
        "trusted? Eight structures are fitted by REML to each simulated trial. Treatments are then "
        "tested at the 5% level under the chosen one, beside the true structure (oracle) and "
        "independent errors (naive), with the df of Kenward and Roger (kr) and of Satterthwaite "
        "(satt)."
    ),
    references=[
        "Kenward, M. G., and Roger, J. H. (1997). Small sample inference for fixed effects from "
        "restricted maximum likelihood. Biometrics, 53, 983–997."
    ],
    factors=Cell,
    x="structure",
    simulate=simulate,
    methods=dict.fromkeys(RULES, Method(methods.select, shared=True, stream="select")),
    score=score,
    metrics={
        "correct": Metric("Share choosing the true structure"),
        **{
            f"{rate}_{short}": Metric(
                f"{label} ({METHODS[df]})",
                None if rate == "power" else lambda _: ALPHA,
                "nominal",
                headline=rate != "type1_interaction",
            )
            for rate, label in RATES.items()
            for short, df in EVERY_DF.items()
        },
        **{
            f"chose_{name}": Metric(f"Share choosing {name}", headline=False) for name in CANDIDATES
        },
        "failed_candidates": Metric("Candidates that could not be fitted", headline=False),
    },
    batch_size=50,
    figures=figures.FIGURES,
    findings=findings,
    as_table=as_table,
)
