"""From ties and a partition to block densities and reduced networks, on plain arrays.

`ties` is (relation, sender, receiver) with a zero diagonal; `codes` numbers the blocks from 0.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

Connect = Literal[
    "density", "degree", "scaled_degree", "degree_by_sender_size", "degree_by_receiver_size"
]

# A value this close to the threshold equals it. Equality is common and decides a link, so the
# rounding of sums must not.
ROUNDING = 1e-12


class Counts(NamedTuple):
    """One relation's ties between blocks: their number, or the sum of their values."""

    ties: np.ndarray  # (block, block)
    busiest: np.ndarray  # (block, block): the most of them that one node sends
    sizes: np.ndarray  # (block,)


class Rule(NamedTuple):
    """A block pair's value is its ties over `divisor`; the threshold is the whole network's."""

    divisor: Callable[[Counts], np.ndarray]
    strict: bool  # whether a value equal to the threshold is no link
    meaning: str


class Image(NamedTuple):
    links: np.ndarray
    values: np.ndarray
    threshold: float


def pairs(sizes: np.ndarray) -> np.ndarray:
    """The possible ties from each block to each block."""
    return sizes[:, None] * sizes - np.diag(sizes)


RULES: dict[str, Rule] = {
    "density": Rule(lambda c: pairs(c.sizes), False, "the mean tie per possible pair"),
    "degree": Rule(lambda c: c.sizes[:, None], True, "the mean out-degree of the senders"),
    "scaled_degree": Rule(
        lambda c: c.sizes[:, None] * c.busiest, False, "the mean out-degree over the largest"
    ),
    "degree_by_sender_size": Rule(
        lambda c: c.sizes[:, None] ** 2, True, "the mean out-degree over the sending block's size"
    ),
    "degree_by_receiver_size": Rule(
        lambda c: c.sizes[:, None] * c.sizes,
        True,
        "the mean out-degree over the receiving block's size",
    ),
}


def count(matrix: np.ndarray, codes: np.ndarray) -> tuple[Counts, Counts]:
    """One relation's counts by block, and with the whole network as one block."""
    order, starts, sizes = _runs(codes)
    sent = np.add.reduceat(matrix[order[:, None], order], starts, axis=1, dtype=float)
    ties = np.add.reduceat(sent, starts)
    if (lowest := matrix.min()) < 0:
        ties[abs(ties) < -lowest * ROUNDING * len(codes)] = 0  # values that cancel
    degrees = sent.sum(axis=1, keepdims=True)
    return (
        Counts(ties, np.maximum.reduceat(sent, starts), sizes),
        Counts(degrees.sum(keepdims=True), degrees.max(keepdims=True), np.array([len(codes)])),
    )


def image(blocks: Counts, whole: Counts, rule: Rule) -> Image:
    values, threshold = _value(blocks, rule), _value(whole, rule).item()
    margin = ROUNDING * abs(threshold)
    reached = values > threshold + margin if rule.strict else values >= threshold - margin
    return Image(reached & (blocks.ties > 0), values, threshold)


def _value(counts: Counts, rule: Rule) -> np.ndarray:
    divisor = rule.divisor(counts)  # not positive only where no node sends a positive sum
    return counts.ties / np.where(divisor > 0, divisor, np.inf)


def densities(matrix: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean tie value from block to block; NaN from a single node to itself."""
    order, starts, sizes = _runs(codes)
    sums = np.add.reduceat(np.add.reduceat(matrix[order], starts)[:, order], starts, axis=1)
    possible = pairs(sizes)
    return sums / np.where(possible > 0, possible, np.nan)


def explained(matrix: np.ndarray, codes: np.ndarray) -> float:
    """The share of the tie values' variance that lies between block pairs; NaN without any."""
    values = matrix[~np.eye(len(matrix), dtype=bool)]
    if not len(values) or not (spread := np.ptp(values)):
        return np.nan
    mean = values.mean()
    between = pairs(np.bincount(codes)) * ((densities(matrix, codes) - mean) / spread) ** 2
    return min(1.0, float(np.nansum(between) / np.square((values - mean) / spread).sum()))


def _runs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes in the order of their blocks, and where each block starts and how long it is."""
    sizes = np.bincount(codes)
    return codes.argsort(kind="stable"), sizes.cumsum() - sizes, sizes
