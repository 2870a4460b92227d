"""Single fits of the reliability study's heavy learners, beside cv.glmnet and ranger."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row, close, timed
from methodsim.reliability import Cell
from methodsim.reliability.datasets import simulate
from methodsim.reliability.methods import learners

SIGNAL: dict[str, Any] = {
    "R2_target": 0.5,
    "nonlinear_share": 0.5,
    "r_betweenX": 0.4,
    "beta": [0.5] * 4,
}
SIZES = {100: (143, 10), 300: (429, 50), 1000: (1429, 50)}  # training rows: N and n_irrelevant


def dataset(rows: int) -> tuple[dict[str, np.ndarray], Cell]:
    cell = Cell(N=SIZES[rows][0], n_irrelevant=SIZES[rows][1], rho_X=0.8, **SIGNAL)
    data = simulate(cell, np.random.default_rng(1)).data
    # glmnet's ridge penalty depends on the SD of y, and equals ours when that is 1.
    return data | {"y": data["y"] / data["y"][:rows].std()}, cell


def prepare(folder: Path) -> None:
    for rows in SIZES:
        data, _ = dataset(rows)
        np.savetxt(folder / f"{rows}.csv", np.column_stack([data["X"], data["y"]]), delimiter=",")


def elastic_net(rows: int, folder: Path) -> tuple[float, Any]:
    """The answer is the chosen penalty and mixing ratio."""
    fit = partial(learners.elastic_net, *dataset(rows), np.random.default_rng(1), products=True)
    seconds, output = timed(fit)
    return seconds, [float(output["penalty"]), float(output["l1_ratio"])]


def forests(folder: Path) -> tuple[float, Any]:
    """The answer is each forest's test RMSE."""
    cases = [dataset(rows) for rows in SIZES]
    seconds, outputs = timed(
        lambda: [learners.random_forest(*case, np.random.default_rng(1)) for case in cases]
    )
    return seconds, [np.sqrt(np.mean((found["y"] - found["y_hat"]) ** 2)) for found in outputs]


ROWS = [
    *(
        Row(
            f"elastic_net_{rows}",
            f"elastic net with products, 54 predictors, {rows:,} rows",
            partial(elastic_net, rows),
            ("glmnet",),
            1.5,
            close(1e-6),
            prepare,
        )
        for rows in (300, 1000)
    ),
    Row(
        "forests",
        "random forests of 200 trees: 100 × 14, 300 × 54 and 1,000 × 54",
        forests,
        ("ranger",),
        1,
        close(0.015),  # their random numbers differ
        prepare,
    ),
]
