"""From a network to dimensions. Here these are numbered from 1, and 0 is an unassigned item."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from scipy.special import entr

from methodsim.ega.correlations import pairs_of

Check = Literal["sufficiency", "louvain", "leading_eigenvector"]
WALK_STEPS = 4


def find_dimensions(
    network: np.ndarray, matrix: np.ndarray, check: Check
) -> tuple[np.ndarray, str]:
    """Each item's dimension by EGAnet's steps, and the name of the one that decided."""
    if not network.any():
        return np.zeros(len(network), int), "walktrap"
    if check == "leading_eigenvector":
        labels, step = _leading_eigenvector(matrix), "leading_eigenvector"
    else:
        labels, step = _louvain(matrix), "louvain"
    if labels.max() == 1:
        return labels, step
    graph, weights = weighted_graph(network)
    tree = graph.community_walktrap(weights, steps=WALK_STEPS)
    return _numbered(tree.as_clustering().membership), "walktrap"


def tefi(matrix: np.ndarray, labels: np.ndarray) -> float:
    """The total entropy fit index (Golino et al. 2021), entry by entry as in EGAnet."""

    def entropy(chosen: np.ndarray) -> float:
        return float(entr(np.abs(matrix[chosen][:, chosen]) / chosen.sum()).sum())

    if not (k := labels.max()):
        return np.nan
    whole, parts = entropy(labels > 0), sum(entropy(labels == d + 1) for d in range(k))
    return float(parts / k - whole + (whole - parts) * np.sqrt(k))


def weighted_graph(matrix: np.ndarray) -> tuple[Any, list[float]]:
    import igraph

    first, second = pairs_of(len(matrix))
    weights = np.abs(matrix[first, second])
    linked = weights > 0
    edges = list(zip(first[linked].tolist(), second[linked].tolist(), strict=True))
    return igraph.Graph(len(matrix), edges), weights[linked].tolist()


@contextmanager
def fixed_stream() -> Iterator[None]:
    """igraph draws the same numbers each time, and leaves Python's own stream alone."""
    import igraph

    igraph.set_random_number_generator(random.Random(0))
    try:
        yield
    finally:
        igraph.set_random_number_generator(random)


def _louvain(matrix: np.ndarray) -> np.ndarray:
    """The communities after Louvain's first phase, the only one that counts in EGAnet."""
    # Louvain visits nodes in random order. A fixed stream over items sorted by strength gives
    # one answer, whatever the order of the columns.
    order = np.abs(matrix).sum(axis=0).round(9).argsort(kind="stable")
    graph, weights = weighted_graph(matrix[order][:, order])
    with fixed_stream():
        first = graph.community_multilevel(weights, return_levels=True)[0]
    return _numbered(np.array(first.membership)[order.argsort()].tolist())


def _leading_eigenvector(matrix: np.ndarray) -> np.ndarray:
    """Newman's (2006) communities of the absolute correlations."""
    graph, weights = weighted_graph(matrix)
    with fixed_stream():
        return _numbered(graph.community_leading_eigenvector(weights=weights).membership)


def _numbered(communities: Sequence[int]) -> np.ndarray:
    """In order of first appearance, without the communities of one item."""
    kept = [community for community, size in Counter(communities).items() if size > 1]
    numbers = {community: number for number, community in enumerate(kept, 1)}
    return np.array([numbers.get(community, 0) for community in communities])
