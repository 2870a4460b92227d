"""The figures of a study that names none of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from methodsim.core.study import Figure, Study

if TYPE_CHECKING:
    import matplotlib.figure

    from methodsim.engine.results import Results

MOST_MEASURES = 9


def figures_of(study: Study) -> Sequence[Figure]:
    return study.figures or (PERF_GRID, PERF_REPLICATES)


def perf_grid(results: Results) -> matplotlib.figure.Figure:
    from methodsim.plotting import grids

    measures = [grids.mean_of(results, name) for name in results.metrics]
    for parameter in results.by_cell.estimates_agg["parameter"].unique():
        measures.append(grids.estimates_of(results, parameter, "bias", 0.0))
        if results.by_cell.estimates_agg["coverage"].notna().any():
            measures.append(grids.estimates_of(results, parameter, "coverage", 0.95))
    more = len(measures) > MOST_MEASURES
    return grids.curves(
        results, measures[:MOST_MEASURES], note="The tables hold more measures." * more
    )


def perf_replicates(results: Results) -> matplotlib.figure.Figure:
    from methodsim.plotting import grids

    measures = [grids.replicates_of(results, name) for name in results.metrics]
    parameters = results.by_cell.estimates_agg["parameter"].unique()
    measures += [grids.errors_of(results, parameter) for parameter in parameters]
    return grids.spread(results, measures[:MOST_MEASURES])


PERF_GRID = Figure("perf_grid", "Each measure's mean by cell and method.", perf_grid)
PERF_REPLICATES = Figure("perf_replicates", "Each measure on every replicate.", perf_replicates)
