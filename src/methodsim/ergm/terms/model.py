"""A model's terms, bound to the nodes of a set of networks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.ergm.terms.formula import MAX_TERMS, check_terms, parse
from methodsim.ergm.terms.sample import Sample
from methodsim.ergm.terms.term import Levels, Term, pair_weights, structural, tie_rates

Attribute = Callable[[Term], np.ndarray]  # the values that a term asks for, over all nodes


class Read(NamedTuple):
    """What the terms read of some networks of one size."""

    values: np.ndarray  # (networks, size, terms): of each node, or 0
    covariates: Mapping[int, np.ndarray]  # by a term's position: (networks, size, size)


class Group(NamedTuple):
    """The networks of one size."""

    size: int
    members: np.ndarray  # their positions among all networks
    read: Read

    def weights(
        self, terms: Sequence[Term], member: np.ndarray, sender: np.ndarray, receiver: np.ndarray
    ) -> np.ndarray:
        """(..., terms): the weights of these pairs. The three positions are broadcast."""
        ends = self.read.values[member, sender], self.read.values[member, receiver]
        weights = pair_weights(terms, self.size, *ends)
        for j, stack in self.read.covariates.items():
            weights[..., j] = terms[j].multiplier(self.size) * stack[member, sender, receiver]
        return weights

    def squares(self, terms: Sequence[Term], members: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """(members, size, size, terms): every pair's weights, with the nodes in `orders`.

        The diagonal holds the nodes' weights in the terms that have a part per node.
        """
        weights = self.weights(terms, members[:, None, None], orders[:, :, None], orders[:, None])
        nodes = np.arange(self.size)
        weights[:, nodes, nodes] *= [term.scope == "node" for term in terms]
        return weights

    def of_term(self, j: int) -> "Group":
        values, covariates = self.read
        own = Read(values[..., j, None], {0: covariates[j]} if j in covariates else {})
        return self._replace(read=own)


@dataclass(frozen=True)
class Model:
    terms: tuple[Term, ...]
    sizes: np.ndarray
    values: np.ndarray  # (nodes of all networks, terms)
    # By a term's position, a matrix for each network.
    covariates: Mapping[int, Sequence[np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, terms: tuple[Term, ...], sizes: np.ndarray, attribute: Attribute) -> "Model":
        """`terms` have their levels already; see `with_levels`. None has a covariate."""
        values = np.zeros((sizes.sum(), len(terms)))
        for j, term in enumerate(terms):
            if term.attribute:
                values[:, j] = _coded(term, attribute(term))
        return cls(terms, sizes, values)

    @property
    def directed(self) -> bool:
        return self.terms[0].directed

    @cached_property
    def labels(self) -> list[str]:
        return [term.label for term in self.terms]

    @cached_property
    def groups(self) -> list[Group]:
        starts, groups = np.cumsum(self.sizes) - self.sizes, []
        for size in sorted(set(self.sizes.tolist())):
            members = np.flatnonzero(self.sizes == size)
            values = self.values[starts[members, None] + np.arange(size)]
            stacks = {
                j: np.array([m[i] for i in members.tolist()]) for j, m in self.covariates.items()
            }
            groups.append(Group(size, members, Read(values, stacks)))
        return groups

    def extended(self, other: "Model", positions: list[int]) -> "Model":
        """With some terms of another model of the same networks."""
        terms = (*self.terms, *(other.terms[j] for j in positions))
        values = np.hstack([self.values, other.values[:, positions]])
        places = enumerate(positions, len(self.terms))
        further = {new: other.covariates[j] for new, j in places if j in other.covariates}
        return Model(terms, self.sizes, values, {**self.covariates, **further})

    def find(self, other: "Model", j: int) -> int | None:
        """The position of the other model's term j, if it is here on the same data."""
        terms = [term._replace(offset=False) for term in self.terms]
        if (wanted := other.terms[j]._replace(offset=False)) not in terms:
            return None
        own = terms.index(wanted)
        matrices = zip(self.covariates.get(own, ()), other.covariates.get(j, ()), strict=True)
        pairs = [(self.values[:, own], other.values[:, j]), *matrices]
        return own if all(np.array_equal(a, b) for a, b in pairs) else None

    def statistics(self, stacks: dict[int, np.ndarray]) -> np.ndarray:
        """(networks, terms), from each size's stack of adjacency matrices."""
        table = np.empty((len(self.sizes), len(self.terms)))
        for group in self.groups:
            y = stacks[group.size]
            table[group.members] = structural(self.terms, y)
            for j, term in enumerate(self.terms):
                if term.attribute or term.covariate:
                    table[group.members, j] = _weighted(term, group.of_term(j), y)
        return table


