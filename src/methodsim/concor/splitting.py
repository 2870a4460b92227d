"""The CONCOR partition (Breiger, Boorman and Arabie 1975), on plain arrays."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from methodsim.concor import correlations

CUTOFF = 0.9999999
MAX_ITER = 51
MAX_NODES = 5000  # about 2 GB
# Correlations this close are equal: far above rounding error, far below what data can express.
EQUAL = 1e-11
# In a block this small, exact ties arise by chance and not only from symmetry.
SMALL = 12
USUAL_ROUNDS = 15  # after which it pays to ask whether the iteration still moves


class Caveat(Enum):
    """What a user should know about a block. The value is the warning, given the blocks."""

    CONSTANT = (
        "The nodes of {} have a constant profile (the same tie to and from everyone), which "
        "correlates with nothing. They were set aside as a block of their own."
    )
    UNOBSERVED = (
        "The nodes of {} have no observed tie, but some missing ones, so they may be no isolates. "
        "They were set aside as a block of their own."
    )
    HUB = (
        "The node of {} is the only partner of all the others in its former block, so no "
        "correlation with them is defined. It became a block of its own."
    )
    TIED = (
        "No split is determined for {}: several are equally good, as in a symmetric structure. "
        "It was left whole."
    )
    UNDEFINED = (
        "No split is determined for {}: profiles are constant where they overlap, so their "
        "correlations are undefined. It was left whole."
    )
    UNSETTLED = (
        "No split is determined for {}: the correlations did not converge within `max_iter` "
        "rounds, and their signs form no two sides. It was left whole."
    )
    UNCONVERGED = (
        "The correlations behind {} did not converge within `max_iter` rounds. Their signs at "
        "that point were used."
    )


class Block(NamedTuple):
    members: np.ndarray  # positions, in input order
    caveats: tuple[Caveat, ...] = ()
    final: bool = False


class Partition(NamedTuple):
    codes: np.ndarray  # each node's block, from 0
    caveats: dict[Caveat, list[int]]  # and the blocks that each concerns


class Split(NamedTuple):
    negative: np.ndarray | None  # the side without the first member; None if not determined
    caveat: Caveat | None = None


def partition(
    ties: np.ndarray, splits: int, cutoff: float = CUTOFF, max_iter: int = MAX_ITER
) -> Partition:
    """Of complete (relation, sender, receiver) ties with a zero diagonal."""
    return numbered(levels(ties, splits, cutoff, max_iter)[-1])


def levels(
    ties: np.ndarray,
    splits: int,
    cutoff: float,
    max_iter: int,
    known: np.ndarray | None = None,
    modes: Sequence[slice] = (slice(None),),
    incomplete: np.ndarray | None = None,
) -> list[list[Block]]:
    """The blocks before any split and after each, until none can be split further.

    The blocks from splitting come first, then constant profiles, then nodes without an observed
    tie, and then isolates. Each of two `modes` is partitioned on its own, the rows first.
    `known` marks the ties that were observed, unless all were, and `incomplete` the nodes that
    have a missing one.
    """
    nodes, alone = np.arange(ties.shape[1]), isolates(ties)
    trees = []
    for side in modes:
        own = nodes[side]
        active, silent = own[~alone[own]], own[alone[own]]
        constant, first = _first_round(ties, known, active, nodes[~alone])
        unsure = np.zeros(len(silent), bool) if incomplete is None else incomplete[silent]
        aside = [
            Block(active[constant], (Caveat.CONSTANT,)),
            Block(silent[unsure], (Caveat.UNOBSERVED,)),
            Block(silent[~unsure]),
        ]
        aside = [block for block in aside if len(block.members)]
        blocks = [] if constant.all() else [Block(np.flatnonzero(~constant))]
        tree = [blocks]
        while len(tree) <= splits and not all(block.final for block in blocks):
            blocks = [part for block in blocks for part in _parts(block, first, cutoff, max_iter)]
            tree.append(blocks)
        trees.append([[Block(active[b.members], b.caveats) for b in each] + aside for each in tree])
    depth = max(2, *map(len, trees))
    return [[b for tree in trees for b in tree[min(s, len(tree) - 1)]] for s in range(depth)]


def numbered(blocks: list[Block]) -> Partition:
    codes = np.empty(sum(len(block.members) for block in blocks), int)
    caveats: dict[Caveat, list[int]] = {}
    for code, block in enumerate(blocks):
        codes[block.members] = code
        for caveat in dict.fromkeys(block.caveats):
            caveats.setdefault(caveat, []).append(code)
    return Partition(codes, caveats)


def _first_round(
    ties: np.ndarray, known: np.ndarray | None, own: np.ndarray, tied: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `own` nodes' profiles over the `tied` are constant, and their correlations."""
    if not len(own):
        return np.zeros(0, bool), np.zeros((0, 0))
    if known is None:
        kept = ties[:, own[:, None], own] if len(own) < ties.shape[1] else ties
        return _constant(kept), correlations.of_profiles(kept)
    halves = []
    for values, seen in zip((*ties, *ties.mT), (*known, *known.mT), strict=True):
        cells = np.ix_(own, tied[seen[own].any(axis=0)[tied]])
        halves.append(np.where(seen[cells], values[cells], np.nan))
    profiles = np.hstack(halves)
    constant = np.nanmin(profiles, axis=1) == np.nanmax(profiles, axis=1)
    return constant, correlations.of_observed(profiles)


