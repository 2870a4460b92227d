"""Unique variable analysis: redundant items (Christensen, Garrido and Golino 2023)."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.arguments import check_share
from methodsim.core.errors import listing
from methodsim.ega.correlations import Correlation, Sample, sample_of
from methodsim.ega.network.dimensions import Check
from methodsim.ega.network.fitting import is_robust
from methodsim.ega.network.selection import select_network
from methodsim.ega.results import count_of
from methodsim.reporting.text import plain

CUTOFF = 0.25


@dataclass(frozen=True, repr=False, eq=False)
class Redundancy:
    """How far each two items share their place in the network."""

    overlap: pd.DataFrame  # item × item: the absolute weighted topological overlap
    cutoff: float
    removable: tuple[Hashable, ...]  # without these, no pair at the cutoff would be left

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair that reaches the cutoff, the largest overlap first."""
        values, names = self.overlap.to_numpy(), self.overlap.index
        i, j = np.nonzero(np.triu(values >= self.cutoff))
        table = pd.DataFrame({"a": names[i], "b": names[j], "overlap": values[i, j]})
        return table.sort_values("overlap", ascending=False, ignore_index=True)

    def describe(self) -> str:
        """The finding in a sentence or two."""
        limit = f"a weighted topological overlap of {self.cutoff:g} or more"
        if not self.removable:
            return f"No pair has {limit}; the largest is {self.overlap.to_numpy().max():.3f}."
        return (
            f"{count_of(len(self.pairs), 'pair')} of items with {limit} may be redundant. Leaving "
            f"out {listing(self.removable, 30)} would break up every such pair."
        )

    def summary(self) -> str:
        return f"{self.describe()}\n\n{plain(self.pairs)}" if self.removable else self.describe()

    def __repr__(self) -> str:
        return f"<ega.Redundancy: {count_of(len(self.pairs), 'pair')} at {self.cutoff:g} or more>"


def redundancy(
    items: Any,
    *,
    cutoff: float = CUTOFF,
    n: int | None = None,
    correlation: Correlation = "auto",
    gamma: float | None = None,
    check: Check = "sufficiency",
) -> Redundancy:
    """Find pairs of items that say nearly the same, and so can pose as a dimension.

    Parameters
    ----------
    items, n, correlation, gamma, check
        As in `fit`, whose network this uses.
    cutoff
        The weighted topological overlap from which a pair counts as redundant.

    Returns
    -------
    Redundancy
        Every pair's overlap, the pairs at the cutoff, and items that could go. None is dropped.
    """
    return redundancy_of(sample_of(items, n, correlation, robust=is_robust(check)), gamma, cutoff)


def redundancy_of(sample: Sample, gamma: float | None, cutoff: float) -> Redundancy:
    check_share("cutoff", cutoff)
    weights = select_network(sample.matrix, sample.effective_n, gamma).weights
    strengths = np.abs(weights).sum(axis=0)
    room = np.minimum.outer(strengths, strengths) + 1 - np.abs(weights)
    overlap = np.abs(weights @ weights + weights) / room
    np.fill_diagonal(overlap, 0)
    removable = tuple(sample.names[_removable(overlap, cutoff)])
    return Redundancy(pd.DataFrame(overlap, sample.names, sample.names), cutoff, removable)


def _removable(overlap: np.ndarray, cutoff: float) -> np.ndarray:
    """An item that is redundant with several stands for them. Of a lone pair, the one stays that
    overlaps less with the other items.
    """
    linked, removed = overlap >= cutoff, np.zeros(len(overlap), bool)
    elsewhere = np.where(linked, 0, overlap).max(axis=0)
    while linked.any():
        kept = np.lexsort((elsewhere, -(overlap * linked).sum(axis=0), -linked.sum(axis=0)))[0]
        removed |= linked[kept]
        linked[removed] = linked[:, removed] = False
    return removed
