"""The rows of L for marginal means or slopes, at chosen levels and values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.mixed.estimation.design import Design
from methodsim.mixed.formula.columns import label
from methodsim.mixed.formula.fixed import MAX_VALUES, Fixed
from methodsim.mixed.formula.parsing import split
from methodsim.mixed.formula.variables import Factor
from methodsim.mixed.inference import hierarchy, hypotheses

MAX_SETTINGS = 1000  # combinations of the covariates' values
STEP = 1e-5  # of the difference that gives a slope, in the covariate's standard deviations
Which = str | Sequence[str]
At = Mapping[str, Any]


@dataclass(frozen=True)
class Grid:
    """The means of `factors`, in one family for each combination of the levels of `by`."""

    fixed: Fixed
    factors: list[str]
    by: list[str]
    levels: pd.DataFrame  # a row per mean, family by family
    L: np.ndarray
    shift: np.ndarray  # the offset's part of each
    families: list[np.ndarray]  # the rows of each
    held: dict[str, Any]  # what `at` sets to one value


def grid_of(
    design: Design, factor: Which, by: Which | None, at: At | None = None, slope: str | None = None
) -> Grid:
    """With `slope`, the rows are the means' derivatives in that covariate.

    Whatever has several values in `at` and is not named makes further families.
    """
    fixed, title = design.fixed, titles(design.fixed)
    chosen, values = _settings(design, at)
    factors, within = _named(fixed, factor, values), _named(fixed, by or [], values)
    if len({*within, *factors}) < len(within + factors):
        raise InputError("name each factor only once.")
    further = {
        name: found for name, found in (values | chosen).items() if name not in within + factors
    }
    within = [*further, *within]
    if parents := hierarchy.parents_of(fixed):
        needed = hierarchy.needed_with(fixed, parents, within + factors)
        above = hierarchy.needed_with(fixed, parents, within)
        within = [name for name in needed if name in above] + within
        factors = [name for name in needed if name not in above] + factors
    levels = {
        name: values.get(name) or fixed.factors[name].levels or [] for name in within + factors
    }
    names = [name for name in levels if name not in values]
    # In C(time) + arm:time, the covariate follows the factor.
    tied = {name: column for name in names if (column := _also_covariate(design, name))}
    varied = {name: found for name, found in levels.items() if name in values or name in tied}
    codes, L, shift = _rows(design, parents, names, varied, tied, slope)
    for name, wanted in chosen.items():
        codes = codes[codes[name].isin(wanted)]
    if not len(codes):
        raise InputError(f"no cell of the design has the levels in `at`: {listing(at or {})}.")
    codes = codes.sort_values(within + factors, kind="stable")
    starts = np.flatnonzero(np.diff(codes[within].to_numpy(), axis=0).any(axis=1)) + 1
    table = {title.get(name, name): [levels[name][i] for i in codes[name]] for name in levels}
    single = [title.get(name, name) for name, found in further.items() if len(found) == 1]
    held = {name: table.pop(name)[0] for name in single}
    heads, rows = list(table), codes.index.to_numpy()
    return Grid(
        fixed,
        heads[len(heads) - len(factors) :],
        heads[: len(heads) - len(factors)],
        pd.DataFrame(table, range(len(rows))),
        L[rows],
        shift[rows],
        np.split(np.arange(len(rows)), starts),
        held,
    )


def titles(fixed: Fixed) -> dict[str, str]:
    """Each factor's name in tables: `week` for C(week), unless another is made of `week` too."""
    sources = {
        name: [] if factor.typical.size else factor.columns  # x > 0 is not x
        for name, factor in fixed.factors.items()
        if factor.levels
    }
    return {
        name: columns[0] if len(columns) == list(sources.values()).count(columns) == 1 else name
        for name, columns in sources.items()
    }


