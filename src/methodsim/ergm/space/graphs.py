"""Small graphs as integers, a bit per tie, and the symmetries that spare us most of them.

The last node's ties are the highest bits. The bits below them are the graph's *core*.
"""

from functools import cache, lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from methodsim.ergm.space import kernels


class Pattern(NamedTuple):
    """What the attribute terms can see of a network, with its nodes in a canonical order."""

    order: np.ndarray  # the node at each position
    weights: np.ndarray  # (ties, terms)
    symmetries: np.ndarray  # the permutations of positions that change no weight
    square: np.ndarray  # (size, size, terms): the same weights, with the nodes' on the diagonal


def n_ties(size: int, directed: bool) -> int:
    return size * (size - 1) // (2 - directed)


@cache
def ends(size: int, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The sender and the receiver of each bit."""
    pairs = [(i, j) for j in range(size) for i in range(j)]
    ties = [tie for i, j in pairs for tie in [(i, j), (j, i)][: 1 + directed]]
    senders, receivers = np.array(ties, dtype=int).reshape(-1, 2).T
    return senders, receivers


@cache
def bit_of(size: int, directed: bool) -> np.ndarray:
    """At [i, j], the bit of the tie i→j."""
    senders, receivers = ends(size, directed)
    table = np.zeros((size, size), dtype=np.int64)
    table[receivers, senders] = np.arange(len(senders))  # if directed, overwritten next
    table[senders, receivers] = np.arange(len(senders))
    return table


def bits(codes: np.ndarray, count: int) -> np.ndarray:
    """(codes, count): the lowest bits of each."""
    octets = codes.astype("<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(octets, axis=1, count=count, bitorder="little").view(bool)


def adjacency(codes: np.ndarray, size: int, directed: bool) -> np.ndarray:
    """The Boolean stack of the graphs with these codes."""
    return bits(codes, 32)[:, bit_of(size, directed)] & ~np.eye(size, dtype=bool)


def pattern(weights: np.ndarray, directed: bool) -> Pattern:
    """From tie weights (size, size, terms). Networks alike but for their nodes' order share one."""
    return _pattern(weights.tobytes(), len(weights), directed)


@lru_cache(maxsize=256)
def _pattern(buffer: bytes, size: int, directed: bool) -> Pattern:
    weights = np.frombuffer(buffer).reshape(size, size, -1) + 0.0  # no negative zeros
    senders, receivers = ends(size, directed)
    kinds = np.unique(weights.reshape(size**2, -1), axis=0, return_inverse=True)[1]
    kinds, orders = kinds.reshape(size, size), _permutations(size)
    nodes = [(i, i) for i in range(size)] if weights.diagonal().any() else []
    for i, j in [*zip(senders, receivers, strict=True), *nodes]:
        kind = kinds[orders[:, i], orders[:, j]]
        orders = orders[kind == kind.min()]
    # Only symmetries that fix the last node are used, so it is the one that the fewest move.
    last = min(range(size), key=lambda position: len(set(orders[:, position].tolist())))
    orders = orders[:, [*range(last), *range(last + 1, size), last]]
    order = orders[0]
    symmetries = np.argsort(order).astype(np.int8)[orders]
    symmetries = symmetries[np.lexsort(symmetries.T)]
    square = weights[np.ix_(order, order)]
    return Pattern(order, square[senders, receivers], symmetries, square)


def core_symmetries(found: Pattern) -> np.ndarray:
    last = len(found.order) - 1
    return found.symmetries[found.symmetries[:, last] == last, :last]


def cores(found: Pattern, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """One core of each class that the pattern's symmetries make alike, and the classes' sizes."""
    symmetries = core_symmetries(found)
    return _cores(symmetries.tobytes(), symmetries.shape, directed)


@lru_cache(maxsize=16)
def _cores(buffer: bytes, shape: tuple[int, int], directed: bool) -> tuple[np.ndarray, np.ndarray]:
    symmetries = np.frombuffer(buffer, np.int8).reshape(shape)
    senders, receivers = ends(shape[1], directed)
    images = bit_of(shape[1], directed)[symmetries[:, senders], symmetries[:, receivers]]
    sizes = kernels.orbit_sizes(np.ascontiguousarray(images))
    codes = np.flatnonzero(sizes)
    return codes, sizes[codes]


@cache
def _permutations(size: int) -> np.ndarray:
    return np.array(list(permutations(range(size))), dtype=np.int8)
