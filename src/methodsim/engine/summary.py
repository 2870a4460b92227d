"""Gather a study's batches into its tables, in an order that batching cannot change."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from methodsim.core.errors import FitError, InputError, listing
from methodsim.core.seeds import dataset_id
from methodsim.engine.plan import DATASETS, MANIFEST, PREDICTIONS, SCORES, StudyPlan
from methodsim.engine.results import Results
from methodsim.reporting.csv import spreadsheet_safe
from methodsim.stats import measures

KEYS = ["cell", "replicate", "method"]
ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Summary:
    tables: dict[str, pd.DataFrame]
    seconds: dict[str, float]  # spent in each stage's jobs


def summarize(results: Results) -> Summary:
    seconds = dict.fromkeys(("simulate", "train", "validate"), 0.0)
    manifest = _manifest(results.plan, seconds)
    scores, estimates = _scores(results, seconds)
    _refuse_total_failure(results, scores)

    # Declared metrics first, then the rest by name: the first to appear may depend on a failure.
    stored = [name for name in scores if name.startswith(("metric.", "share."))]
    found = {name.partition(".")[2] for name in stored}
    metrics = [name for name in results.study.metrics if name in found]
    metrics += sorted(found - set(metrics))
    if taken := found & {*results.design, *KEYS, "status", "n", "n_failed", "dataset_id"}:
        raise InputError(f"the score {listing(taken)} has the name of another column; rename it")
    perf = scores[[*KEYS, "status"]].copy()
    for name in metrics:
        perf[name] = scores[[c for c in stored if c.partition(".")[2] == name]].max(axis=1)
    shares = [name for name in metrics if f"metric.{name}" not in stored]
    perf_agg = measures.summarize_metrics(perf, ["cell", "method"], metrics, shares)
    for name in metrics:
        if theory := results.study.metric(name).theory:
            values = np.array([theory(cell) for cell in results.cells], dtype=float)
            perf_agg[f"{name}_theory"] = values[perf_agg["cell"]]

    estimates_agg = measures.summarize_estimates(estimates, ["cell", "method", "parameter"])
    estimates_agg.insert(4, "n_left_out", results.plan.replicates - estimates_agg["n"])
    tables = {
        "manifest": manifest,
        "pred_index": scores[[*KEYS, "file", "status", "message"]],
        "perf_by_dataset": perf,
        "perf_agg": perf_agg,
        "estimates_by_dataset": estimates,
        "estimates_agg": estimates_agg,
    }
    return Summary(tables, seconds)


def published(results: Results, table: pd.DataFrame) -> Iterator[pa.Table]:
    """`table` as users get it, with factors and dataset ids in place of `cell`, piece by piece."""
    design = spreadsheet_safe(results.design)
    stems = pa.array([dataset_id(key, 0).removesuffix("0") for key in results.plan.cells])
    rows = spreadsheet_safe(table)
    for start in range(0, max(len(rows), 1), ROWS_AT_ONCE):
        piece = rows.slice(start, ROWS_AT_ONCE)
        cell = piece["cell"]
        columns = {}
        if "replicate" in table:
            number = piece["replicate"].cast(pa.string())
            columns["dataset_id"] = pc.binary_join_element_wise(stems.take(cell), number, "")
        columns |= {name: design[name].take(cell) for name in design.schema.names}
        yield pa.table(columns | {name: piece[name] for name in table.columns.drop("cell")})


def _read(path: str, seconds: dict[str, float], **labels: int) -> pa.Table:
    table = pq.ParquetFile(path).read(use_threads=False)
    for stage in seconds:
        seconds[stage] += float(table.schema.metadata.get(stage.encode(), 0))
    for name, value in labels.items():
        table = table.append_column(name, pa.array(np.full(len(table), value, dtype=np.int32)))
    return table.replace_schema_metadata()


def _manifest(plan: StudyPlan, seconds: dict[str, float]) -> pd.DataFrame:
    pieces: list[pa.Table] = []
    files: list[str] = []
    for position, cell in enumerate(plan.cells):
        for batch in plan.batches:
            path = plan.path(MANIFEST, cell=cell, batch=batch)
            pieces.append(_read(path, seconds, cell=position, file=len(files)))
            files.append(plan.path(DATASETS, cell=cell, batch=batch))
    manifest = pa.concat_tables(pieces, promote_options="default").to_pandas()
    manifest["file"] = pd.Categorical.from_codes(manifest["file"], files)
    first = ["cell", "replicate", "seed", "file", "checksum"]
    return manifest[first + sorted(manifest.columns.drop(first))]


def _scores(results: Results, seconds: dict[str, float]) -> tuple[pd.DataFrame, pd.DataFrame]:
    plan, labels = results.plan, list(results.methods)
    pieces: list[pa.Table] = []
    files: list[str] = []
    for position, cell in enumerate(plan.cells):
        for key, fit in plan.fits.items():
            # A shared fit has scored all its methods, also those that the config does not ask for.
            names = pa.array(fit.labels)
            codes = pa.array([labels.index(label) for label in fit.labels.values()])
            for batch in plan.batches:
                path = plan.path(SCORES, cell=cell, fit=key, batch=batch)
                piece = _read(path, seconds, cell=position, file=len(files))
                code = codes.take(pc.index_in(piece["method"], names))
                piece = piece.drop_columns("method").append_column("method", code)
                pieces.append(piece.filter(code.is_valid()) if code.null_count else piece)
                files.append(plan.path(PREDICTIONS, cell=cell, fit=key, batch=batch))
    table = pa.concat_tables(pieces, promote_options="default").combine_chunks()
    del pieces
    table = table.sort_by([(key, "ascending") for key in KEYS])

    scores = table.drop_columns("estimates").to_pandas()
    scores["method"] = pd.Categorical.from_codes(scores["method"], labels)
    scores["file"] = pd.Categorical.from_codes(scores["file"], files)
    # A column that only the unwanted methods of a shared fit fill is no metric of this run.
    scores = scores.dropna(axis=1, how="all")
    lists = table["estimates"].combine_chunks()
    values = pa.Table.from_struct_array(lists.flatten()).to_pandas()
    values["parameter"] = pd.Categorical(values["parameter"], values["parameter"].unique())
    owners = scores[KEYS].iloc[lists.value_parent_indices().to_numpy()].reset_index(drop=True)
    return scores, pd.concat([owners, values], axis=1)


def _refuse_total_failure(results: Results, scores: pd.DataFrame) -> None:
    succeeded = set(scores.loc[scores["status"] == "ok", "method"].unique())
    for method in results.methods:
        if method not in succeeded:
            first = scores[scores["method"] == method].iloc[0]
            example = dataset_id(list(results.plan.cells)[first["cell"]], first["replicate"])
            raise FitError(
                f"the method {method!r} failed on every dataset, first with: {first['message']} "
                f"(`methodsim replay {results.plan.name} {example} --method '{method}'` "
                "shows the traceback)"
            )