def position_of(level: Any, levels: Sequence[Any], name: str) -> int:
    """Levels are matched as they are written, so 4, 4.0 and "4" are one."""
    labels = [label(known) for known in levels]
    text = ":".join(map(label, level)) if isinstance(level, tuple | list) else label(level)
    if text not in labels:
        raise InputError(f"{name} has no level {text!r}. Its levels are {listing(labels, 12)}.")
    return labels.index(text)


def _settings(design: Design, at: At | None) -> tuple[dict[str, list[int]], dict[str, list[Any]]]:
    """`at`, as the positions of factors' levels and as the values of covariates' columns."""
    if not isinstance(at, Mapping | None):
        raise InputError("`at` should be like {'time': 4} or {'time': [0, 4]}.")
    fixed = design.fixed
    known = {name: name for name in titles(fixed)} | {v: k for k, v in titles(fixed).items()}
    columns = [name for covariate in _covariates(fixed) for name in covariate.columns]
    chosen, values = {}, {}
    for key, given in (at or {}).items():
        wanted = list(dict.fromkeys(given)) if pd.api.types.is_list_like(given) else [given]
        if not wanted or pd.isna(wanted).any():
            raise InputError(f"`at` has no value for {key!r}.")
        if key in known:
            levels = fixed.factors[known[key]].levels or []
            chosen[known[key]] = [position_of(level, levels, key) for level in wanted]
            if key in columns and not _also_covariate(design, known[key]):
                raise InputError(f"`at` cannot set {key!r}: it is in a factor and in a covariate.")
        elif key in columns:
            values[key] = wanted
        else:
            raise InputError(
                f"{key!r} is not in the fixed terms. {suggest(key, [*known, *columns])}"
            )
    return chosen, values


