"""A few cells' scores as arrays, and the measures that a study takes of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from methodsim.core.errors import StudyError, describe
from methodsim.core.files import digest
from methodsim.core.study import Study
from methodsim.engine.batches.scoring import DEFAULTS, P_VALUE, SHARE
from methodsim.engine.batches.stages import CONTROL, STATUSES
from methodsim.engine.plan import StudyPlan
from methodsim.engine.results import Results
from methodsim.engine.summaries.from_outputs import Summaries
from methodsim.engine.summaries.tables import Contents, Reader
from methodsim.stats import measures
from methodsim.stats.measures import Found, rejection_columns

VALUES_AT_ONCE = 2_000_000
RESAMPLES = 200  # for the SE of a study's own measure
FIELDS = ("truth", "estimate", "se", "lower", "upper")
ABSENT, OK = -1, 0  # a status is its position in STATUSES


@dataclass
class Block:
    """Each array's axes are methods, cells and replicates."""

    plan: StudyPlan
    cells: list[int]
    status: np.ndarray
    seconds: np.ndarray
    metrics: dict[str, np.ndarray]
    estimates: dict[str, dict[str, np.ndarray]]  # by parameter and field
    estimated: dict[str, np.ndarray]  # by parameter: whether a method ever gave it in a cell
    controls: np.ndarray | None  # cells, replicates and controls
    resampled: dict[Any, Any] = field(default_factory=dict)

    def metric(self, name: str, method: int, keep: np.ndarray | None) -> np.ndarray:
        values = self.metrics[name][method]
        return values if keep is None else np.where(keep, values, np.nan)

    def parameter(self, name: str, method: int, keep: np.ndarray | None) -> measures.Estimates:
        found = {key: values[method] for key, values in self.estimates[name].items()}
        if keep is not None:
            found["estimate"] = np.where(keep, found["estimate"], np.nan)
        return found


# Takes a block, a method's position, and the replicates to keep (all, if None).
Compute = Callable[[Block, int, np.ndarray | None], Found]


@dataclass(frozen=True)
class Measure:
    metric: str
    parameter: str  # empty unless it is a measure of estimates
    compute: Compute
    relative: bool = False  # it compares methods already

    def applies(self, block: Block, method: int) -> bool:
        return not self.parameter or bool(block.estimated[self.parameter][method].any())


