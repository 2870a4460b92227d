"""Exact, independent draws from a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed
from methodsim.core.errors import InputError, listing, suggest
from methodsim.ergm.space import graphs, sample_space
from methodsim.ergm.space.enumeration import score_walk
from methodsim.ergm.space.supports import relative
from methodsim.ergm.terms.definitions import Term, dependent
from methodsim.ergm.terms.model import Group, Model, model_of
from methodsim.ergm.terms.sample import as_sample
from methodsim.stats.networks import MAX_NODES

DYADS_AT_ONCE = 2**15
MAX_PARAMETER = 1e100
Terms = tuple[Term, ...]


def simulate(
    terms: str,
    params: Any,
    sizes: int | Sequence[int],
    attributes: Any = None,
    directed: bool = True,
    seed: Seed = None,
) -> list[np.ndarray]:
    """An adjacency matrix for each of `sizes`, with `attributes` as in `fit`.

    `params` are in the order of the terms, or by their labels, as in a fit's `params`.
    """
    each: list[Any] = np.ravel(sizes).tolist()
    if not all(isinstance(size, int) and size > 0 for size in each):
        raise InputError(f"sizes must be numbers of nodes, not {sizes!r:.60}.")
    if (cells := sum(size**2 for size in each)) > MAX_NODES**2:
        raise InputError(f"the matrices would have {cells:,} cells; the limit is {MAX_NODES**2:,}.")
    empty = {size: np.zeros((size, size)) for size in set(each)}
    model = model_of(terms, as_sample([empty[size] for size in each], attributes, directed))
    try:
        theta = np.array(in_order(params, model.labels), dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError):
        theta = np.array([np.nan])
    if not (abs(theta) < MAX_PARAMETER).all():
        raise InputError(f"the parameters must be finite numbers, not {params!r:.80}.")
    stacks = draw(model, theta, np.random.default_rng(seed))
    matrices = {size: iter(stack.astype(int)) for size, stack in stacks.items()}
    return [next(matrices[size]) for size in each]


def in_order(params: Any, labels: list[str]) -> list[Any]:
    """A parameter for each label, from a sequence or a mapping."""
    if isinstance(params, Mapping | pd.Series):
        given = dict(params)
        if unknown := [name for name in given if name not in labels]:
            raise InputError(f"the model has no term {unknown[0]!r}. {suggest(unknown[0], labels)}")
        if absent := [label for label in labels if label not in given]:
            raise InputError(f"there is no parameter for {listing(absent)}.")
        return [given[label] for label in labels]
    if len(values := np.ravel(params).tolist()) != len(labels):
        raise InputError(f"there are {len(values)} parameters for the terms {listing(labels)}.")
    return values


def draw(model: Model, theta: np.ndarray, rng: np.random.Generator) -> dict[int, np.ndarray]:
    """For each size, the Boolean stack of its networks."""
    sample_space.check_sizes(model.terms, [group.size for group in model.groups])
    stacks = {}
    for group in model.groups:
        way = _whole if dependent(model.terms, group.size) else _by_dyad
        stacks[group.size] = way(model.terms, group, theta, rng)
    return stacks


def _by_dyad(terms: Terms, group: Group, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    stack = np.zeros((len(group.members), group.size, group.size), bool)
    first, second = np.nonzero(np.tri(group.size, k=-1, dtype=bool))
    for start in range(0, total := len(stack) * len(first), DYADS_AT_ONCE):
        member, pair = np.divmod(np.arange(start, min(start + DYADS_AT_ONCE, total)), len(first))
        i, j = first[pair], second[pair]
        rows = sample_space.dyad_rows(
            terms, group.size, group.values[member, i], group.values[member, j]
        )
        states = _choose(rows @ theta, rng)
        stack[member, i, j] = states & 1
        stack[member, j, i] = states >> terms[0].directed
    return stack


def _whole(terms: Terms, group: Group, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a class of cores, the last node's ties given it, and then one of its symmetries."""
    directed = terms[0].directed
    stack = np.zeros((len(group.members), group.size, group.size), bool)
    found = list(sample_space.patterns(sample_space.alike(terms, group), directed))
    sample_space.check_visits([pattern for pattern, _, _ in found])
    for pattern, members, orders in found:
        walk, unit = score_walk(terms, group.size, pattern.weights, theta)
        cores, counts = graphs.cores(pattern, directed)
        log_mass = np.log(counts)
        for piece in walk.pieces(len(cores)):
            weights, top = relative(walk.sums(cores[piece]) * unit)
            log_mass[piece] += np.log(weights.sum(axis=1)) + top[:, 0]
        mass = relative(log_mass)[0]
        codes = rng.choice(cores, len(members), p=mass / mass.sum())
        for piece in walk.pieces(len(codes)):
            codes[piece] |= _choose(walk.sums(codes[piece]) * unit, rng) << walk.core_bits
        nodes = np.take_along_axis(orders, rng.choice(pattern.symmetries, len(members)), axis=1)
        drawn = graphs.adjacency(codes, group.size, directed)
        stack[members[:, None, None], nodes[:, :, None], nodes[:, None]] = drawn
    return stack


def _choose(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each row, by its weight."""
    cumulative = relative(log_weights)[0].cumsum(axis=1)
    return (cumulative <= rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)
