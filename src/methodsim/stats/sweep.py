"""What a sweep says as a whole: which factors matter, how methods differ, how long to run on."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

MAX_COLUMNS = 400  # of the ANOVA's design matrix; past it, interactions are left out


def eta_squared(scores: pd.DataFrame, factors: Sequence[str], metric: str) -> pd.Series:
    """Each term's share of the metric's variance over datasets, from type II sums of squares.

    The model has main effects and two-way interactions. It is fitted to cell means weighted by
    their counts, which gives the sums of squares of the full data. Terms are tested by comparing
    models, which stays right when excluded cells or failures unbalance the design.
    """
    from statsmodels.regression.linear_model import WLS

    scores = scores[np.isfinite(scores[metric])]
    cells = scores.groupby(list(factors), observed=True)[metric].agg(["mean", "count"])
    total = ((scores[metric] - scores[metric].mean()) ** 2).sum()
    levels = cells.index.to_frame(index=False)
    factors = [name for name in factors if levels[name].nunique() > 1]
    dummies = {
        name: np.eye(levels[name].nunique())[pd.factorize(levels[name])[0], 1:] for name in factors
    }
    if not total > 0 or not dummies or sum(d.shape[1] for d in dummies.values()) > MAX_COLUMNS:
        return pd.Series(dtype=float)
    terms: dict[tuple[str, ...], np.ndarray] = {(name,): dummies[name] for name in factors}
    pairs = list(combinations(factors, 2))
    if sum(dummies[a].shape[1] * dummies[b].shape[1] for a, b in pairs) <= MAX_COLUMNS:
        for a, b in pairs:
            terms[a, b] = (dummies[a][:, :, None] * dummies[b][:, None, :]).reshape(len(cells), -1)

    def residual(kept: list[tuple[str, ...]]) -> float:
        X = np.hstack([np.ones((len(cells), 1)), *(terms[term] for term in kept)])
        return WLS(cells["mean"].to_numpy(), X, cells["count"].to_numpy(), hasconst=True).fit().ssr

    full = residual(list(terms))
    shares = {}
    for term in terms:
        others = [other for other in terms if not set(term) <= set(other)]
        with_term = full if len(others) + 1 == len(terms) else residual([*others, term])
        shares[" × ".join(term)] = max(residual(others) - with_term, 0) / total
    between = (cells["count"] * (cells["mean"] - scores[metric].mean()) ** 2).sum()
    shares["other interactions"] = full / total
    shares["replicates within cells"] = 1 - between / total
    return pd.Series(shares).round(12)  # what is left is rounding error


def paired_differences(scores: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Per cell, the mean of method a minus method b over the datasets that both could fit."""
    tables = []
    for metric in metrics:
        wide = scores.pivot(index=["cell", "replicate"], columns="method", values=metric)
        for a, b in combinations(wide.columns, 2):
            groups = (wide[a] - wide[b]).dropna().groupby("cell")
            n = groups.count()
            found = {"n": n, "difference": groups.mean(), "difference_se": groups.std() / n**0.5}
            tables.append(pd.DataFrame({"metric": metric, "a": a, "b": b, **found}).reset_index())
    return pd.concat(tables).sort_values("cell", kind="stable", ignore_index=True)


def replicates_needed(
    perf_agg: pd.DataFrame,
    metrics: Sequence[str],
    replicates: int,
    targets: float | Mapping[str, float] | None,
) -> pd.DataFrame:
    """Per metric and method, the replicates that bring every cell's Monte Carlo SE to a target."""
    rows = []
    for metric in metrics:
        worst = perf_agg.groupby("method", observed=True)[f"{metric}_se"].max()
        worst = worst[np.isfinite(worst) & (worst > 0)]
        target = targets.get(metric) if isinstance(targets, Mapping) else targets
        for method, se in worst.items():
            goal = target or _round_down(worst.max() / 2)
            rows.append((metric, method, se, goal, math.ceil(replicates * (se / goal) ** 2)))
    columns = ["metric", "method", "largest_mcse", "target_mcse", "replicates_needed"]
    return pd.DataFrame(rows, columns=columns)


def _round_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(value))
    return max(step for digit in (1, 2, 5) if (step := float(f"{digit}e{power}")) <= value)
