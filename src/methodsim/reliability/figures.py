"""The reliability study's figures."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from methodsim.core.study import Figure
from methodsim.plotting import grids
from methodsim.reliability.model import Cell, population

if TYPE_CHECKING:
    import matplotlib.figure

    from methodsim.engine.results import Results

MOST_SLOPES = 4


def replicates(results: Results, metric: str, raincloud: bool = False) -> matplotlib.figure.Figure:
    return grids.spread(results, [grids.replicates_of(results, metric)], raincloud)


def slope_attenuation(results: Results) -> matplotlib.figure.Figure:
    """Mean slope over its truth; where a truth is 0 that has no meaning, and the bias is shown."""
    agg, measures = results.by_cell.estimates_agg, []
    p = max(cell.p for cell in results.cells)  # type: ignore[attr-defined]
    shown = sorted({0, p - 1}) if len(results.plan.swept) > 1 else range(min(p, MOST_SLOPES))
    for j in shown:
        rows = agg[agg["parameter"] == f"X{j + 1}"]
        if (rows["truth"] == 0).any():
            bias = grids.estimates_of(results, f"X{j + 1}", "bias", 0.0)
            measures.append(
                replace(bias, theory=partial(_limit, j, False), theory_label="OLS limit")
            )
            continue
        table = rows[["cell", "method", "n"]].assign(
            value=1 + rows["bias"] / rows["truth"], se=rows["bias_se"] / rows["truth"].abs()
        )
        label = f"Mean slope ÷ true slope, X{j + 1}"
        measures.append(
            grids.Measure(label, table, partial(_limit, j, True), "OLS limit", scale="ratio")
        )
    return grids.curves(results, measures, note="A ratio of 1 is no attenuation.")


def _limit(j: int, as_ratio: bool, cell: Cell) -> float:
    if j >= cell.n_predictors:
        return np.nan
    limit, truth = population(cell).observed_slopes[j], population(cell).slopes[j]
    return limit / truth if as_ratio else limit - truth


NAMES = {"R2": "Test R²", "RMSE": "Test RMSE", "R2_cor": "The squared correlation of y and ŷ"}
FIGURES = [
    Figure(
        "R2_vs_rhoX",
        "Mean test R², beside the ceiling that no method can beat.",
        partial(grids.means, metrics=["R2"]),
    ),
    Figure(
        "slope_attenuation",
        "How far each method's slopes fall short of the latent ones, beside the limit of OLS.",
        slope_attenuation,
        methods=("ols", "sem"),
    ),
    Figure(
        "perf_grid",
        "Mean test R² and RMSE.",
        partial(grids.means, metrics=["R2", "RMSE"], bars=False),
    ),
    Figure(
        "perf_grid_with_se",
        "Mean test R² and RMSE, with their Monte Carlo standard errors.",
        partial(grids.means, metrics=["R2", "RMSE"]),
    ),
    *(
        Figure(
            f"perf_replicates_{metric}_jitter",
            f"{NAMES[metric]} on each replicate.",
            partial(replicates, metric=metric),
        )
        for metric in ("R2", "RMSE")
    ),
    *(
        Figure(
            f"perf_raincloud_{metric}",
            f"{name}: its distribution over replicates.",
            partial(replicates, metric=metric, raincloud=True),
        )
        for metric, name in NAMES.items()
    ),
]
