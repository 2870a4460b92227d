"""The mean out-degree of directed random graphs, against its expectation p(n − 1)."""

import numpy as np

from methodsim import Metric, Study


def simulate(cell, rng):
    """One graph's adjacency matrix: each tie is there with probability p."""
    ties = rng.random((cell.size, cell.size), dtype=np.float32) < cell.p
    np.fill_diagonal(ties, False)
    return ties


def count(ties, cell, rng):
    return {"mean_out_degree": np.count_nonzero(ties) / cell.size}


study = Study(
    title="Mean out-degree of directed random graphs",
    factors={"size": 10, "p": 0.5},  # each factor with its default
    simulate=simulate,
    methods={"count": count},
    metrics={
        "mean_out_degree": Metric(
            "Mean out-degree",
            theory=lambda cell: cell.p * (cell.size - 1),
            theory_label="p(n − 1)",
            log=True,
        )
    },
)
