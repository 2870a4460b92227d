"""What the ERGM study's report adds: what was left out, bias, and power by size of effect."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from methodsim.reporting.parts import Note, Table
from methodsim.stats.measures import share_se

if TYPE_CHECKING:
    from methodsim.engine.results import Results

EFFECTS = ["0", "[0, 0.5)", "[0.5, 1)", "[1, 2)", "[2, 3]", "over 3"]


def findings(results: Results) -> list[Table | Note]:
    agg = results.by_cell.estimates_agg
    measures = [x + end for x in ("bias", "median_bias", "coverage") for end in ("", "_se")]
    bias = agg[["cell", "method", "parameter", "n", "n_intervals", *measures]]
    return [
        Note(_left_out(results), "What was left out"),
        Table(
            None,
            "Bias and coverage",
            results.with_factors(bias),
            "Mean and median of estimate − truth over the n replicates whose MLE exists, and the "
            "coverage of their n_intervals 95% intervals. From estimates_agg.csv.",
            headline=True,
        ),
        Table(
            "power_by_effect",
            "Power by size of effect",
            results.with_factors(power_by_effect(results)),
            "The share of n 95% intervals that exclude 0, on either side, by the absolute value of "
            "that term's true parameter. Where it is exactly 0, this is the type I error rate.",
        ),
    ]


def power_by_effect(results: Results) -> pd.DataFrame:
    rows = results.by_cell.estimates_by_dataset.dropna(subset=["lower", "upper"])
    size = rows["truth"].abs().to_numpy()
    codes = np.sum([size > 0, size >= 0.5, size >= 1, size >= 2, size > 3], axis=0)
    rows = rows.assign(
        effect=pd.Categorical.from_codes(codes, EFFECTS),
        found=(rows["lower"] > 0) | (rows["upper"] < 0),
    )
    groups = rows.groupby(["cell", "method", "parameter", "effect"], observed=True)["found"]
    table = groups.agg(n="size", power="mean").reset_index()
    return table.assign(power_se=share_se(table["power"], table["n"]))


def _left_out(results: Results) -> str:
    scores, total, sentences = results.by_cell.perf_by_dataset, results.plan.replicates, []
    for cell, rows in scores.groupby("cell"):
        # Every method finds the same MLE, so a replicate counts once.
        absent = rows.loc[rows["mle_exists"] == 0, "replicate"].nunique()
        text = (
            f"In scenario {results.design.at[cell, 'scenario']}, {absent:,} of {total:,} "
            f"replicates ({absent / total:.1%}) have no finite MLE"
        )
        if "intervals_withheld" in rows:
            withheld = rows.groupby("method", observed=True)["intervals_withheld"].sum(min_count=1)
            for method, count in withheld.dropna().items():
                text += f"; in {count:,.0f} more, {method} withheld its intervals"
        sentences.append(text + ".")
    sentences.append(
        "Replicates without a finite MLE are left out of bias, coverage and power, and are not "
        "redrawn. They are the most extreme samples, so these measures describe the estimator "
        "given that it exists, and are too kind to it where that is rare."
    )
    if "intervals_withheld" in scores:
        sentences.append(
            "The bootstrap withholds its intervals when too many resamples have no finite MLE. Its "
            "coverage and power leave those replicates out as well, so they rest on easier samples "
            "than those of the Wald intervals."
        )
    return " ".join(sentences)
