"""Performance measures and their Monte Carlo SEs (Morris, White and Crowther 2019)."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd


def summarize_metrics(
    scores: pd.DataFrame, keys: list[str], metrics: Sequence[str], shares: Collection[str]
) -> pd.DataFrame:
    """Per group: `n`, `n_failed`, and each metric's mean with its SE.

    A metric that some successful fits lack gets its own count, `METRIC_n`.
    """
    groups = scores.assign(n=scores["status"] == "ok").groupby(keys, observed=True)
    table = groups["n"].sum().to_frame()
    table["n_failed"] = groups.size() - table["n"]
    for name in metrics:
        mean, count = groups[name].mean(skipna=True), groups[name].count()
        table[name] = mean
        table[f"{name}_se"] = (
            share_se(mean, count) if name in shares else groups[name].std() / np.sqrt(count)
        )
        if ((count > 0) & (count < table["n"])).any():
            table[f"{name}_n"] = count
    return table.reset_index()


def summarize_estimates(estimates: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Per group, over its finite estimates. Errors are used throughout: a truth may vary."""
    error = estimates["estimate"] - estimates["truth"]
    usable = np.isfinite(error)
    lower, upper, truth = estimates["lower"], estimates["upper"], estimates["truth"]
    has_interval = usable & lower.notna() & upper.notna()
    values = estimates[keys].assign(
        truth=truth,
        error=error.where(usable),
        squared=error.where(usable) ** 2,
        variance=estimates["se"].where(usable) ** 2,
        coverage=((lower <= truth) & (truth <= upper)).astype(float).where(has_interval),
        power=((lower > 0) | (upper < 0)).astype(float).where(has_interval),
    )
    groups = values.groupby(keys, observed=True)
    values["centred"] = (values["error"] - groups["error"].transform("mean")) ** 2
    mean, sd, count = groups.mean(), groups.std(), groups.count()
    se = sd / np.sqrt(count)

    # The SEs of the three roots follow by the delta method.
    table = pd.DataFrame({"n": count["error"], "bias": mean["error"], "bias_se": se["error"]})
    for name, root, square in (
        ("empirical_se", sd["error"], "centred"),
        ("model_se", np.sqrt(mean["variance"]), "variance"),
        ("rmse", np.sqrt(mean["squared"]), "squared"),
    ):
        table[name] = root
        table[f"{name}_se"] = (se[square] / (2 * root)).mask(root == 0, 0.0)
    for name in ("coverage", "power"):
        table[name] = mean[name]
        table[f"{name}_se"] = share_se(mean[name], count[name])
    table["median_bias"] = groups["error"].median()
    table["median_bias_se"] = _median_se(values["error"], groups.ngroup(), count["error"])
    table["n_intervals"] = count["coverage"]
    table["truth"] = groups["truth"].min().where(groups["truth"].min() == groups["truth"].max())
    return table.reset_index()


def share_se(share: pd.Series, n: pd.Series) -> pd.Series:
    return np.sqrt(share * (1 - share)) / np.sqrt(n)


def _median_se(values: pd.Series, group: pd.Series, count: pd.Series) -> np.ndarray:
    """From the order statistics that bound the median's 95% interval (McKean and Schrader 1984)."""
    present = values.notna().to_numpy()
    x, code, n = values.to_numpy()[present], group.to_numpy()[present], count.to_numpy()
    ordered = np.append(x[np.lexsort((x, code))], np.nan)
    start = np.cumsum(n) - n
    step = np.maximum(np.round((n + 1) / 2 - 1.96 * np.sqrt(n / 4)), 1).astype(int)
    width = ordered[np.maximum(start + n - step, 0)] - ordered[start + step - 1]
    return np.where(n > 1, width / (2 * 1.96), np.nan)
