"""The factors of `ergm_power`, and the teams and the true model that they make of a pilot."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from methodsim.core.analysis import DataFile
from methodsim.core.errors import InputError, listing, suggest
from methodsim.core.settings import Settings
from methodsim.ergm.inference.estimation import Likelihood
from methodsim.ergm.inference.offsets import given_offsets, likelihood_of, with_offsets
from methodsim.ergm.loading import Coefficient, Files, ModelOptions, Options, load
from methodsim.ergm.space.sample_space import Space
from methodsim.ergm.terms.model import Model, model_of
from methodsim.ergm.terms.parameters import as_theta
from methodsim.ergm.terms.sample import Sample
from methodsim.reading.pilots import once_per_content, part_of
from methodsim.stats.typical import typical_units

MAX_TEAMS = 10_000
SIZE_WEIGHT = 1e3  # the sizes keep their shares before the attributes keep their spread


class _Model(Settings):
    data: DataFile = Field(description="The pilot's edge list: a row per tie, with its network.")
    terms: str = Field(description="The model that is simulated and fitted, in ergm's syntax.")


class _Plan(Settings):
    test: str = Field(description="The statistic to test, by its label, as `nodematch.male`.")
    effect: float | Literal["pilot"] = Field(
        title="Effect",
        description="Its true coefficient, a log-odds. `pilot` takes the pilot's own estimate.",
    )
    teams: int | None = Field(
        None,
        ge=1,
        le=MAX_TEAMS,
        title="Teams",
        description="The number of networks, each like one of the pilot; its own, unless given.",
    )
    parameters: dict[str, float] = Field(
        {}, description="True values of other coefficients, by label, in place of the pilot's."
    )
    offsets: dict[str, Coefficient] = Field(
        {}, description="The coefficients of the terms inside `offset()`, by label."
    )


class Source(Files, _Model):
    """What the pilot's networks depend on."""


class Cell(Source, _Plan, _Model):
    pass


@dataclass(frozen=True)
class Pilot:
    sample: Sample
    model: Model
    notes: list[str]

    @property
    def team(self) -> np.ndarray:
        """Of each network. In waves, a team has several."""
        panels = self.sample.panels
        return np.arange(len(self.sample.sizes)) if panels is None else panels


@dataclass(frozen=True)
class Population:
    pilot: Pilot
    teams: int
    source: np.ndarray  # the pilot's network that each one copies
    model: Model
    theta: np.ndarray  # of every term
    free: list[int]  # the terms that are estimated
    tested: int  # its position among those
    space: Space

    @property
    def label(self) -> str:
        return self.model.labels[self.free[self.tested]]

    @property
    def effect(self) -> float:
        return float(self.theta[self.free[self.tested]])

    def likelihood(self, stacks: dict[int, np.ndarray]) -> Likelihood:
        return Likelihood(self.space, self.model.statistics(stacks).take(self.free, axis=1))


@once_per_content
def pilot_of(source: Source) -> Pilot:
    given: dict[str, Any] = {name: getattr(source, name) for name in Files.model_fields}
    options = Options.model_construct(
        models=(ModelOptions(name=source.terms, terms=source.terms),), **given
    )
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        data, notes = load(options)
        sample = data.sample(list(data.panels))
        model = model_of(source.terms, sample)
    return Pilot(sample, model, [*notes, *(str(found.message) for found in caught)])


@once_per_content
def population_of(cell: Cell) -> Population:
    pilot = pilot_of(part_of(cell, Source))
    labels = pilot.model.labels
    offsets = given_offsets(pilot.model, cell.offsets or None)
    estimated = [label for label in labels if label not in offsets]
    tested = _label(cell.test, pilot.model, estimated, "test")
    stated = {
        _label(x, pilot.model, estimated, "parameters"): v for x, v in cell.parameters.items()
    }
    if tested in stated:
        raise InputError(f"{tested} is tested, so give it as `effect` and not in `parameters`.")
    if not isinstance(cell.effect, str):
        stated[tested] = cell.effect
    theta = as_theta(pilot.model, _fitted(pilot, offsets | stated))

    teams = cell.teams or int(pilot.team.max()) + 1
    source = _copies(pilot, teams, labels.index(tested))
    model = _model_of(pilot.model, source)
    likelihood = likelihood_of(model, _sample_of(pilot.sample, source), offsets)[0]
    try:
        likelihood.check_identified(estimated)
    except InputError as error:
        raise InputError(f"with {teams} teams, {error}") from None
    free = [labels.index(label) for label in estimated]
    return Population(
        pilot, teams, source, model, theta, free, estimated.index(tested), likelihood.space
    )


def _label(name: str, model: Model, labels: list[str], where: str) -> str:
    """A statistic by its label or, if its term has only one, as the term is written."""
    text = name.replace(" ", "").replace("'", '"')
    written = [
        term.label
        for term in model.terms
        if term.attribute and text == f'{term.name}("{term.attribute}")'
    ]
    found = written[0] if len(written) == 1 else name
    if found not in labels:
        raise InputError(f"`{where}`: the model estimates no {name!r}. {suggest(name, labels)}")
    return found


def _fitted(pilot: Pilot, held: dict[str, float]) -> np.ndarray:
    """Every coefficient. Those not `held` are fitted, so the teams keep the pilot's density."""
    labels = pilot.model.labels
    if not (rest := [label for label in labels if label not in held]):
        return np.array([held[label] for label in labels])
    likelihood = likelihood_of(pilot.model, pilot.sample, held)[0]
    likelihood.check_identified(rest)
    found = likelihood.maximum() or likelihood.supremum()
    if divergent := [
        x for x, value in zip(rest, found.params, strict=True) if not abs(value) < np.inf
    ]:
        raise InputError(
            f"the pilot has no finite estimate of {listing(divergent)}. Give a value under "
            "`parameters` or as `effect`, or drop the term."
        )
    return with_offsets(labels, held, found)[0]


def _copies(pilot: Pilot, teams: int, tested: int) -> np.ndarray:
    """The whole pilot as often as it fits, and then teams that are typical of it."""
    team, sizes = pilot.team, pilot.sample.sizes
    first = np.unique(team, return_index=True)[1]
    whole, rest = divmod(teams, len(first))
    values = np.split(pilot.model.values[:, tested], sizes.cumsum()[:-1])
    measures = np.array([(values[i].mean(), values[i].std()) for i in first])
    size = np.unique(sizes[first], return_inverse=True)[1]
    typical = typical_units(rest, [(size, SIZE_WEIGHT)], measures)
    return np.append(np.tile(np.arange(len(team)), whole), np.flatnonzero(np.isin(team, typical)))


def _model_of(model: Model, source: np.ndarray) -> Model:
    values = np.split(model.values, model.sizes.cumsum()[:-1])
    return replace(
        model,
        sizes=model.sizes[source],
        values=np.concatenate([values[i] for i in source]),
        covariates={j: [each[i] for i in source] for j, each in model.covariates.items()},
    )


def _sample_of(sample: Sample, source: np.ndarray) -> Sample:
    """The copies with the pilot's own ties, which is all that a likelihood reads."""
    matrices, sizes = sample.matrices, sample.sizes[source]
    stacks = {
        size: np.array([matrices[i] for i in source[sizes == size]], bool)
        for size in np.unique(sizes).tolist()
    }
    return replace(sample, labels=[sample.labels[i] for i in source], sizes=sizes, stacks=stacks)
