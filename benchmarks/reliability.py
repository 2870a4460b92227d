"""Whole reliability studies beside SimDesign, and the pipeline's own overhead."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from benchmarks.harness import ROOT, Row, timed, timed_run

DEFAULT = {"N": [1000], "rho_X": [0.6, 0.8, 1.0], "R2_target": [0.5]}
WIDE = {
    "N": [250, 500, 1000, 2000],
    "rho_X": [round(0.55 + 0.05 * step, 2) for step in range(10)],
    "R2_target": [0.1, 0.3, 0.5, 0.7, 0.9],
}


def config(replicates: int, methods: list[str], design: dict[str, Any]) -> dict[str, Any]:
    study = {"replicates": replicates, "methods": methods, "design": design}
    return {"studies": {"reliability": study}}


def study(folder: Path, settings: dict[str, Any]) -> tuple[float, Any]:
    """The answer is each method's RMSE over all cells, with its Monte Carlo SE."""
    seconds = timed_run(folder, settings)
    cells = pd.read_csv(folder / "results/reliability/perf_agg.csv").groupby("method")
    return seconds, [[g.RMSE.mean(), np.linalg.norm(g.RMSE_se) / len(g)] for _, g in cells]


def within_monte_carlo_error(ours: Any, theirs: Any) -> bool:
    pairs = zip(ours, theirs, strict=True)
    return all(abs(mean - other) < 4 * np.sqrt(2) * se for (mean, se), other in pairs)


def nothing_to_do(folder: Path) -> tuple[float, Any]:
    settings = config(50, ["ols"], DEFAULT)
    return timed(lambda: timed_run(folder, settings), 5)


def snakemake_version(folder: Path) -> tuple[float, Any]:
    command = [sys.executable, "-m", "snakemake", "--version"]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True).returncode, 5)


def first_run(folder: Path) -> tuple[float, Any]:
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    return timed_run(folder, YAML(typ="safe").load(ROOT / "config/config.yaml")), None


def per_job(folder: Path) -> tuple[float, Any]:
    """Tiny datasets, so that all of the time is overhead; start-up and figures included."""
    design = {"N": list(range(30, 80)), "rho_X": WIDE["rho_X"]}
    return timed_run(folder, config(2, ["ols"], design)) / (500 * 3), None


def row(case: str, work: str, target: float, settings: dict[str, Any], **limits: float) -> Row:
    boosted = "xgboost" in settings["studies"]["reliability"]["methods"]
    return Row(
        case,
        f"reliability study, {work}",
        partial(study, settings=settings),
        ("SimDesign", "xgboost") if boosted else ("SimDesign",),
        target,
        within_monte_carlo_error,
        **limits,
    )


BOTH = ["ols", "xgboost"]
ROWS = [
    row("ols_10000", "OLS, 3 × 10,000", 2, config(10_000, ["ols"], DEFAULT)),
    row("ols_50000", "OLS, 3 × 50,000", 3, config(50_000, ["ols"], DEFAULT), most_megabytes=1000),
    row("ols_200_cells", "OLS, 200 cells × 100", 2, config(100, ["ols"], WIDE)),
    row("xgboost_500", "OLS and XGBoost, 3 × 500", 1.25, config(500, BOTH, DEFAULT)),
    row("xgboost_50", "OLS and XGBoost, 3 × 50", 0.6, config(50, BOTH, DEFAULT)),
    Row(
        "first_run",
        "the default config's five studies, nothing compiled",
        first_run,
        most_seconds=90,
    ),
    Row("per_job", "overhead of a job, in a sweep of 500 cells", per_job, most_seconds=0.02),
    Row("rerun", "a rerun with nothing to do", nothing_to_do),
    Row("version", "`snakemake --version`, for comparison", snakemake_version),
]
