"""A model's terms, bound to the nodes of a set of networks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.ergm.terms.definitions import Term, structural, tie_weights
from methodsim.ergm.terms.formula import check_terms, parse
from methodsim.ergm.terms.sample import Sample

Attribute = Callable[[Term], np.ndarray]  # the values that a term asks for, over all nodes


class Group(NamedTuple):
    """The networks of one size."""

    size: int
    members: np.ndarray  # their positions among all networks
    values: np.ndarray  # (members, size, terms): what each term reads of each node, or 0


@dataclass(frozen=True)
class Model:
    terms: tuple[Term, ...]
    sizes: np.ndarray
    values: np.ndarray  # (nodes of all networks, terms)

    @classmethod
    def of(cls, terms: tuple[Term, ...], sizes: np.ndarray, attribute: Attribute) -> "Model":
        """`terms` have their levels already; see `with_levels`."""
        values = np.zeros((sizes.sum(), len(terms)))
        for j, term in enumerate(terms):
            if term.level is not None:
                values[:, j] = attribute(term) == term.level
            elif term.definition.takes == "category":
                values[:, j] = pd.factorize(attribute(term), sort=True)[0]
            elif term.scope == "tie":
                values[:, j] = attribute(term)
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
            groups.append(
                Group(size, members, self.values[starts[members, None] + np.arange(size)])
            )
        return groups

    def extended(self, other: "Model", positions: list[int]) -> "Model":
        """With some terms of another model of the same networks."""
        terms = (*self.terms, *(other.terms[j] for j in positions))
        return Model(terms, self.sizes, np.hstack([self.values, other.values[:, positions]]))

    def statistics(self, stacks: dict[int, np.ndarray]) -> np.ndarray:
        """(networks, terms), from each size's stack of adjacency matrices."""
        table = np.empty((len(self.sizes), len(self.terms)))
        for size, members, values in self.groups:
            y = stacks[size]
            table[members] = structural(self.terms, y)
            for j, term in enumerate(self.terms):
                if term.scope == "tie":
                    network, sender, receiver = np.nonzero(y)
                    ends = values[network, sender, j, None], values[network, receiver, j, None]
                    sums = np.bincount(network, tie_weights([term], size, *ends)[:, 0], len(y))
                    table[members, j] = sums if self.directed else sums / 2
        return table


def model_of(formula: str, sample: Sample) -> Model:
    terms = with_levels(parse(formula, sample.directed), sample.attribute)
    return Model.of(terms, sample.sizes, sample.attribute)


def with_levels(terms: Sequence[Term], attribute: Attribute) -> tuple[Term, ...]:
    """`terms`, with a factor term once for each level that it asks for."""
    expanded = tuple(each for term in terms for each in _levels(term, attribute))
    check_terms(expanded)
    return expanded


def _levels(term: Term, attribute: Attribute) -> Iterator[Term]:
    if term.levels is None:
        yield term
        return
    known = pd.factorize(attribute(term), sort=True)[1].tolist()
    asker = f"the term {term.name}({term.argument!r})"
    positions, values = term.levels
    if unknown := [value for value in values if value not in known]:
        raise InputError(f"{asker} has no level {unknown[0]!r}. {suggest(unknown[0], known)}")
    if max(map(abs, positions), default=0) > len(known):
        raise InputError(f"{asker} has only {len(known)} level(s): {listing(known)}.")
    if values:
        levels = [known[known.index(value)] for value in values]
    elif positions and positions[0] > 0:
        levels = [known[position - 1] for position in positions]
    else:
        levels = [level for position, level in enumerate(known, 1) if -position not in positions]
    if not levels and len(known) == 1:
        raise InputError(
            f"{asker} needs two or more levels of {term.argument!r}, but every node has "
            f"{known[0]!r}."
        )
    if not levels:
        raise InputError(f"{asker} leaves out all its levels.")
    yield from (term._replace(level=level, levels=None) for level in levels)
