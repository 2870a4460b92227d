"""What a study is made of. Built-in studies and users' own are written with the same parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from methodsim.core.errors import InputError, suggest
from methodsim.core.settings import Settings, from_defaults, from_keywords

if TYPE_CHECKING:
    import matplotlib.figure
    import numpy as np
    import pandas as pd

    from methodsim.engine.results import Results
    from methodsim.reporting.parts import Note, Table


class Dataset(NamedTuple):
    """One replicate. `simulate` may also return the bare `data`.

    `data` (what the methods see) and `truth` (what only `score` sees) are each a number, an
    array, a data frame, or a dict of numbers and arrays. `checks` become manifest columns.
    """

    data: Any
    truth: Any = None
    checks: Mapping[str, float] = {}


class Estimate(NamedTuple):
    """A score that estimates a known parameter. The interval defaults to estimate ± 1.96 se."""

    truth: float
    estimate: float
    se: float = math.nan
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Method:
    """`fit(data, cell, rng, option=default, ...)`; its keyword parameters are its options.

    A `shared` method stands under several names and returns `{name: output}` for them all (an
    exception in place of an output fails that name), so their common work is done once.
    `check(cell, **options)` raises ValueError for a cell that the method cannot fit.
    `uses` names modules that it computes with but does not import.
    """

    fit: Callable[..., Any]
    shared: bool = False
    check: Callable[..., None] | None = None
    uses: tuple[str, ...] = ()

    @cached_property
    def options(self) -> type[Settings]:
        return from_keywords(self.fit, skip=3)


@dataclass(frozen=True)
class Metric:
    """How to show a metric. `theory(cell)` is drawn beside it, under the name `theory_label`."""

    label: str
    theory: Callable[[Any], float] | None = None
    theory_label: str = "theory"
    log: bool = False
    headline: bool = True  # else it is left to the CSV files and the study's own tables


@dataclass(frozen=True)
class Figure:
    """A figure of a study; with `methods`, it is drawn only if one of them is run."""

    name: str
    caption: str
    draw: Callable[[Results], matplotlib.figure.Figure]
    methods: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Study:
    """A kind of Monte Carlo study.

    `score(output, truth, cell)` returns `{name: value}`: a number is a metric, a bool a share,
    an `Estimate` a parameter, and None or NaN does not apply. Without it, the methods return that.
    """

    factors: type[Settings] | Mapping[str, Any]  # a model, or each factor's default
    simulate: Callable[[Any, np.random.Generator], Any]
    methods: Mapping[str, Method | Callable[..., Any]]
    score: Callable[[Any, Any, Any], Mapping[str, Any]] | None = None
    title: str = ""
    aim: str = ""
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    x: str | None = None  # the factor on the figures' horizontal axis, when it is swept
    default_methods: Sequence[str] = ()  # all, unless given
    batch_size: int = 100  # of the first batches; later ones are larger
    figures: Sequence[Figure] = ()  # in place of the default figures
    findings: Callable[[Results], Sequence[Table | Note]] | None = None  # more for the report
    find_method: Callable[[str], Method | None] | None = None  # for names not in `methods`
    as_table: Callable[[Any, Any], pd.DataFrame] | None = None  # (data, cell), for replay

    @cached_property
    def cell(self) -> type[Settings]:
        """The model of one cell of the design."""
        if isinstance(self.factors, Mapping):
            return from_defaults("Cell", self.factors)
        return self.factors

    def method(self, name: str) -> Method:
        found = self.methods.get(name) or (self.find_method and self.find_method(name))
        if not found:
            raise InputError(f"unknown method {name!r}. {suggest(name, self.methods)}")
        return found if isinstance(found, Method) else Method(found)

    def family(self, name: str) -> tuple[str, list[str]]:
        """The name of the fit behind a method, and the methods whose outputs that fit returns."""
        method = self.method(name)
        if not method.shared:
            return name, [name]
        return method.fit.__name__, [n for n, other in self.methods.items() if other is method]

    def metric(self, name: str) -> Metric:
        return self.metrics.get(name, Metric(name))

    def factor_label(self, name: str) -> str:
        return self.cell.model_fields[name].title or name
