"""Exact ERGMs of a user's networks: several models side by side."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd
from pydantic import Field, field_validator

from methodsim import ergm
from methodsim.core.analysis import Analysis, DataFile
from methodsim.core.errors import FitError, InputError, listing, suggest
from methodsim.core.settings import Settings, validate
from methodsim.ergm.inference.resampling import MAX_RESAMPLES
from methodsim.ergm.terms.formula import parse
from methodsim.reading import read_sheet
from methodsim.reading.networks import Attribute, NetworkOptions, read_edge_list
from methodsim.reporting.parts import Note, Part, Plot, Table
from methodsim.stats.networks import Network

MAX_MODELS = 12


class ModelOptions(Settings):
    """One model. Its terms alone stand for it."""

    name: str = Field(min_length=1, description="Names it in the report; by default its terms.")
    terms: str = Field(description="In ergm's syntax.")
    sizes: tuple[int, ...] = Field((), description="Fit only the networks of these sizes.")
    exclude_sizes: tuple[int, ...] = Field((), description="Leave out networks of these sizes.")
    networks: tuple[str, ...] = Field((), description="Fit only these networks.")
    exclude_networks: tuple[str, ...] = Field((), description="Leave out these networks.")


class Options(NetworkOptions):
    data: DataFile = Field(description="The edge list: a row per tie, with its network.")
    network: str | None = Field(
        "network", description="The column, in both files, that names the network; null if one."
    )
    no_isolates: bool = Field(
        False,
        description="States that every node of every network has a tie, so `nodes` is not needed.",
    )
    models: tuple[ModelOptions, ...] = Field(
        min_length=1,
        max_length=MAX_MODELS,
        description="A list of models, or a mapping from their names to them.",
    )
    level: float = Field(0.95, gt=0, lt=1, description="The confidence level of the intervals.")
    bootstrap: int = Field(
        0, ge=0, le=MAX_RESAMPLES, description="Resamples of the networks; 0 for no bootstrap."
    )
    gof: str | None = Field(
        None, description="Terms to check for goodness of fit, besides each model's own."
    )

    @field_validator("models", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        def entry(model: Any, name: Any = None) -> Any:
            model = {"terms": model} if isinstance(model, str) else model
            if not isinstance(model, Mapping):
                return model
            name = model.get("terms", "model") if name is None else name
            return validate(ModelOptions, {"name": name, **model}, str(model.get("name", name)))

        if isinstance(value, Mapping) and "terms" not in value:
            return [entry(model, name) for name, model in value.items()]
        return [entry(model) for model in (value if isinstance(value, list | tuple) else [value])]

    @field_validator("models")
    @classmethod
    def _distinct(cls, models: tuple[ModelOptions, ...]) -> tuple[ModelOptions, ...]:
        names = [model.name for model in models]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two models are named {listing(map(repr, sorted(repeated)))}")
        return models


def run(options: Options, seed: int) -> list[Part]:
    networks, notes = _read(options)
    fits: dict[str, ergm.Fit] = {}
    for model in options.models:
        with _about(model.name):
            fits[model.name] = ergm.fit(_subset(networks, model), model.terms)
    comparison = ergm.compare(fits, 1 - options.level)
    return [
        *map(Note, notes),
        *_models(comparison, options),
        *_bootstraps(fits, options, seed),
        *_goodness(fits, options),
        *_networks(networks, fits, options),
    ]


def _read(options: Options) -> tuple[dict[str, Network], list[str]]:
    if not (options.nodes or options.no_isolates):
        raise InputError(
            "an edge list leaves out isolates and networks without ties, and every estimate "
            "depends on them. Give a table of all nodes as `nodes`, or set `no_isolates: true` if "
            "there are none."
        )
    directed = options.directed is not False
    terms = list(parse(options.gof, directed)) if options.gof else []
    for model in options.models:
        with _about(model.name):
            terms += parse(model.terms, directed)
    attributes = dict.fromkeys(
        Attribute(t.argument, f"the term {t.name}({t.argument!r})", t.definition.takes != "number")
        for t in terms
        if t.scope == "tie"
    )
    sheet = read_sheet(options.data, options)
    return read_edge_list(sheet, options, options.network, "network", attributes)


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Say which model an error or a warning is about."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    except (InputError, FitError) as error:
        raise type(error)(f"model {name!r}: {error}") from None
    for found in caught:
        warnings.warn(f"Model {name!r}: {found.message}", found.category, stacklevel=3)


def _subset(networks: dict[str, Network], model: ModelOptions) -> dict[str, Network]:
    sizes = {name: len(network.nodes) for name, network in networks.items()}
    for name in (*model.networks, *model.exclude_networks):
        if name not in networks:
            raise InputError(f"there is no network {name!r}. {suggest(name, networks)}")
    for size in (*model.sizes, *model.exclude_sizes):
        if size not in sizes.values():
            known = listing(sorted(set(sizes.values())))
            raise InputError(f"no network has {size} nodes; the sizes are {known}.")
    names = set(model.networks or networks) - set(model.exclude_networks)
    allowed = set(model.sizes or sizes.values()) - set(model.exclude_sizes)
    return {name: networks[name] for name in networks if name in names and sizes[name] in allowed}


def _models(comparison: ergm.Comparison, options: Options) -> Iterator[Part]:
    level = f"{100 * options.level:g}%"
    note = "Exact maximum likelihood estimates, with standard errors in brackets."
    yield Table(None, "Models", comparison.side_by_side(), note, headline=True)
    yield Plot("coefficients", f"Estimates with {level} Wald intervals.", comparison.plot())
    note = (
        f"With {level} Wald intervals. A coefficient is a log-odds for each unit of its statistic."
    )
    yield Table("coefficients", "Coefficients", comparison.coefficients, note)
    note = "BIC counts the possible ties. Only models of the same networks can be compared."
    yield Table("models", "Likelihood", comparison.measures, note)
    if len(comparison.tests):
        note = "For each model that adds terms to another on the same networks."
        yield Table("lr_tests", "Likelihood-ratio tests", comparison.tests, note)


def _bootstraps(fits: dict[str, ergm.Fit], options: Options, seed: int) -> Iterator[Part]:
    tables = {}
    for name, fit in fits.items() if options.bootstrap else ():
        with _about(name):
            try:
                found = ergm.bootstrap(fit, options.bootstrap, seed)
                tables[name] = found.table(1 - options.level).assign(resamples=found.n_finite)
            except (InputError, FitError) as error:
                warnings.warn(f"No bootstrap: {error}", stacklevel=2)
    if tables:
        note = (
            f"From those of {options.bootstrap:,} resamples of whole networks that have a finite "
            f"MLE. The {100 * options.level:g}% intervals are the MLE ± z standard errors."
        )
        yield Table("bootstrap", "Bootstrap", pd.concat(tables, names=["model"]), note)


def _goodness(fits: dict[str, ergm.Fit], options: Options) -> Iterator[Part]:
    checks = {}
    for name, fit in fits.items():
        with _about(name):
            if fit.mle_exists:
                checks[name] = ergm.gof(fit, options.gof)
            else:
                warnings.warn("Goodness of fit is undefined without a finite MLE.", stacklevel=2)
    if not checks:
        return
    totals = pd.concat({name: c.by_statistic() for name, c in checks.items()}, names=["model"])
    note = (
        "Each statistic's total over the networks, and how many networks lie outside their own "
        "band of at least 90%. For a model's own statistics the totals agree by construction."
    )
    yield Table(None, "Goodness of fit", totals, note)
    for number, name in enumerate(fits, 1):
        if name in checks:
            yield Plot(f"gof_{number}", f"Goodness of fit of {name}.", checks[name].plot())
    table = pd.concat({name: check.table for name, check in checks.items()}, names=["model"])
    yield Table("gof", "Goodness of fit by network", table, shown=False)


def _networks(
    networks: dict[str, Network], fits: dict[str, ergm.Fit], options: Options
) -> Iterator[Part]:
    ties = ergm.statistics(networks, "edges")["edges"].astype(int)
    table = pd.DataFrame({"size": [len(n.nodes) for n in networks.values()], "ties": ties})
    table["without_ties"] = ties == 0
    by_size = table.groupby("size").agg(
        networks=("ties", "size"), without_ties=("without_ties", "sum"), ties=("ties", "sum")
    )
    used = {f"in {name}": pd.Series(fit.sample.sizes).value_counts() for name, fit in fits.items()}
    by_size = by_size.join(pd.DataFrame(used)).fillna(0).astype(int)
    ties_are = "undirected" if options.directed is False else "directed"
    note = f"As read, with {ties_are} ties, and as each model used."
    yield Table("networks", "Networks", by_size, note)


analysis = Analysis(title="Exact ERGMs", options=Options, run=run)
