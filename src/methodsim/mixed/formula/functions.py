"""What a formula may call: formulaic's functions, and R's common ones with R's arguments.

A dot in one of R's names, as in as.factor and na.rm, arrives here as `_dot_`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform
from scipy import special

from methodsim.mixed.formula.columns import crossed, dates_in, label, level_codes, levels_of
from methodsim.mixed.formula.splines import bs, ns
from methodsim.reading import spelling

# A column that these take as it is becomes a factor, and so must not be rounded to floats.
MAKES_FACTOR = r"\b(?:C|factor|ordered|as_dot_(?:factor|ordered|character))\("


class Coded(NamedTuple):
    """What C(...) stands for."""

    data: Any
    contrasts: Any = None
    levels: Any = None


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Coded:
    codes, found = level_codes(_column(x))
    names = [label(level) for level in found.tolist()]
    wanted = names if levels is None else [label(level) for level in np.ravel(levels).tolist()]
    if lacking := [name for name in names if name not in wanted]:
        raise ValueError(f"its levels lack {lacking[0]!r}")
    places = np.array([wanted.index(name) for name in names])
    if labels is None:
        order = np.argsort(places)
        values = pd.Categorical.from_codes(codes, found.tolist()).reorder_categories(
            found[order].tolist()
        )
    elif len(labels) == len(wanted):
        values = pd.Categorical(np.asarray(labels)[places[codes]], list(dict.fromkeys(labels)))
    else:
        raise ValueError(f"it has {len(wanted)} levels and {len(labels)} labels")
    return Coded(pd.Series(values), TRANSFORMS["Poly"] if ordered else None)


def ordered(x: Any, levels: Any = None, labels: Any = None) -> Coded:
    return factor(x, levels, labels, ordered=True)


def relevel(x: Any, ref: str | int) -> Coded:
    """`ref` is a level's label, or as a number its position."""
    names = [label(level) for level in level_codes(_column(x))[1].tolist()]
    known = dict(enumerate(names, 1)) | {name: name for name in names}
    if ref not in known:
        raise ValueError(f"it has no level {ref!r}; give a label in quotes, or a position")
    return factor(x, sorted(names, key=lambda name: name != known[ref]))


def interaction(*columns: Any, drop: bool = True) -> pd.Series:
    """Only the combinations that occur are levels, whatever `drop` says."""
    frame = pd.DataFrame({str(i): _column(column).array for i, column in enumerate(columns)})
    cells = crossed([levels_of(frame, (name,)) for name in frame.columns[::-1]])
    names = [".".join(text.split(":")[::-1]) for text in cells.labels]
    return pd.Series(pd.Categorical.from_codes(cells.codes, names))


def cut(
    x: Any, breaks: Any, labels: Any = None, include_dot_lowest: bool = False, right: bool = True
) -> pd.Series:
    bins = pd.cut(_column(x), breaks, right, labels, include_lowest=include_dot_lowest)
    return bins + 1 if labels is False else bins


def ave(x: Any, *groups: Any) -> pd.Series:
    """Each row's group mean."""
    return _column(x).groupby(interaction(*groups).cat.codes).transform("mean")


def as_numeric(x: Any) -> pd.Series:
    """A factor's positions, a date's days since 1970, or the numbers that text spells."""
    column = _column(x)
    if isinstance(column.dtype, pd.CategoricalDtype):
        positions = column.cat.codes + 1.0
        spelled = pd.to_numeric(column.astype(object), errors="coerce")
        if spelled.notna().all() and (spelled != positions).any():
            raise ValueError("R would take the levels' positions and not their numbers")
        return positions
    if column.dtype.kind in "fiub":
        return column.astype(float)
    if column.dtype.kind == "m":
        return column / pd.Timedelta(days=1)
    codes, distinct = pd.factorize(column)
    if (dates := dates_in(distinct)) is not None:
        return as_numeric((dates - pd.Timestamp(0, tz=dates.tz))[codes])
    if spelling.look_like_dates(map(label, distinct)):
        raise ValueError("it looks like dates, but which is unclear")
    return column.astype(float)


def as_date(x: Any, format: str | None = None) -> pd.Series:
    codes, distinct = pd.factorize(_column(x).astype(object))
    dates = (
        pd.to_datetime(distinct, format=format) if format else dates_in(distinct.infer_objects())
    )
    if dates is None:
        raise ValueError("its dates are unclear; give their `format`")
    return pd.Series(dates[codes])


def counted(x: Any) -> Any:
    """True and False as 1 and 0. numpy would add them as `or`."""
    return x * 1.0 if pd.api.types.is_bool_dtype(x) else x


def as_character(x: Any) -> pd.Series:
    return _column(x).astype(object).map(label)


def ifelse(test: Any, yes: Any, no: Any) -> pd.Series:
    return pd.Series(np.where(test, yes, no))


def log(x: Any, base: float = np.e) -> Any:
    return np.log(x) / np.log(base)


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    """It remembers its value for the data, so that a prediction does not move it."""

    def remembered(x: Any, *more: Any, _state: Any = None, **options: Any) -> Any:
        options.pop("na_dot_rm", None)  # no value is missing here
        if not _state:
            _state["value"] = function(_column(x), *more, **options)
        return _state["value"]

    return stateful_transform(remembered)


def _quantile(x: pd.Series, probs: Any = (0, 0.25, 0.5, 0.75, 1)) -> Any:
    return x.quantile(probs)


def _column(x: Any) -> pd.Series:
    return pd.Series(x.data if isinstance(x, Coded) else x)


SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": lambda x: x.mean(),
    "median": lambda x: x.median(),
    "sd": lambda x: x.std(ddof=1),
    "var": lambda x: x.var(ddof=1),
    "min": lambda x: x.min(),
    "max": lambda x: x.max(),
    "sum": lambda x: x.sum(),
    "quantile": _quantile,
}
CONSTANTS = {"pi": np.pi, "Inf": np.inf, "TRUE": True, "FALSE": False, "T": True, "F": False}
AS_IN_NUMPY = ["sqrt", "abs", "sign", "sin", "cos", "tan", "tanh", "log1p", "expm1", "floor"]

# `lag` is left out because no result may depend on the order of the rows.
FUNCTIONS = {name: TRANSFORMS[name] for name in TRANSFORMS.keys() - {"lag", "hashed", "Q"}}
FUNCTIONS |= CONSTANTS | {name: getattr(np, name) for name in AS_IN_NUMPY}
FUNCTIONS |= {name: _summary(function) for name, function in SUMMARIES.items()}
FUNCTIONS |= {
    "C": Coded,
    "factor": factor,
    "as_dot_factor": factor,
    "ordered": ordered,
    "as_dot_ordered": ordered,
    "relevel": relevel,
    "interaction": interaction,
    "cut": cut,
    "ave": ave,
    "as_dot_character": as_character,
    "_counted": counted,
    "as_dot_Date": as_date,
    "as_dot_numeric": as_numeric,
    "as_dot_integer": lambda x: np.trunc(as_numeric(x)),
    "c": lambda *values: np.hstack(values).tolist(),
    "ifelse": ifelse,
    "log": log,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "ceiling": np.ceil,
    "round": lambda x, digits=0: np.round(x, digits),
    "pmin": lambda x, y: np.minimum(x, y),
    "pmax": lambda x, y: np.maximum(x, y),
    "qlogis": special.logit,
    "plogis": special.expit,
    "bs": bs,
    "ns": ns,
    "offset": lambda x: x,
}
