"""Unchanged SimDesign scripts, run by methodsim and by SimDesign."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import ROOT, Row, timed_run


def study(folder: Path, case: str) -> tuple[float, Any]:
    """The answer is the rejection rate over all cells, with its Monte Carlo SE."""
    kind = str(ROOT / "benchmarks/r" / f"{case}.R")
    seconds = timed_run(folder, {"studies": {"script": {"kind": kind}}})
    cells = pd.read_csv(folder / "results/script/perf_agg.csv")
    return seconds, [cells.rate.mean(), np.linalg.norm(cells.rate_se) / len(cells)]


def row(case: str, work: str, target: float, *packages: str) -> Row:
    return Row(
        case,
        f"a SimDesign script, {work}",
        partial(study, case=case),
        ("SimDesign", *packages),
        target,
        lambda ours, theirs: abs(ours[0] - theirs[0]) < 4 * np.sqrt(2) * ours[1],
        needs_peer=True,
    )


ROWS = [
    row("script_t_test", "t test, 4 × 100,000", 1.5),
    row("script_lavaan", "lavaan's CFA, 4 × 1,000", 1, "lavaan"),
]
