"""What a study's report says."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from methodsim.core.arguments import check_choice
from methodsim.core.errors import listing
from methodsim.core.seeds import dataset_id
from methodsim.plotting.layout import text
from methodsim.reporting.parts import Note, Part, Plot, Table
from methodsim.stats import sweep

if TYPE_CHECKING:
    from methodsim.engine.results import Results

ESTIMATE_MEASURES = ("bias", "empirical_se", "model_se", "rmse", "coverage", "power")


def study_parts(results: Results) -> list[Part]:
    study, plan = results.study, results.plan
    parts: list[Part] = [Note(study.aim, "Aim")] if study.aim else []
    parts += [*_design(results), *_headline(results)]
    parts.append(Note("", "Figures"))
    parts += [Plot(name, caption) for name, caption in plan.figures.items()]
    parts += study.findings(results) if study.findings else []
    return [*parts, *_estimates(results), *_sweep(results), *_failures(results)]


def resolved_config(results: Results) -> dict[str, Any]:
    """Every setting that the numbers depend on, defaults filled in."""
    plan = results.plan
    levels: dict[str, list[Any]] = {name: [] for name in results.design}
    for cell in plan.cells.values():
        for name, level in cell.items():
            if level not in levels[name]:
                levels[name].append(level)
    return {
        "kind": plan.kind,
        "seed": plan.seed,
        "replicates": plan.replicates,
        "methods": [
            {"method": name, "label": label, "options": fit.options}
            for fit in plan.fits.values()
            for name, label in fit.labels.items()
        ],
        "design": levels,
        "exclude": plan.exclude,
    }


def _design(results: Results) -> Iterator[Part]:
    plan, fields = results.plan, results.study.cell.model_fields
    rows = [
        (
            name,
            listing(map(_bracketed, levels.unique().tolist()), 20),
            fields[name].description or "",
        )
        for name, levels in results.design.items()
    ]
    cells = len(plan.cells)
    size = f"{cells:,} cells × {plan.replicates:,} replicates = {cells * plan.replicates:,}"
    note = f"{size} simulated datasets, from seed {plan.seed}. Every method sees the same ones."
    if plan.exclude:
        note += f" Excluded: {'; '.join(map(_settings, plan.exclude))}."
    yield Table(None, "Design", pd.DataFrame(rows, columns=["factor", "levels", "meaning"]), note)
    methods = [
        (m["label"], m["method"], _settings(m["options"]))
        for m in resolved_config(results)["methods"]
    ]
    yield Table(
        None, "Methods", pd.DataFrame(sorted(methods), columns=["label", "method", "options"])
    )


def _bracketed(level: Any) -> str:
    return f"({level})" if " " in text(level) else text(level)


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items() if value is not None)


def _headline(results: Results) -> Iterator[Part]:
    agg, replicates = results.by_cell.perf_agg, results.plan.replicates
    failed = agg.groupby("method", observed=True)["n_failed"].sum()
    if failed.any():
        total = replicates * len(results.cells)
        counts = listing(f"{method} on {n:,}" for method, n in failed[failed > 0].items())
        yield Note(
            f"Some fits failed ({counts} of {total:,} datasets). Summaries rest on the n that "
            "succeeded, which need not be typical of the rest.",
            warning=True,
        )
    if metrics := _headline_metrics(results):
        table = agg[["cell", "method", "n", *["n_failed"] * int(failed.any())]].copy()
        for name in metrics:
            table[[name, f"{name}_se"]] = agg[[name, f"{name}_se"]]
            if f"{name}_n" in agg:
                table[f"{name}_n"] = agg[f"{name}_n"].where(agg[f"{name}_n"] > 0)
        if (theory := f"{metrics[0]}_theory") in agg:
            table[f"{metrics[0]} {results.study.metric(metrics[0]).theory_label}"] = agg[theory]
        note = "Means over n replicates, with Monte Carlo standard errors. From perf_agg.csv."
        yield Table(None, "Results", results.with_factors(table, True), note, headline=True)


def _headline_metrics(results: Results) -> list[str]:
    return [name for name in results.metrics if results.study.metric(name).headline]


def _estimates(results: Results) -> Iterator[Part]:
    agg = results.by_cell.estimates_agg
    if agg.empty:
        return
    counts = ["n", "n_intervals"] if (agg["n_intervals"] % agg["n"].clip(1)).any() else ["n"]
    measures = [f"{name}{end}" for name in ESTIMATE_MEASURES for end in ("", "_se")]
    table = agg[["cell", "method", "parameter", *counts, "truth", *measures]].dropna(
        axis=1, how="all"
    )
    note = (
        "Over the n finite estimates, with Monte Carlo standard errors. Coverage is that of the "
        "95% interval, and power the share of intervals that exclude 0. From estimates_agg.csv."
    )
    headline = not _headline_metrics(results)
    yield Table(None, "Estimates", results.with_factors(table, True), note, headline)


def _sweep(results: Results) -> Iterator[Part]:
    plan, metrics, scores = (
        results.plan,
        _headline_metrics(results),
        results.by_cell.perf_by_dataset,
    )
    if not metrics:
        return
    if len(plan.swept) > 1:
        levels = results.with_factors(scores, swept_only=True)
        shares = {
            name: sweep.eta_squared(levels, [*plan.swept, "method"], name) for name in metrics
        }
        table = pd.DataFrame(shares).sort_values(metrics[0], ascending=False).rename_axis("term")
        note = (
            "η²: each term's share of a metric's variance over all successful fits, from an ANOVA "
            "with type II sums of squares. In an unbalanced design the shares need not sum to 1."
        )
        yield Table("eta_squared", "Which factors matter", table, note)
    if len(results.methods) > 1:
        table = results.with_factors(sweep.paired_differences(scores, metrics))
        note = (
            "Method a minus method b on the n datasets that both fitted, with its Monte Carlo SE."
        )
        fixed = [name for name in results.design if name not in plan.swept]
        differ = bool(table["difference"].any())
        yield Table(
            "paired_differences", "Paired differences", table, note, shown=differ, hidden=fixed
        )
    for name in plan.target_mcse if isinstance(plan.target_mcse, dict) else ():
        # A user's own study may have metrics that show only once it has run.
        check_choice("metric in target_mcse", name, [*results.study.metrics, *results.metrics])
    table = sweep.replicates_needed(
        results.by_cell.perf_agg, metrics, plan.replicates, plan.target_mcse
    )
    note = "The replicates that would bring every cell to the target. Set it with target_mcse."
    yield Table("replicates_needed", "How many replicates", table, note)


def _failures(results: Results) -> Iterator[Part]:
    index, cells = results.table("pred_index"), list(results.plan.cells)
    noted = index[index["message"] != ""]
    if noted.empty:
        yield Note("No fit failed or warned.", "Failures")
        return
    groups = noted.groupby(["method", "status", "message"], observed=True)
    table = groups.agg(fits=("cell", "size"), cell=("cell", "first"), first=("replicate", "first"))
    table = table.reset_index().sort_values(["status", "fits"], ascending=[True, False])
    table["example"] = [
        dataset_id(cells[cell], first)
        for cell, first in zip(table.pop("cell"), table.pop("first"), strict=True)
    ]
    note = (
        "Failed fits, and warnings from fits that count as ok. No dataset is redrawn. To see one "
        f"again: methodsim replay {results.plan.name} EXAMPLE --method METHOD"
    )
    yield Table(None, "Failures", table.reset_index(drop=True), note)
