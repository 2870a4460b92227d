"""The CONCOR study's figures."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from methodsim.concor.images import RULES
from methodsim.plotting import grids
from methodsim.study import Figure

if TYPE_CHECKING:
    import matplotlib.figure

    from methodsim.pipeline.results import Results


def means(results: Results, metrics: list[str], note: str = "") -> matplotlib.figure.Figure:
    measures = [grids.mean_of(results, name) for name in metrics if name in results.metrics]
    return grids.curves(results, measures, note=note)


FIGURES = [
    Figure(
        "partition_recovery",
        "How well CONCOR's partition agrees with the planted one.",
        partial(means, metrics=["ARI"]),
        methods=("concor",),
    ),
    Figure(
        "reduced_recovery",
        "How often each rule gives the true reduced network.",
        partial(
            means, metrics=["recovered", "recovered_concor"], note="Recovered: every link is right."
        ),
        methods=tuple(RULES),
    ),
    Figure(
        "size_bias",
        "Each rule's links to the smallest and the largest planted block, less the true number.",
        partial(
            means,
            metrics=["excess_to_smallest", "excess_to_largest"],
            note="Below 0, true links are missed; above 0, false ones are added.",
        ),
        methods=tuple(RULES),
    ),
]
