"""The tables that a study leads with, and what they rest on. They need none of its code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from methodsim.core.errors import listing
from methodsim.plotting import measures
from methodsim.plotting.measures import ADJUSTED, CONVERGENCE
from methodsim.reporting.parts import Note, Part, Table
from methodsim.stats.measures import bradley_bounds

if TYPE_CHECKING:
    from methodsim.engine.results import Results

FIRST = ("bias", "bias_adjusted", "coverage", "power", "empirical_se", "model_se", "rmse")
ON_ADJUSTED = "An adjusted mean estimates the same as the plain one, with the help of controls."


def caveats(results: Results) -> Iterator[Note]:
    """Warnings of failed fits and missing p-values."""
    agg = results.by_cell.perf_agg
    counts = agg.groupby("method", observed=True)[["n", "n_failed"]].sum()
    if counts["n_failed"].any():
        failed = listing(
            f"{method} on {n_failed:,} of {n + n_failed:,} datasets"
            for method, n, n_failed in counts.itertuples()
            if n_failed
        )
        yield Note(
            f"Some fits failed or did not converge ({failed}). Summaries rest on the n that "
            "succeeded, which need not be typical of the rest.",
            warning=True,
        )
    for name in (name for name, kind in results.kinds.items() if kind == "p"):
        counts = agg.groupby("method", observed=True)[["n", f"{name}_n"]].sum()
        # A method that never gives this test does not lack it.
        missing = [
            f"{m} in {n - p:,} of {n:,} fits" for m, n, p in counts.itertuples() if 0 < p < n
        ]
        if missing:
            yield Note(
                f"Some p-values of {name} are missing ({listing(missing)}). Rejection rates are "
                f"shares of the {name}_n that are there.",
                warning=True,
            )


def convergence(results: Results) -> Iterator[Part]:
    agg = results.by_cell.perf_agg
    if agg["n_failed"].any():
        table = agg[["cell", "method", "n", "n_failed", CONVERGENCE, f"{CONVERGENCE}_se"]]
        table = table[table["n_failed"] > 0].sort_values(CONVERGENCE, kind="stable")
        note = (
            "The share of fits that converged without an error, with its Monte Carlo SE, from the "
            "lowest up. Where it is 1, no row is shown. From perf_agg.csv."
        )
        yield Table(None, "Convergence", results.with_factors(table, True), note)


def metrics(results: Results, theory_label: str = "theory") -> Iterator[Part]:
    agg, tests = results.by_cell.perf_agg, measures.tests_of(results)
    names = [x for x in measures.metric_names(results) if not measures.is_minor(results, x)]
    if not names:
        return
    columns = ["cell", "method", "n", *_converged(agg)]
    for name in names:
        columns += [name, f"{name}_se"]
        if f"{name}_bradley" in agg and agg[f"{name}_bradley"].notna().any():
            columns.append(f"{name}_bradley")
        is_further = name in tests and name not in results.kinds  # it has the first alpha's count
        if f"{name}_n" in agg and not is_further and (agg[f"{name}_n"] != agg["n"]).any():
            columns.append(f"{name}_n")
    table = agg[columns].copy()
    if (column := f"{names[0]}_theory") in agg:
        table[f"{names[0]} {theory_label}"] = agg[column]
    key = [*_on_tests(results, names, table.columns)]
    note = ["Over the n fits that succeeded, with Monte Carlo standard errors."]
    if any(column.endswith("_n") for column in columns):
        note.append("A column that ends in _n counts those that gave the measure before it.")
    if any(name.endswith(ADJUSTED) for name in names):
        note.append(ON_ADJUSTED)
    if own := [x for x in names if x.removesuffix(ADJUSTED) not in {*results.kinds, *tests}]:
        note.append(f"The study's own measures ({listing(own)}) have bootstrap SEs.")
    if tests.keys() & names and not any(column.endswith("_bradley") for column in agg):
        note.append("To have type I errors judged, give the PValue a Metric with null_is_true.")
    note.append("From perf_agg.csv.")
    table = results.with_factors(table, True)
    yield Table(None, "Results", table, " ".join(note), headline=True, key=" ".join(key))


def _converged(agg: pd.DataFrame) -> list[str]:
    """The column that comes before any measure, if some fit failed."""
    if not agg["n_failed"].any():
        return []
    return [CONVERGENCE] if CONVERGENCE in agg else ["n_failed"]


def _on_tests(results: Results, names: Sequence[str], columns: pd.Index) -> Iterator[str]:
    tests = {name: test for name, test in measures.tests_of(results).items() if name in names}
    if first := [name for name in tests if name in results.kinds]:
        further = "; _at_ names another α" if len(tests) > len(first) else ""
        yield f"{listing(first)}: the share of p ≤ α = {results.plan.alpha[0]:g}{further}."
    if any(f"{name}_bradley" in columns for name in tests):
        low, high = bradley_bounds(results.plan.alpha[0])
        yield f"Bradley's bounds for a true null are α/2 and 3α/2 ({low:g} and {high:g})."
    for name in (name for name in first if f"{name}_bradley" in columns):
        table = measures.named(results, name).table.dropna(subset=["low", "value"])
        outside = measures.out_of_bounds(table).groupby(table["method"], observed=True)
        counts = (f"{method} in {rows.sum()} of {len(rows)}" for method, rows in outside)
        yield f"Null cells with {name} outside them: {listing(counts)}."


def estimates(results: Results, leads: bool) -> Iterator[Part]:
    if (agg := results.by_cell.estimates_agg).empty:
        return
    agg = measures.with_defaults(agg)
    has_intervals, counts = agg["n_intervals"].any(), ["n", *_counts(agg, "n_intervals")]
    counts += [x for x in _counts(agg, "n_standard_errors") if (agg[x] != agg[counts[-1]]).any()]
    perf = results.by_cell.perf_agg
    if converged := _converged(perf):
        agg = agg.merge(perf[["cell", "method", *converged]], how="left")
    varying = [x for x in ("level", "null") if has_intervals and agg[x].dropna().nunique() > 1]
    table = _of_estimates(results, agg, [*counts, *converged, "truth", *varying], FIRST)
    key = ""
    if has_intervals:
        key = (
            f"Coverage is that of {measures.intervals(agg)}, and power the share that exclude "
            f"{measures.nulls(agg)}."
        )
        if (agg["truth"] == agg["null"]).any():
            key += " Where that is the truth, power is a type I error."
    note = f"Over the n finite estimates, with Monte Carlo standard errors.{_on_counts(counts)}"
    if "bias_adjusted" in agg:
        note += f" {ON_ADJUSTED}"
    yield Table(None, "Estimates", table, f"{note} From estimates_agg.csv.", leads, key=key)


def further_estimates(results: Results) -> Iterator[Part]:
    if (agg := results.by_cell.estimates_agg).empty:
        return
    counts = ["n", *_counts(agg, "n_intervals"), *_counts(agg, "n_standard_errors")]
    names = [name for name in measures.OF_ESTIMATES if name not in FIRST]
    note = f"Relative measures are fractions.{_on_counts(counts)}"
    if "relative_precision" in agg:
        reference = results.plan.reference or results.plan.labels[0]
        note += (
            f" Relative precision is the gain over {reference}, on the datasets that both fitted."
        )
    table = _of_estimates(results, agg, counts, names)
    yield Table(None, "More on the estimates", table, f"{note} From estimates_agg.csv.")


def _counts(agg: pd.DataFrame, column: str) -> list[str]:
    """This count's column, if somewhere it is neither n nor 0."""
    return [column] if column in agg and (agg[column] % agg["n"].clip(1)).any() else []


def _on_counts(counts: list[str]) -> str:
    text = " Measures of intervals rest on n_intervals." if "n_intervals" in counts else ""
    if "n_standard_errors" in counts:
        text += " Those of the model's SE rest on n_standard_errors."
    return text


def _of_estimates(
    results: Results, agg: pd.DataFrame, before: list[str], names: Sequence[str]
) -> pd.DataFrame:
    known = [name for name in names if name in agg and agg[name].notna().any()]
    columns = [f"{name}{end}" for name in known for end in ("", "_se")]
    table = agg[["cell", "method", "parameter", *before, *columns]].dropna(axis=1, how="all")
    return results.with_factors(table, True)
