"""The long tables of a report. Their files hold every measure, and the page the leading ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from methodsim.plotting import measures
from methodsim.reporting.parts import Part, Table
from methodsim.stats import sweep

if TYPE_CHECKING:
    from methodsim.engine.results import Results

KEYS = ["cell", "method", "metric", "parameter"]
MORE = " The file has every measure."


def common_datasets(results: Results) -> Iterator[Part]:
    if (common := results.by_cell.common_datasets).empty:
        return
    own = results.by_cell.measures.astype({"method": str})[[*KEYS, "n", "value", "se"]]
    both = _leading(results, common).astype({"method": str}).merge(own, on=KEYS, suffixes=("", "*"))
    lost = both["n"] < both["n*"]
    both = both[lost.groupby([both[key] for key in KEYS if key != "method"]).transform("any")]
    names = {"value": "common", "se": "common_se", "n*": "n_own", "value*": "own", "se*": "own_se"}
    note = (
        "Each measure on the n datasets for which every method gave it (common), beside that on "
        "all of a method's own. Neither is free of selection: the datasets on which some method "
        f"fails need not be typical. Cells that lose no dataset are left out here.{MORE}"
    )
    yield Table(
        "common_datasets",
        "Where all methods succeeded",
        results.common_datasets,
        note,
        shown=bool(len(both)),
        excerpt=_page(results, both.rename(columns=names)),
    )


def parts(results: Results) -> Iterator[Part]:
    tables = results.by_cell
    if len(table := tables.eta_squared):
        note = (
            "η²: each term's share of a measure's variance over all successful fits, from an ANOVA "
            "with type II sums of squares. In an unbalanced design the shares need not sum to 1."
        )
        shown = table[["term", *(name for name in _wanted(results) if name in table)]]
        yield Table("eta_squared", "Which factors matter", table, note + MORE, excerpt=shown)
    if len(table := tables.paired_differences):
        note = (
            "Method a minus method b on the n datasets that both fitted, with its Monte Carlo SE."
        )
        shown = _leading(results, table)
        yield Table(
            "paired_differences",
            "Paired differences",
            results.paired_differences,
            note + MORE,
            shown=bool(shown["difference"].any()),
            excerpt=_page(results, shown),
        )
    if len(table := tables.paired_cells):
        note = (
            "Each cell minus the one at the level b of that factor, which shares its seeds, on the "
            f"n replicates that both have.{MORE}"
        )
        shown = _page(results, _leading(results, table))
        title = "Differences between cells"
        yield Table("paired_cells", title, results.paired_cells, note, excerpt=shown)
    if len(table := tables.replicates_needed):
        note = "The replicates that would bring every cell to the target. Set it with target_mcse."
        shown = _page(results, _leading(results, table))
        yield Table("replicates_needed", "How many replicates", table, note + MORE, excerpt=shown)


def timings(results: Results) -> Iterator[Part]:
    by_method = results.by_cell.timings.groupby("method", observed=True)
    table = by_method.agg(
        fastest_cell=("median_seconds", "min"),
        slowest_cell=("median_seconds", "max"),
        total=("total_seconds", "sum"),
    )
    table[["fastest_cell", "slowest_cell"]] *= 1000
    table.columns = ["fastest cell (ms a fit)", "slowest cell (ms a fit)", "all fits (s)"]
    note = "A cell's time is the median of its fits. From timings.csv."
    if any(len(fit.members) > 1 for fit in results.plan.fits.values()):
        note = f"Methods that are computed together each show the time of the whole. {note}"
    yield Table(None, "Time", table.reset_index(), note)


def _wanted(results: Results) -> list[str]:
    """The leading measures, and any that the config sets a target for."""
    names = measures.leading(results, ["bias", "rmse", "coverage"])
    targets = results.plan.target_mcse
    if isinstance(targets, dict):
        known = measures.all_names(results)
        names += [name for name in known if {name, name.rpartition(".")[2]} & targets.keys()]
    adjusted = [name + measures.ADJUSTED for name in names]
    return list(dict.fromkeys([measures.CONVERGENCE, *names, *adjusted]))


def _leading(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    wanted = set(_wanted(results))
    pairs = table[["metric", "parameter"]].drop_duplicates()
    return table.merge(pairs[[sweep.title(*pair) in wanted for pair in pairs.to_numpy()]])


def _page(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """With the swept factors, and any parameter before its measure."""
    table = results.with_factors(table, swept_only=True).copy()
    if (parameter := table.pop("parameter")).any():
        table.insert(table.columns.get_loc("metric"), "parameter", parameter)
    return table
