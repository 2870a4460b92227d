"""What a study's report says."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from methodsim.core.errors import counted, listing
from methodsim.plotting.layout import text
from methodsim.reporting import planning
from methodsim.reporting.parts import Note, Part, Plot, Table
from methodsim.stats import sweep

if TYPE_CHECKING:
    from methodsim.engine.plan import StudyPlan
    from methodsim.engine.results import Results

ESTIMATE_MEASURES = ("bias", "empirical_se", "model_se", "rmse", "coverage", "power")


def study_parts(results: Results) -> list[Part]:
    study, plan = results.study, results.plan
    sweep.check_targets(plan.target_mcse, results.by_cell.measures)
    metrics = [name for name in results.metrics if study.metric(name).headline]
    parts: list[Part] = [Note(study.aim, "Aim")] if study.aim else []
    parts += [*_design(results), *_accepted(plan), *_failed(results)]
    if plan.solve:
        parts += [*planning.headline(results), *planning.details(results)]
        return [*parts, *planning.in_words(results), *_failures(results)]
    parts += [*planning.headline(results), *_metrics(results, metrics)]
    parts.append(Note("", "Figures"))
    parts += [Plot(name, caption) for name, caption in plan.figures.items()]
    parts += study.findings(results) if study.findings else []
    return [*parts, *_estimates(results, not metrics), *_sweep(results), *_failures(results)]


def headline(results: Results) -> list[Part]:
    """The tables that a study leads with. They need none of its code."""
    if results.plan.solve:
        return [*_failed(results), *planning.headline(results)]
    return [
        *planning.headline(results),
        *_failed(results),
        *_metrics(results, results.metrics, False),
        *_estimates(results, True),
    ]


def size(plan: StudyPlan) -> str:
    datasets = sum(cell.replicates for cell in plan.cells)
    cells, replicates = counted(len(plan.cells), "cell"), counted(plan.replicates, "replicate")
    if not all(cell.replicates == plan.replicates for cell in plan.cells):
        replicates = f"{min(cell.replicates for cell in plan.cells):,} to {replicates}"
    return f"{cells} × {replicates} = {datasets:,} simulated datasets, from seed {plan.seed}"


def resolved_config(results: Results) -> dict[str, Any]:
    """Every setting that the numbers depend on, defaults filled in."""
    plan = results.plan
    levels: dict[str, list[Any]] = {name: [] for name in results.design}
    for cell in plan.cells:
        for name, level in cell.levels.items():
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
        "common_random_numbers": plan.common_random_numbers,
        "alpha": plan.alpha,
        "timeout": plan.timeout,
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
    note = f"{size(plan)}. Every method sees the same ones."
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


def _accepted(plan: StudyPlan) -> Iterator[Part]:
    for record in plan.provenance.get("accepted", ()):
        yield Note(
            f"{counted(record['fits'], 'fit')} of {record['method']} were kept by "
            f"`methodsim accept` on {record['when'][:10]}, although {listing(record['despite'])}.",
            warning=True,
        )


def _failed(results: Results) -> Iterator[Part]:
    counts = results.by_cell.perf_agg.groupby("method", observed=True)[["n", "n_failed"]].sum()
    if counts["n_failed"].any():
        failed = listing(
            f"{method} on {n_failed:,} of {n + n_failed:,} datasets"
            for method, n, n_failed in counts.itertuples()
            if n_failed
        )
        yield Note(
            f"Some fits failed ({failed}). Summaries rest on the n that succeeded, which need not "
            "be typical of the rest.",
            warning=True,
        )


def _metrics(results: Results, metrics: Collection[str], theory: bool = True) -> Iterator[Part]:
    agg = results.by_cell.perf_agg
    if not metrics:
        return
    counts = ["n", "n_failed"] if agg["n_failed"].any() else ["n"]
    table = agg[["cell", "method", *counts]].copy()
    for name in metrics:
        table[[name, f"{name}_se"]] = agg[[name, f"{name}_se"]]
        if f"{name}_n" in agg:
            table[f"{name}_n"] = agg[f"{name}_n"].where(agg[f"{name}_n"] > 0)
    first = next(iter(metrics))
    if (column := f"{first}_theory") in agg:
        label = results.study.metric(first).theory_label if theory else "theory"
        table[f"{first} {label}"] = agg[column]
    note = "Means over n replicates, with Monte Carlo standard errors. From perf_agg.csv."
    yield Table(None, "Results", results.with_factors(table, True), note, headline=True)


def _estimates(results: Results, leads: bool) -> Iterator[Part]:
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
    yield Table(None, "Estimates", results.with_factors(table, True), note, leads)


def _sweep(results: Results) -> Iterator[Part]:
    plan, tables = results.plan, results.by_cell
    fixed = [name for name in results.design if name not in plan.swept]
    if len(tables.eta_squared):
        note = (
            "η²: each term's share of a measure's variance over all successful fits, from an ANOVA "
            "with type II sums of squares. In an unbalanced design the shares need not sum to 1."
        )
        yield Table("eta_squared", "Which factors matter", tables.eta_squared, note)
    if len(table := results.paired_differences):
        note = (
            "Method a minus method b on the n datasets that both fitted, with its Monte Carlo SE."
        )
        differ = bool(table["difference"].any())
        yield Table(
            "paired_differences", "Paired differences", table, note, shown=differ, hidden=fixed
        )
    if len(table := results.paired_cells):
        note = "Each cell minus the one at the level b of that factor, which shares its seeds."
        yield Table("paired_cells", "Differences between cells", table, note, hidden=fixed)
    if len(table := results.common_datasets):
        note = "Each measure on only the n datasets for which every method gave it."
        yield Table("common_datasets", "Where all methods succeeded", table, note, hidden=fixed)
    if len(tables.replicates_needed):
        note = "The replicates that would bring every cell to the target. Set it with target_mcse."
        yield Table("replicates_needed", "How many replicates", tables.replicates_needed, note)


def _failures(results: Results) -> Iterator[Part]:
    if results.failures.empty:
        yield Note("No fit failed or warned.", "Failures")
        return
    note = (
        "Failed fits, and warnings from fits that count as ok. No dataset is redrawn. To see one "
        f"again: methodsim replay {results.plan.name} EXAMPLE --method METHOD"
    )
    yield Table("failures", "Failures", results.failures, note)
