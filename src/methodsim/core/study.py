"""What a study is made of. Built-in studies and users' own are written with the same parts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from methodsim.core.errors import InputError, suggest
from methodsim.core.foreign import Deferred, Summarise
from methodsim.core.settings import Settings, from_defaults, from_keywords

if TYPE_CHECKING:
    from pathlib import Path

    import matplotlib.figure
    import numpy as np
    import pandas as pd

    from methodsim.engine.results import Results
    from methodsim.reporting.parts import Note, Table


class Dataset(NamedTuple):
    """One replicate, as `simulate` returns it. It may also return the bare `data`.

    Attributes:
        data: What the methods see. Each gets its own copy, with the types that it was made with.
        truth: What only `score` sees.
        checks: Numbers that describe the dataset. They become columns of the manifest.
        controls: Numbers whose expectation is exactly 0. Means are adjusted by regression on
            them, which makes them more precise the more the scores depend on the controls.
    """

    data: Any
    truth: Any = None
    checks: Mapping[str, float] = {}
    controls: Mapping[str, float] = {}


@dataclass(frozen=True)
class Method:
    """A method with more to say than its function. A plain function serves otherwise.

    Attributes:
        fit: `fit(data, cell, rng, option=default, ...)`. Its keyword parameters are its options.
        shared: Whether it stands under several names and returns `{name: output}` for them all,
            so that their common work is done once. An exception in place of an output fails
            that name.
        check: `check(cell, **options)` raises ValueError for a cell that the method cannot fit.
        uses: Modules that it computes with but does not import by name.
        stream: The name from which its random numbers derive. Unless given, that is the method's
            name or, for a shared method, the name of its function.
    """

    fit: Callable[..., Any]
    shared: bool = False
    check: Callable[..., None] | None = None
    uses: tuple[str, ...] = ()
    stream: str | None = None

    @cached_property
    def options(self) -> type[Settings]:
        """The model that checks the method's options."""
        return from_keywords(self.fit, skip=3)


@dataclass(frozen=True)
class Metric:
    """How to show a score.

    Attributes:
        label: Its name in figures.
        theory: `theory(cell)` is its value in closed form, which is shown beside it.
        theory_label: The name of that value.
        log: Whether its axis is logarithmic.
        headline: Whether the report leads with it. If not, it is left to the CSV files.
        null_is_true: For a `PValue`: `null_is_true(cell)` says whether its null hypothesis holds
            in a cell. There its rejection rate is a type I error, and is held against Bradley's
            bounds.
    """

    label: str
    theory: Callable[[Any], float] | None = None
    theory_label: str = "theory"
    log: bool = False
    headline: bool = True
    null_is_true: Callable[[Any], bool] | None = None


@dataclass(frozen=True)
class Figure:
    """A figure of a study.

    Attributes:
        name: The stem of its file.
        caption: The text below it in the report.
        draw: `draw(results)` returns a matplotlib figure.
        methods: If given, it is drawn only when one of these methods is run.
        when: If given, it is drawn only when `when(cell, options)` holds for some cell and the
            options of some method.
    """

    name: str
    caption: str
    draw: Callable[[Results], matplotlib.figure.Figure]
    methods: tuple[str, ...] = ()
    when: Callable[[Any, Mapping[str, Any]], bool] | None = None


@dataclass(frozen=True, kw_only=True)
class Study:
    """A kind of Monte Carlo study.

    Attributes:
        factors: Each factor's default, or a `Settings` class with types, bounds and checks.
        simulate: `simulate(cell, rng)` returns the data, or a `Dataset`.
        methods: By name, each a function `fit(data, cell, rng, ...)`, a `Method`, or a function
            in another file, such as "tests.R:welch".
        score: `score(output, truth, cell)` returns `{name: value}`. A number is a metric, a bool
            a share, a `PValue` a test and an `Estimate` a parameter; None or NaN does not apply.
            Without it, the methods return that themselves.
        inputs: Files and folders that the results depend on, but that Python does not open
            itself: what a script or compiled code reads.
        measures: Performance measures of one's own, by name. Each takes the successful fits of
            one method in one cell, as a data frame, and returns a number.
        conditions: The cells that run unless a config gives these factors other levels.
        replicates: `replicates(cell)` is a cell's number of datasets, unless a config gives one.
        summarise: Set for a SimDesign script, whose `summarise` takes the measures.
        title: The report's heading.
        aim: The report's first paragraph.
        references: Works to cite, in full, which methods.md lists.
        metrics: How to show each score, and in which order.
        x: The factor on the figures' horizontal axis, when it is swept.
        default_methods: The methods that run unless a config names others; all, unless given.
        batch_size: The replicates in each of the first batches. Later ones are larger.
        figures: Figures in place of the default ones.
        findings: `findings(results)` returns further tables and notes for the report.
        find_method: `find_method(name)` returns a `Method` for a name that is not in `methods`.
        as_table: `as_table(data, cell)` returns a dataset as one data frame, for `replay`.
    """

    factors: type[Settings] | Mapping[str, Any]
    simulate: Callable[[Any, np.random.Generator], Any] | Deferred
    methods: Mapping[str, Method | Callable[..., Any] | str]
    score: Callable[[Any, Any, Any], Mapping[str, Any]] | None = None
    inputs: Sequence[str | Path] = ()
    measures: Mapping[str, Callable[[pd.DataFrame], float]] = field(default_factory=dict)
    conditions: Sequence[Mapping[str, Any]] = ()
    replicates: Callable[[Any], int] | None = None
    summarise: Summarise | None = None
    title: str = ""
    aim: str = ""
    references: Sequence[str] = ()
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    x: str | None = None
    default_methods: Sequence[str] = ()
    batch_size: int = 100
    figures: Sequence[Figure] = ()
    findings: Callable[[Results], Sequence[Table | Note]] | None = None
    find_method: Callable[[str], Method | None] | None = None
    as_table: Callable[[Any, Any], pd.DataFrame] | None = None

    @cached_property
    def cell(self) -> type[Settings]:
        """The model of one cell of the design."""
        if isinstance(self.factors, Mapping):
            return from_defaults("Cell", self.factors)
        return self.factors

    def method(self, name: str) -> Method:
        """The method of this name, or an InputError that offers the nearest one."""
        found = self.methods.get(name) or (self.find_method and self.find_method(name))
        if not found:
            raise InputError(f"unknown method {name!r}. {suggest(name, self.methods)}")
        assert not isinstance(found, str), "the engine has loaded such a method by now"
        return found if isinstance(found, Method) else Method(found)

    def family(self, name: str) -> tuple[str, list[str]]:
        """The random stream of the fit behind a method, and the methods that this fit returns."""
        method = self.method(name)
        if not method.shared:
            return method.stream or name, [name]
        members = [known for known, other in self.methods.items() if other is method]
        return method.stream or method.fit.__name__, members

    def metric(self, name: str) -> Metric:
        """How to show the score of this name."""
        return self.metrics.get(name, Metric(name))

    def factor_label(self, name: str) -> str:
        """A factor's name in figures."""
        return self.cell.model_fields[name].title or name
