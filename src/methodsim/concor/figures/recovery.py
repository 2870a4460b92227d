"""The CONCOR study's figures."""

from functools import partial

from methodsim.concor.images import RULES
from methodsim.core.study import Figure
from methodsim.plotting import grids

FIGURES = [
    Figure(
        "partition_recovery",
        "How well CONCOR's partition agrees with the planted one.",
        partial(grids.means, metrics=["ARI"]),
        methods=("concor",),
    ),
    Figure(
        "reduced_recovery",
        "How often each rule gives the true reduced network.",
        partial(
            grids.means,
            metrics=["recovered", "recovered_concor"],
            note="Recovered: every link is right.",
        ),
        methods=tuple(RULES),
    ),
    Figure(
        "size_bias",
        "Each rule's links to the smallest and the largest planted block, less the true number.",
        partial(
            grids.means,
            metrics=["excess_to_smallest", "excess_to_largest"],
            note="Below 0, true links are missed; above 0, false ones are added.",
        ),
        methods=tuple(RULES),
    ),
]