def _rows(
    design: Design,
    parents: hierarchy.Parents,
    names: list[str],
    varied: dict[str, list[Any]],
    tied: dict[str, str],
    slope: str | None,
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """For each combination of the factors `names` and of `varied`: positions, L and the offset."""
    fixed = design.fixed
    counts = [len(fixed.factors[name].levels or ()) for name in names]
    n_settings = math.prod(map(len, varied.values()))
    if n_settings > MAX_SETTINGS:
        raise InputError(f"`at` makes {n_settings:,} combinations; the limit is {MAX_SETTINGS:,}.")
    size = n_settings * (1 if parents else math.prod(counts))
    if size * len(fixed.names) > MAX_VALUES:
        raise InputError(f"that makes {size:,} means, and too many comparisons.")

    def means(moved: Fixed) -> tuple[np.ndarray, np.ndarray]:
        if parents:
            codes, L = hierarchy.nested_means(moved, parents, names)
        else:
            codes = np.indices(counts).reshape(len(counts), math.prod(counts)).T
            L = hypotheses.marginal(moved, names)
        offset = sum(part.typical.item() for part in moved.offsets)
        return codes, np.column_stack([L, np.full(len(L), offset)])

    picks = list(product(*(range(len(found)) for found in varied.values())))
    settings = pd.DataFrame(index=range(len(picks)))
    for (name, found), picked in zip(varied.items(), zip(*picks, strict=True), strict=True):
        settings[tied.get(name, name)] = [found[i] for i in picked]
    centres = _moved(design, [fixed] * len(picks), settings)
    if slope is None:
        each = [means(centre) for centre in centres]
    else:
        step, (below, above) = _either_side(design, centres, settings, slope)
        sides = zip(map(means, below), map(means, above), strict=True)
        each = [(codes, (high - low) / (2 * step)) for (codes, low), (_, high) in sides]
    tables, rows = [], []
    for picked, (codes, L) in zip(picks, each, strict=True):
        table, keep = dict(zip(names, codes.T, strict=True)), np.ones(len(L), bool)
        for name, position in zip(varied, picked, strict=True):
            keep &= table.setdefault(name, np.full(len(L), position)) == position
        tables.append(pd.DataFrame(table, range(len(L)))[keep])
        rows.append(L[keep])
    whole = np.vstack(rows)
    return pd.concat(tables, ignore_index=True), whole[:, :-1], whole[:, -1]


def _either_side(
    design: Design, centres: list[Fixed], settings: pd.DataFrame, slope: str
) -> tuple[float, list[list[Fixed]]]:
    columns = {name for f in _covariates(design.fixed) if not f.levels for name in f.columns}
    if slope not in columns or not pd.api.types.is_numeric_dtype(design.data[slope]):
        numbers = sorted(name for name in columns if design.data[name].dtype.kind in "fiu")
        raise InputError(f"{slope!r} is not a numeric covariate. {suggest(slope, numbers)}")
    column = design.evaluator.frame[slope].astype(float)
    step = STEP * (column.std() or 1)
    centre = pd.to_numeric(settings[slope]) if slope in settings else column.mean()
    sides = [settings.assign(**{slope: centre + sign * step}) for sign in (-1, 1)]
    return step, [_moved(design, centres, side, conditions=False) for side in sides]


def _moved(
    design: Design, each: list[Fixed], settings: pd.DataFrame, conditions: bool = True
) -> list[Fixed]:
    """For each row of `settings`, the fixed part whose typical values are those of that row.

    Without `conditions`, one such as x > 0 keeps its value, so that a slope ignores its jump.
    """
    frame, typical = design.evaluator.frame, {}
    for covariate in _covariates(design.fixed):
        if {*covariate.columns} & {*settings} and (conditions or not covariate.levels):
            others = [name for name in covariate.columns if name not in settings]
            for name in others:
                if not pd.api.types.is_numeric_dtype(frame[name]):
                    raise InputError(f"{covariate.name} needs a value of {name!r} in `at` too.")
            new = settings.assign(**{name: frame[name].mean() for name in others})
            found = design.evaluator.at(covariate, new)
            typical[covariate.name] = np.eye(2)[found] if covariate.levels else found

    def moved(factor: Factor, row: int) -> Factor:
        if factor.name not in typical:
            return factor
        return replace(factor, typical=typical[factor.name][[row]])

    return [
        replace(
            fixed,
            factors={name: moved(factor, row) for name, factor in fixed.factors.items()},
            offsets=tuple(moved(part, row) for part in fixed.offsets),
        )
        for row, fixed in enumerate(each)
    ]


def _covariates(fixed: Fixed) -> list[Factor]:
    """What a mean holds at one value: covariates, conditions on them, and offsets."""
    return [factor for factor in (*fixed.factors.values(), *fixed.offsets) if factor.typical.size]


def _also_covariate(design: Design, name: str) -> str | None:
    """The column whose values are this factor's levels, if a covariate is made of it as well."""
    factor = design.fixed.factors[name]
    if factor.typical.size or len(factor.columns) > 1:
        return None
    if not any(other.columns == factor.columns for other in _covariates(design.fixed)):
        return None
    values = design.evaluator.frame[factor.columns[0]].unique()
    same = {*map(label, values)} == {*map(label, factor.levels or ())}
    return factor.columns[0] if same else None


def _named(fixed: Fixed, which: Which, values: Mapping[str, Any]) -> list[str]:
    """Factors as the formula writes them, from those names or their columns'."""
    known = {title: name for name, title in titles(fixed).items()}
    found = []
    whole = isinstance(which, str) and which not in known
    for text in split(str(which), ":") if whole else [which] if isinstance(which, str) else which:
        name = known.get(text.strip("`"), text.replace("`", ""))
        if name in known.values() or name in values:
            found.append(name)
        elif any(name in factor.columns for factor in fixed.factors.values()):
            raise InputError(
                f"{name!r} is a covariate. Give its values under `at`, or to compare its levels, "
                f"write C({name})."
            )
        else:
            raise InputError(f"{name!r} is not a fixed factor. {suggest(name, known)}")
    return found
