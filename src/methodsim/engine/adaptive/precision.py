"""`replicates: auto`: run each cell until its measures are as precise as `target_mcse` asks."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from methodsim.engine.batches.scoring import METRIC
from methodsim.engine.plan import Cell, StudyPlan
from methodsim.stats import stopping, sweep

SHARES = ("coverage", "power", "bias_eliminated_coverage", "convergence_rate")
# Of a parameter's dozen measures, those that a single number as the target applies to.
MAIN = ("bias", "coverage", "power")


def next_cells(plan: StudyPlan, found: pd.DataFrame, kinds: Mapping[str, str]) -> list[Cell]:
    """`found` has every measure of the cells that are not `precise` yet."""
    assert plan.max_replicates
    if plan.round == 1:
        sweep.check_targets(plan.target_mcse, found)
    found = best_estimates(found)
    pairs = zip(found["metric"], found["parameter"], strict=True)
    targets = np.array([_target(plan, metric, parameter) for metric, parameter in pairs], float)
    value, se, n = (found[name].to_numpy(float) for name in ("value", "se", "n"))
    with np.errstate(invalid="ignore"):
        cautious = np.fmax(se, stopping.cautious_share_se(np.clip(value, 0, 1), n))
    # Where controls have made an SE small, only a share without events needs the caution.
    doubted = is_share(found, kinds) & (
        ~found["adjusted"].to_numpy() | (np.minimum(value, 1 - value) * n < 10)
    )
    doubted |= (se == 0) & np.isin(value, (0, 1))
    excess = np.where(doubted, cautious, se) / targets
    excess[np.isnan(se) & np.isfinite(value) & np.isfinite(targets)] = 2  # too few fits to tell
    worst = np.zeros(len(plan.cells))
    np.fmax.at(worst, found["cell"].to_numpy(), excess)
    replicates = np.array([cell.replicates for cell in plan.cells])
    wanted = stopping.next_look(replicates, worst, plan.max_replicates)
    return [
        replace(cell, replicates=int(count), precise=bool(ratio <= 1))
        for cell, count, ratio in zip(plan.cells, wanted, worst, strict=True)
    ]


def best_estimates(found: pd.DataFrame) -> pd.DataFrame:
    """A row per cell, method and measure: the one `adjusted` by controls, if there is one."""
    adjusted = found["metric"].str.endswith("_adjusted")
    rows = found.assign(metric=found["metric"].str.removesuffix("_adjusted"), adjusted=adjusted)
    rows = rows[~adjusted | np.isfinite(rows["se"].astype(float))].sort_values(
        "adjusted", kind="stable"
    )
    return rows.drop_duplicates(["cell", "method", "metric", "parameter"], keep="last")


def is_share(found: pd.DataFrame, kinds: Mapping[str, str]) -> np.ndarray:
    scores = [name for name, kind in kinds.items() if kind != METRIC]
    names = found["metric"].str.replace(r"_at_[\d.e-]+$", "", regex=True)
    of_score = (found["parameter"] == "") & names.isin([*scores, "convergence_rate"])
    return (of_score | ((found["parameter"] != "") & names.isin(SHARES))).to_numpy()


def _target(plan: StudyPlan, metric: str, parameter: str) -> float | None:
    targets = plan.target_mcse
    if isinstance(targets, Mapping):
        return sweep.target_of(targets, metric, parameter) or targets.get(
            sweep.title(f"{metric}_adjusted", parameter)
        )
    return None if metric == "convergence_rate" or (parameter and metric not in MAIN) else targets
