"""Model matrices from formulaic, with what tests and means need to know of their columns."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from methodsim.errors import InputError
from methodsim.mixed.columns import label
from methodsim.mixed.formula import ALIAS, Names

MAX_COLUMNS = 3000
MAX_VALUES = 30_000_000
DEPENDENT = 1e-9  # the share of a column's length that is left after the earlier columns
CONTEXT = {"sqrt": np.sqrt, "factor": TRANSFORMS["C"]}


@dataclass(frozen=True)
class Factor:
    """A variable of the formula: a factor with `levels`, or a covariate of one or more columns."""

    columns: list[str]  # of the data
    values: np.ndarray  # each row's level, or the covariate's columns
    levels: list[Any] | None = None
    coding: np.ndarray = field(default_factory=lambda: np.empty(0))  # levels × contrasts
    typical: np.ndarray = field(default_factory=lambda: np.empty(0))  # a covariate at the means


class Piece(NamedTuple):
    """Adjacent columns: the products of these factors, the first varying fastest."""

    term: str
    reduced: dict[str, bool]  # whether each factor enters by its contrasts or by all its levels


class Basis(NamedTuple):
    """X[:, kept] = Q R, and each other column is X[:, kept] @ aliases."""

    kept: np.ndarray
    Q: np.ndarray
    inverse: np.ndarray  # of R
    log_det: float  # of X′X
    aliases: np.ndarray


@dataclass(frozen=True)
class Fixed:
    """Columns stand in an order that the formula's cannot change; `shown` is the formula's."""

    X: np.ndarray
    names: list[str]
    shown: np.ndarray
    terms: dict[str, list[str]]  # each term's factors, in the formula's order
    factors: dict[str, Factor]
    pieces: list[Piece]

    @cached_property
    def basis(self) -> Basis:
        Q, R = np.linalg.qr(self.X)
        kept = _independent(R)
        if not kept.all():
            Q, R = np.linalg.qr(self.X[:, kept])
        inverse, log_det = np.linalg.inv(R), 2 * np.log(np.abs(R.diagonal())).sum()
        return Basis(kept, Q, inverse, log_det, inverse @ (Q.T @ self.X[:, ~kept]))

    def take(self, rows: np.ndarray) -> "Fixed | None":
        """These rows alone, unless that changes the columns: a level is lost, or a mean moves."""
        factors = {name: replace(f, values=f.values[rows]) for name, f in self.factors.items()}
        for factor in factors.values():
            if factor.levels is None or len(np.unique(factor.values)) < len(factor.levels):
                return None
        return replace(self, X=self.X[rows], factors=factors)


class Evaluator:
    """Evaluates the pieces of one model's formula on its complete rows."""

    def __init__(self, frame: pd.DataFrame, names: Names) -> None:
        self.names, self.index = names, frame.index
        self.data = {names.alias(name): _plain(frame[name]) for name in names.used}

    def response(self, text: str) -> np.ndarray:
        factor = self._factor(text)
        if factor.levels is not None or factor.values.shape[1] != 1:
            raise InputError(f"the response {self.names.show(text)!r} must be a column of numbers.")
        return factor.values[:, 0]

    def matrix(self, text: str) -> Fixed:
        show = self.names.show
        with self._explained(text):
            terms = list(Formula(text))
        variables = {str(t): [f.expr for f in t.factors if f.expr != "1"] for t in terms}
        factors = {e: self._factor(e) for e in dict.fromkeys(chain(*variables.values()))}
        self._check_size([[factors[e] for e in found] for found in variables.values()])
        ordered = sorted(terms, key=lambda t: (t.degree, sorted(map(show, variables[str(t)]))))
        with self._explained(text):
            spec = ModelSpec(SimpleFormula(ordered, _ordering="none"), output="numpy")
            matrix = spec.get_model_matrix(pd.DataFrame(self.data), context=CONTEXT)
        spec = matrix.model_spec
        for variable, state in spec.factor_contrasts.items():
            found, levels = factors[variable.expr], list(state.levels)
            if set(levels) != set(found.levels or ()):
                raise InputError(f"the levels given in {show(variable.expr)} are not the data's.")
            codes = pd.Index(levels).get_indexer(found.levels)[found.values]
            coding = np.asarray(state.get_coding_matrix(reduced_rank=True), dtype=float)
            factors[variable.expr] = Factor(found.columns, codes, levels, coding)

        def title(term: Any) -> str:
            return ":".join(map(show, variables[str(term)]))

        return Fixed(
            np.asarray(matrix, dtype=float),
            [re.sub(r"(?<=\d)\.0\]", "]", show(name)) for name in spec.column_names],
            np.array([i for term in terms for i in spec.term_indices[term]], dtype=int),
            {title(term): [show(e) for e in variables[str(term)]] for term in terms},
            {show(expression): factor for expression, factor in factors.items()},
            [
                Piece(title(row.term), {show(f.factor.expr): f.reduced for f in scoped.factors})
                for row in spec.structure
                for scoped in row.scoped_terms
            ],
        )

    def _factor(self, text: str) -> Factor:
        name, columns = self.names.show(text), self.names.within(text)
        state: dict[str, Any] = {}
        value = self._value(text, self.data, state)
        kind = getattr(getattr(value, "__formulaic_metadata__", None), "kind", None)
        value = getattr(value, "__wrapped__", value)
        if not columns or (not isinstance(value, dict) and np.shape(value)[:1] != self.index.shape):
            raise InputError(f"{name!r} is not a column, nor computed from one row by row.")
        textual = isinstance(value, pd.Series) and not pd.api.types.is_numeric_dtype(value)
        if textual or getattr(kind, "value", None) == "categorical":
            codes, levels = pd.factorize(value, sort=True)
            if (codes < 0).any():
                raise InputError(f"{name} is missing in row {self.index[codes.argmin()]}.")
            if len(levels) < 2:
                raise InputError(f"the factor {name!r} has only one level, {label(levels[0])!r}.")
            return Factor(columns, codes, levels.tolist())
        with self._explained(text):
            values = _as_matrix(value)
        if not (finite := np.isfinite(values).all(axis=1)).all():
            raise InputError(
                f"{name} is infinite or undefined in {(~finite).sum()} of the rows, "
                f"first in row {self.index[finite.argmin()]}."
            )
        return Factor(columns, values, typical=self._at_means(text, values, state))

    def _at_means(self, text: str, values: np.ndarray, state: dict[str, Any]) -> np.ndarray:
        """A covariate where its columns are at their means: log(mean x), not mean(log x)."""
        data = {found[0]: self.data[found[0]] for found in ALIAS.finditer(text)}
        if ALIAS.fullmatch(text) or any(column.dtype != float for column in data.values()):
            return values.mean(axis=0, keepdims=True)
        # One more row among the others, so that x − np.mean(x) keeps its meaning.
        longer = {k: pd.Series(np.append(column, column.mean())) for k, column in data.items()}
        value = self._value(text, longer, state)
        return _as_matrix(getattr(value, "__wrapped__", value))[-1:]

    def _value(self, text: str, data: dict[str, pd.Series], state: dict[str, Any]) -> Any:
        if text in data:
            return data[text]
        with self._explained(text):
            return stateful_eval(text, TRANSFORMS | CONTEXT | data, {}, state, None)

    def _check_size(self, terms: list[list[Factor]]) -> None:
        width = sum(
            math.prod(len(f.levels) - 1 if f.levels else f.values.shape[1] for f in term)
            for term in terms
        )
        if width > MAX_COLUMNS or width * len(self.index) > MAX_VALUES:
            raise InputError(
                f"the terms make {width:,} columns of {len(self.index):,} rows; the limits are "
                f"{MAX_COLUMNS:,} columns and {MAX_VALUES:,} values. Should a factor be random?"
            )

    @contextmanager
    def _explained(self, text: str) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except MemoryError:
            raise
        except Exception as error:  # a formula is Python, and can raise anything
            shown = self.names.show(text.removeprefix("1 + "))
            reason = self.names.show(str(error).partition("\n")[0])[:200]
            raise InputError(f"cannot use {shown!r} in a formula: {reason}") from None