def in_blocks(plan: StudyPlan, contents: Contents, cells: Sequence[int]) -> Iterator[list[int]]:
    """Positions in `cells`, in runs of equal replicates that fit in memory together."""
    per_replicate = len(plan.labels) * (2 + len(contents.kinds) + 5 * len(contents.parameters))
    for replicates, run in groupby(range(len(cells)), lambda i: plan.cells[cells[i]].replicates):
        found, size = list(run), max(1, VALUES_AT_ONCE // (replicates * per_replicate))
        yield from (found[start : start + size] for start in range(0, len(found), size))


def read_block(results: Results, contents: Contents, cells: list[int], replicates: int) -> Block:
    """The first `replicates` of these cells, each of which may be named only once."""
    plan = results.plan
    shape = (len(plan.labels), len(cells), replicates)
    place = np.zeros(len(plan.cells), int)
    place[cells] = range(len(cells))

    def pieces(table: str, *columns: str) -> Iterator[tuple[pa.RecordBatch, tuple[Any, ...]]]:
        method = [] if table == "manifest" else ["method"]
        for piece in results.pieces(table, cells, ["cell", "replicate", *method, *columns]):
            piece = piece.filter(pc.less_equal(piece["replicate"], replicates))
            at = place[piece["cell"].to_numpy()], piece["replicate"].to_numpy() - 1
            yield piece, (*(_codes(piece[name], plan.labels) for name in method), *at)

    status, seconds = np.full(shape, ABSENT, np.int8), np.full(shape, np.nan, np.float32)
    for piece, at in pieces("pred_index", "status", "seconds"):
        status[at], seconds[at] = _codes(piece["status"], STATUSES), _numbers(piece["seconds"])
    metrics = {name: np.full(shape, np.nan) for name in contents.kinds}
    for piece, at in pieces("perf_by_dataset", *metrics):
        for name in metrics:
            metrics[name][at] = _numbers(piece[name])

    stacked: dict[str, np.ndarray] = {
        name: np.full((len(contents.parameters), *shape), np.nan)
        for name in (*FIELDS, *contents.unusual)
    }
    estimated = np.zeros((len(contents.parameters), *shape[:2]), bool)
    for piece, at in pieces("estimates_by_dataset", "parameter", *stacked):
        at = (_codes(piece["parameter"], contents.parameters), *at)
        estimated[at[:3]] = True
        for name, values in stacked.items():
            values[at] = _numbers(piece[name])
    usual = {name: np.broadcast_to(value, shape) for name, value in DEFAULTS.items()}
    estimates = {
        parameter: usual | {name: values[position] for name, values in stacked.items()}
        for position, parameter in enumerate(contents.parameters)
    }

    names = [name for name in contents.checks if name.startswith(CONTROL)]
    controls = np.full((*shape[1:], len(names)), np.nan)
    for piece, at in pieces("manifest", *names) if names else ():
        controls[at] = np.column_stack([_numbers(piece[name]) for name in names])
    # A control that a cell lacks, or that a run has not reached yet, adjusts nothing there.
    controls = np.where(np.isnan(controls).any(axis=1, keepdims=True), 0, controls)
    by_parameter = dict(zip(contents.parameters, estimated, strict=True))
    return Block(
        plan, cells, status, seconds, metrics, estimates, by_parameter, controls if names else None
    )


def measures_of(plan: StudyPlan, study: Study, contents: Contents, read: Reader) -> list[Measure]:
    """Every measure of a study, in the order of its tables."""
    has_controls = any(name.startswith(CONTROL) for name in contents.checks)
    is_summarised = study.summarise and study.summarise.is_given
    summaries = Summaries(plan, study, read, RESAMPLES) if is_summarised else None
    found = []

    def add(metric: str, parameter: str, compute: Compute, is_mean: bool = True) -> None:
        found.append(Measure(metric, parameter, compute))
        if has_controls and is_mean:
            found.append(Measure(f"{metric}_adjusted", parameter, partial(_adjusted, compute)))

    for name, kind in contents.kinds.items():
        if summaries and (kind != P_VALUE or name in summaries.names):
            continue
        if kind == P_VALUE:
            for metric, alpha in rejection_columns(name, plan.alpha).items():
                add(
                    metric,
                    "",
                    partial(_of_metric, partial(measures.rejection_rate, alpha=alpha), name),
                )
        else:
            add(
                name,
                "",
                partial(_of_metric, measures.share if kind == SHARE else measures.mean, name),
            )
    for name, function in study.measures.items():
        add(name, "", partial(_own, name, function), is_mean=False)
    for name in summaries.names if summaries else ():
        add(name, "", partial(_summarised, summaries, name), is_mean=False)
    reference = plan.labels.index(plan.reference or plan.labels[0])
    for parameter in contents.parameters:
        for name, formula in measures.OF_ESTIMATES.items():
            add(name, parameter, partial(_of_parameter, formula, parameter), is_mean=name == "bias")
        if len(plan.labels) > 1:
            compute = partial(_relative_precision, parameter, reference)
            found.append(Measure("relative_precision", parameter, compute, relative=True))
    found.append(Measure("convergence_rate", "", _convergence_rate))
    return found


def _of_metric(formula: Any, name: str, block: Block, method: int, keep: Any) -> Found:
    return formula(block.metric(name, method, keep))


def _of_parameter(formula: Any, name: str, block: Block, method: int, keep: Any) -> Found:
    return formula(block.parameter(name, method, keep))


def _relative_precision(name: str, reference: int, block: Block, method: int, keep: Any) -> Found:
    both = (block.parameter(name, position, keep) for position in (method, reference))
    return measures.relative_precision(*both)


def _adjusted(plain: Compute, block: Block, method: int, keep: Any) -> Found:
    assert block.controls is not None
    return measures.adjusted(plain(block, method, keep), block.controls)


def _convergence_rate(block: Block, method: int, keep: Any) -> Found:
    status = block.status[method]
    counts = status != ABSENT if keep is None else keep & (status != ABSENT)
    return measures.share(np.where(counts, status == OK, np.nan))


def _succeeded(block: Block, method: int, keep: Any) -> np.ndarray:
    return block.status[method] == OK if keep is None else keep & (block.status[method] == OK)


def _summarised(summaries: Any, name: str, block: Block, method: int, keep: Any) -> Found:
    used, label = _succeeded(block, method, keep), block.plan.labels[method]
    value, deviations = np.full(len(used), np.nan), np.full((len(used), RESAMPLES), np.nan)
    for position in np.flatnonzero(used.any(axis=1)).tolist():
        columns = summaries.of(block.cells[position], label, used[position])
        values = columns.get(summaries.names[name], [np.nan])
        if np.isnan(values[0]):
            used[position] = False
            continue
        value[position] = values[0]
        if used[position].sum() > 1:
            deviations[position] = _deviations(values[1:])
    return measures.from_deviations(value, used, deviations)


def _own(name: str, function: Any, block: Block, method: int, keep: Any) -> Found:
    """With its bootstrap SE. Methods, and cells with common random numbers, share the resamples."""
    used = _succeeded(block, method, keep)
    value, deviations = np.full(len(used), np.nan), np.full((len(used), RESAMPLES), np.nan)
    for position in np.flatnonzero(used.any(axis=1)).tolist():
        key = name, method, position, used[position].tobytes()
        if key not in block.resampled:
            block.resampled[key] = _bootstrap(
                name, function, block, method, position, used[position]
            )
        value[position], deviations[position] = block.resampled[key]
    return measures.from_deviations(value, used, deviations)


def _bootstrap(
    name: str, function: Any, block: Block, method: int, position: int, used: np.ndarray
) -> tuple[float, np.ndarray]:
    plan, cell = block.plan, block.plan.cells[block.cells[position]]
    rows = _rows_of(block, method, position)
    try:
        value = float(function(rows[used].reset_index(drop=True)))
    except Exception as error:
        place = f"`{plan.labels[method]}` in {plan.describe(cell)}"
        raise StudyError(f"the measure {name!r} failed for {place}: {describe(error)}") from error
    rng = np.random.default_rng(int(digest([plan.seed, cell.identity]), 16))
    values = np.full(RESAMPLES, np.nan)
    for number in range(RESAMPLES if np.isfinite(value) and used.sum() > 1 else 0):
        drawn = rng.integers(len(used), size=len(used))
        if len(drawn := drawn[used[drawn]]):
            try:
                values[number] = function(rows.take(drawn).reset_index(drop=True))
            except (ArithmeticError, ValueError, LookupError):  # as on a resample without events
                continue
    return value, _deviations(values)


def _deviations(values: np.ndarray) -> np.ndarray:
    """Of a measure's values on the resamples. Their length is its SE."""
    finite = np.isfinite(values)
    if finite.sum() < RESAMPLES / 2:
        return values * np.nan
    centred = np.where(finite & (np.ptp(values[finite]) > 0), values - values[finite].mean(), 0)
    return centred / np.sqrt(finite.sum() - 1)


def _rows_of(block: Block, method: int, position: int) -> pd.DataFrame:
    """What a study's own measure is given: a row per replicate."""
    columns: dict[str, Any] = {"replicate": np.arange(block.status.shape[2]) + 1}
    for parameter, fields in block.estimates.items():
        found = {name: fields[name][method, position] for name in FIELDS}
        columns |= found if len(block.estimates) == 1 else {}
        columns |= {parameter: found.pop("estimate")} | {
            f"{parameter}_{k}": v for k, v in found.items()
        }
    columns |= {name: values[method, position] for name, values in block.metrics.items()}
    levels = block.plan.cells[block.cells[position]].labels
    return pd.DataFrame({**levels, "method": block.plan.labels[method], **columns})


def _codes(column: pa.Array, names: Sequence[str]) -> np.ndarray:
    return pc.index_in(column, pa.array(names, pa.string())).to_numpy()


def _numbers(column: pa.Array) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)
