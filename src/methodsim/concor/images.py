"""From ties and a partition to block densities and reduced networks, on plain arrays.

`ties` is (relation, sender, receiver) with a zero diagonal; `codes` numbers the blocks from 0.
With missing ties or two modes, a relation is `Observed` instead.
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
    sizes: np.ndarray  # (block,): of those that send
    receivers: np.ndarray  # (block,): of those that receive
    pairs: np.ndarray  # (block, block): the possible ties


class Observed(NamedTuple):
    """One relation from senders to receivers, who are either the same nodes or two modes."""

    values: np.ndarray  # (sender, receiver); 0 where not known
    known: np.ndarray
    senders: np.ndarray  # each one's block, from 0
    receivers: np.ndarray  # likewise, among the receivers' own blocks
    same_nodes: bool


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
    "density": Rule(lambda c: c.pairs, False, "the mean tie per possible pair"),
    "degree": Rule(lambda c: c.sizes[:, None], True, "the mean out-degree of the senders"),
    "scaled_degree": Rule(
        lambda c: c.sizes[:, None] * c.busiest, False, "the mean out-degree over the largest"
    ),
    "degree_by_sender_size": Rule(
        lambda c: c.sizes[:, None] ** 2, True, "the mean out-degree over the sending block's size"
    ),
    "degree_by_receiver_size": Rule(
        lambda c: c.sizes[:, None] * c.receivers,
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
    n = np.array([len(codes)])
    return (
        Counts(ties, np.maximum.reduceat(sent, starts), sizes, sizes, pairs(sizes)),
        Counts(degrees.sum(keepdims=True), degrees.max(keepdims=True), n, n, pairs(n)),
    )


def count_observed(relation: Observed) -> tuple[Counts, Counts]:
    """As `count`. A sum over some of the ties is scaled up to all; NaN if none was observed."""
    whole = relation._replace(senders=0 * relation.senders, receivers=0 * relation.receivers)
    return _scaled_up(relation), _scaled_up(whole)


def _scaled_up(relation: Observed) -> Counts:
    order, starts, sizes = _runs(relation.senders)
    receivers = np.bincount(relation.receivers)
    sent, seen = (by_node[order] for by_node in _by_receiving_block(relation))
    possible = np.tile(receivers, (len(order), 1))
    if relation.same_nodes:
        possible[np.arange(len(order)), relation.senders[order]] -= 1
    degrees = np.where(possible > 0, _ratio(sent * possible, seen), 0)
    sums, observed, all_pairs = (np.add.reduceat(x, starts) for x in (sent, seen, possible))
    if (lowest := relation.values.min()) < 0:
        sums[abs(sums) < -lowest * ROUNDING * len(order)] = 0  # values that cancel
    ties = np.where(all_pairs > 0, _ratio(sums * all_pairs, observed), 0)
    return Counts(ties, np.fmax.reduceat(degrees, starts), sizes, receivers, all_pairs)


def _by_receiving_block(relation: Observed) -> list[np.ndarray]:
    """(sender, block): the sum of the observed ties, and their number."""
    order, starts, _ = _runs(relation.receivers)
    both = relation.values, relation.known
    return [np.add.reduceat(x[:, order], starts, axis=1, dtype=float) for x in both]


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / np.where(b > 0, b, np.nan)


def image(blocks: Counts, whole: Counts, rule: Rule) -> Image:
    values, threshold = _value(blocks, rule), _value(whole, rule).item()
    margin = ROUNDING * abs(threshold)
    reached = values > threshold + margin if rule.strict else values >= threshold - margin
    return Image(reached & (blocks.ties > 0), values, threshold)


def _value(counts: Counts, rule: Rule) -> np.ndarray:
    divisor = rule.divisor(counts)  # not positive only where no node sends a positive sum
    return counts.ties / np.where(divisor > 0, divisor, np.inf)


def densities(relation: Observed) -> tuple[np.ndarray, np.ndarray]:
    """The mean observed tie from block to block, which is NaN without any; and their number."""
    order, starts, _ = _runs(relation.senders)
    sums, observed = (np.add.reduceat(x[order], starts) for x in _by_receiving_block(relation))
    return _ratio(sums, observed), observed


def explained(relation: Observed) -> float:
    """The share of the tie values' variance that lies between block pairs; NaN without any."""
    values = relation.values[relation.known]
    if not len(values) or not (spread := np.ptp(values)):
        return np.nan
    mean, (means, observed) = values.mean(), densities(relation)
    between = observed * ((means - mean) / spread) ** 2
    return min(1.0, float(np.nansum(between) / np.square((values - mean) / spread).sum()))


def _runs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes in the order of their blocks, and where each block starts and how long it is."""
    sizes = np.bincount(codes)
    return codes.argsort(kind="stable"), sizes.cumsum() - sizes, sizes