def _plain(column: pd.Series) -> pd.Series:
    """Floats, or a Categorical of the levels that occur."""
    if pd.api.types.is_any_real_numeric_dtype(column):
        return pd.Series(column.to_numpy(float))
    codes, distinct = pd.factorize(column, sort=True)
    levels = distinct.tolist()
    if not all(isinstance(level, int | float) for level in levels):
        levels = [label(level) for level in levels]
        if len(set(levels)) < len(levels):
            raise InputError(f"the column {column.name!r} mixes numbers and text that look alike.")
    return pd.Series(pd.Categorical.from_codes(codes, levels))


def _as_matrix(value: Any) -> np.ndarray:
    if isinstance(value, dict):  # a spline's basis
        value = np.column_stack(list(value.values()))
    return np.asarray(value, dtype=float).reshape(len(value), -1)


def _independent(R: np.ndarray) -> np.ndarray:
    """Which columns do not depend on earlier ones."""
    least = DEPENDENT * np.linalg.norm(R, axis=0)
    if len(R) == R.shape[1] and (np.abs(R.diagonal()) > least).all():
        return np.ones(len(R), bool)
    kept, basis, rank = np.zeros(R.shape[1], bool), np.zeros((len(R), len(R))), 0
    for position, column in enumerate(R.T):
        for _ in range(2):  # Gram-Schmidt is accurate when done twice
            column = column - (basis[:rank] @ column) @ basis[:rank]
        if (length := np.linalg.norm(column)) > least[position]:
            kept[position], basis[rank], rank = True, column / length, rank + 1
    return kept