def isolates(ties: np.ndarray) -> np.ndarray:
    return np.logical_not(ties.any(axis=(0, 1)) | ties.any(axis=(0, 2)))


def _constant(ties: np.ndarray) -> np.ndarray:
    """Whether each node's profile is one value throughout."""
    own = np.eye(ties.shape[1], dtype=bool)
    value = ties[0, np.arange(len(own)), np.arange(len(own)) - 1]
    sent = (ties == value[:, None]).all(axis=0) | own
    received = (ties == value).all(axis=0) | own
    return sent.all(axis=1) & received.all(axis=0)


def _parts(block: Block, first: np.ndarray, cutoff: float, max_iter: int) -> list[Block]:
    members = block.members
    if block.final or len(members) == 1:
        return [block._replace(final=True)]
    negative, caveat = _split(first[members[:, None], members], cutoff, max_iter)
    caveats = (*block.caveats, caveat) if caveat else block.caveats
    if negative is None or not negative.any():
        return [Block(members, caveats, final=True)]
    sides = members[negative], members[~negative]
    if caveat is Caveat.HUB:
        return [Block(side, caveats if len(side) == 1 else block.caveats) for side in sides]
    return [Block(side, caveats) for side in sides]


def _split(matrix: np.ndarray, cutoff: float, max_iter: int) -> Split:
    stranded = np.isnan(matrix).sum(axis=0) == len(matrix) - 1
    if stranded.sum() == 1:
        return Split(stranded != stranded[0], Caveat.HUB)
    matrix, converged, at_rest = _iterate(matrix, cutoff, max_iter)
    sides = _sides(matrix)
    if sides is not None:
        return Split(sides < 0, None if converged else Caveat.UNCONVERGED)
    if converged and np.isnan(matrix).any():
        return Split(None, Caveat.UNDEFINED)
    return Split(None, Caveat.TIED if converged or at_rest else Caveat.UNSETTLED)


def _iterate(matrix: np.ndarray, cutoff: float, max_iter: int) -> tuple[np.ndarray, bool, bool]:
    """The last matrix, whether it passes the cutoff, and whether it came to rest short of that."""
    alike = slice(None) if len(matrix) <= SMALL else _lookalikes(matrix)
    before = matrix
    for rounds in range(max_iter + 1):
        if alike is not None:
            rows = _with_exact_ties(matrix[alike])
            matrix[alike], matrix[:, alike] = rows, rows.T
        weakest = np.abs(matrix).min()
        complete = not math.isnan(weakest)
        if weakest > cutoff or not (complete or (np.abs(matrix) <= cutoff).any()):
            return matrix, True, False
        if rounds > USUAL_ROUNDS and np.allclose(matrix, before, 0, EQUAL, equal_nan=True):
            return matrix, False, True
        if rounds < max_iter:
            before, matrix = matrix, correlations.of_columns(matrix, complete)
    return matrix, False, False


def _lookalikes(matrix: np.ndarray) -> np.ndarray | None:
    """The members that a symmetry may exchange: those with equal sums of correlations.

    Members that are simply equivalent do not count, since no split ever parts them.
    """
    sums = np.nansum(matrix, axis=1)
    order = sums.argsort()
    a, b = order[:-1], order[1:]
    equal = sums[b] - sums[a] < 10 * EQUAL
    distinct = equal & ~(matrix[a, b] > 1 - EQUAL)
    if not distinct.any():
        return None
    runs = np.append(0, np.cumsum(~equal))
    return order[np.isin(runs, runs[1:][distinct])]


def _with_exact_ties(matrix: np.ndarray) -> np.ndarray:
    """`matrix` with the correlations that are equal but for rounding made equal.

    Between equally good splits, exact arithmetic never chooses. Rounding error would grow round
    by round until it did, and the order of the nodes would decide the partition.
    """
    sizes = np.abs(matrix).ravel()
    order = sizes.argsort()
    ranked = sizes[order]
    apart = ranked[1:] - ranked[:-1] > EQUAL
    ranked[0] *= ranked[0] > EQUAL
    ranked[1:] *= apart
    sizes[order] = np.maximum.accumulate(ranked)  # each run takes its first value; NaN stays
    return np.copysign(sizes.reshape(matrix.shape), matrix)


def _sides(matrix: np.ndarray) -> np.ndarray | None:
    """Each member's sign with the first; None unless the same sides follow from every member."""
    signs = np.sign(matrix)
    sides = signs[0]
    # Without a correlation with the first member, a node takes its side from the others.
    while (unknown := np.isnan(sides)).any():
        votes = np.nansum(signs[unknown] * sides, axis=1)
        if not votes.any():
            return None
        sides = sides.copy()
        sides[unknown] = np.where(votes == 0, np.nan, np.sign(votes))
    return None if (signs * sides * sides[:, None] <= 0).any() else sides
