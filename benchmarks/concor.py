"""CONCOR with two splits, beside concorR."""

import operator
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, timed
from methodsim import concor
from methodsim.concor.simulation import Cell, draw

NAME = "ties.csv"


def prepare(folder: Path, nodes: int, kept: float) -> None:
    """Four planted groups, in random order, with a share of their ties `kept`."""
    rng = np.random.default_rng(nodes)
    ties = draw(Cell(nodes=nodes, imbalance=2), rng)[0] & (rng.random((nodes, nodes)) < kept)
    order, names = rng.permutation(nodes), [f"v{i}" for i in range(nodes)]
    pd.DataFrame(ties[np.ix_(order, order)].astype(int), names, names).to_csv(folder / NAME)


def blocks(folder: Path, two_mode: bool = False) -> tuple[float, Any]:
    ties = pd.read_csv(folder / NAME, index_col=0).copy()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        seconds, result = timed(lambda: concor.fit(ties, splits=2, two_mode=two_mode))
    return seconds, result.blocks.tolist()


def incomplete(folder: Path, columns: int, missing: float) -> None:
    """The first columns of the network of 500, with a share of the ties missing."""
    prepare(folder, 500, 1)
    ties = pd.read_csv(folder / NAME, index_col=0).iloc[:, :columns]
    gaps = np.random.default_rng(1).random(ties.shape) < missing
    ties.mask(gaps & ~np.eye(*ties.shape, dtype=bool)).to_csv(folder / NAME)


def row(nodes: int, target: float | None = None, sparse: bool = False, **limits: float) -> Row:
    return Row(
        f"concor_{nodes}{'_sparse' * sparse}",
        f"CONCOR, 2 splits, {nodes:,} nodes{' with about 3 ties each' * sparse}",
        blocks,
        ("concorR",) if target else (),
        target,
        operator.eq,
        partial(prepare, nodes=nodes, kept=8 / nodes if sparse else 1),
        **limits,
    )


ROWS = [
    row(50, target=10),
    row(500, target=50),
    Row(
        "concor_missing",
        "CONCOR, 2 splits, 500 nodes with a tenth of the ties missing",
        blocks,
        ("concorR",),
        5,
        operator.eq,
        partial(incomplete, columns=500, missing=0.1),
    ),
    Row(
        "concor_two_mode",
        "CONCOR, 2 splits of each mode, 500 × 200 (peer: its `concor1` on each block)",
        partial(blocks, two_mode=True),
        ("concorR",),
        5,
        operator.eq,
        partial(incomplete, columns=200, missing=0),
    ),
    row(2000, most_megabytes=1000),
    # Sparse networks have symmetries and undefined correlations, which cost time and memory.
    row(2000, sparse=True, most_megabytes=1000),
]