def model_of(formula: str, sample: Sample) -> Model:
    terms = with_levels(parse(formula, sample.directed), sample.attribute)
    covariates = {j: sample.covariate(term) for j, term in enumerate(terms) if term.covariate}
    return replace(Model.of(terms, sample.sizes, sample.attribute), covariates=covariates)


def with_levels(terms: Sequence[Term], attribute: Attribute) -> tuple[Term, ...]:
    """`terms`, with a factor term once for each level that it asks for."""
    expanded: list[Term] = []
    # As in R, idegree(1:2, by="x") gives both degrees of one level before those of the next.
    for _, run in groupby(terms, lambda term: term._replace(argument=None)):
        alike = list(run)
        found = _levels(alike[0], attribute)
        expanded += [each._replace(argument=term.argument) for each in found for term in alike]
    check_terms(tuple(expanded))
    return tuple(expanded)


def _coded(term: Term, values: np.ndarray) -> np.ndarray:
    """An attribute as the numbers that the term's definition reads."""
    if term.definition.takes == "number":
        return values
    if term.definition.takes == "pairs":
        return (values == term.level[0]) + 2 * (values == term.level[1])
    if term.level is not None:
        return values == term.level
    codes = pd.factorize(values, sort=True)[0] + 1
    return codes * pd.Series(values).isin(term.kept).to_numpy() if term.kept else codes


def _weighted(term: Term, group: Group, y: np.ndarray) -> np.ndarray:
    """One term's value in each network, where it has an attribute or a covariate."""
    if term.scope not in ("tie", "dyad"):
        orders = np.broadcast_to(np.arange(group.size), y.shape[:2])
        return structural([term], y, group.squares([term], np.arange(len(y)), orders))[:, 0]
    network, sender, receiver = np.nonzero(y)
    weights = group.weights([term], network, sender, receiver)[:, 0]
    if term.scope == "dyad":
        alone, returned = tie_rates(term)
        weights *= np.where(y[network, receiver, sender], returned, alone)
    sums = np.bincount(network, weights, len(y))
    return sums if term.directed else sums / 2


def _levels(term: Term, attribute: Attribute) -> list[Term]:
    if term.levels is None:
        return [term]
    known = pd.factorize(attribute(term), sort=True)[1].tolist()
    levels = _chosen(term, term.levels, known, "level(s)")
    if term.definition.takes == "pairs":
        if len(levels) > MAX_TERMS:
            raise InputError(f"{term.asker} has {len(levels):,} levels; the limit is {MAX_TERMS}.")
        pairs = [
            (a, b)
            for column, b in enumerate(levels, 1)
            for a in (levels if term.directed else levels[:column])
        ]
        levels = _chosen(term, term.cells, pairs, "pair(s) of levels")
    if not levels and len(known) == 1:
        raise InputError(
            f"{term.asker} needs two or more levels of {term.attribute!r}, but every node has "
            f"{known[0]!r}."
        )
    if not levels:
        raise InputError(f"{term.asker} leaves out all its levels.")
    plain = term._replace(levels=None, per_level=False, cells=Levels())
    if term.per_level:
        return [plain._replace(level=level) for level in levels]
    return [plain if len(set(levels)) == len(known) else plain._replace(kept=tuple(levels))]


def _chosen(term: Term, wanted: Levels, known: list[Any], what: str) -> list[Any]:
    positions, values = wanted
    if unknown := [value for value in values if value not in known]:
        raise InputError(f"{term.asker} has no level {unknown[0]!r}. {suggest(unknown[0], known)}")
    if max(map(abs, positions), default=0) > len(known):
        raise InputError(f"{term.asker} has only {len(known)} {what}: {listing(known)}.")
    if values:
        return [known[known.index(value)] for value in values]
    if positions and positions[0] > 0:
        return [known[position - 1] for position in positions]
    return [level for position, level in enumerate(known, 1) if -position not in positions]
