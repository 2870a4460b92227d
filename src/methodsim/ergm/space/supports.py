"""Ways to hold the statistics of every graph that a network could have been.

A support has *blocks*, each one independent unit: a dyad, or a whole network. `Table` lists each
block's distinct rows, and `Packed` a long such list.
`Grid` serves networks whose attributes would make those lists long and
all different, and needs no memory per network.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from methodsim.ergm.space import enumeration, graphs, kernels
from methodsim.ergm.terms.term import Term, dependent, tie_rates

BLOCKS_AT_ONCE = 64
ROWS_AT_ONCE = 8192
Distribution = tuple[np.ndarray, np.ndarray]  # attainable values, and their probabilities


class Moments(NamedTuple):
    """For each of several fits: the log normalising constant, and the statistics' moments."""

    log_z: np.ndarray
    mean: np.ndarray
    cov: np.ndarray


@dataclass(frozen=True)
class Table:
    rows: np.ndarray  # (blocks, rows, terms)
    log_counts: np.ndarray  # (blocks, rows); −∞ leaves a row out

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.log_counts.nbytes

    @cached_property
    def spans(self) -> np.ndarray:
        """At least each statistic's range, and its magnitude, in any block."""
        return self.rows.max(axis=(0, 1), initial=0) - self.rows.min(axis=(0, 1), initial=0)

    def add_moments(
        self, weights: np.ndarray, theta: np.ndarray, states: np.ndarray, sums: Moments
    ) -> None:
        kernels.add_moments(self.rows, self.log_counts, weights, theta, states, *sums)

    def extremes(self, direction: np.ndarray) -> np.ndarray:
        """Each block's row that goes furthest in `direction`."""
        return self.rows[np.arange(len(self.rows)), self._scores(direction).argmax(axis=1)]

    def face(self, direction: np.ndarray, tolerance: float) -> list[tuple["Table", np.ndarray]]:
        """Supports of only the rows that go furthest, each with the blocks that it stands for."""
        scores = self._scores(direction)
        kept = scores >= scores.max(axis=1, keepdims=True) - tolerance
        return [(Table(self.rows, np.where(kept, self.log_counts, -np.inf)), np.arange(len(kept)))]

    def distributions(self, theta: np.ndarray, block: int) -> list[Distribution]:
        probabilities = relative(self.rows[block] @ theta + self.log_counts[block])[0]
        probabilities /= probabilities.sum()
        return [(values, probabilities) for values in self.rows[block].T]

    def _scores(self, direction: np.ndarray) -> np.ndarray:
        return np.where(self.log_counts > -np.inf, self.rows @ direction, -np.inf)


@dataclass(frozen=True)
class Packed:
    """A table of one block in about a byte per number, which is unpacked for each use."""

    columns: list[tuple[np.ndarray, np.ndarray]]  # each row's position in the distinct values
    counts: np.ndarray
    spans: np.ndarray
    kept: np.ndarray | None = None  # packed bits: the rows that remain, if not all

    @classmethod
    def of(cls, rows: np.ndarray, counts: np.ndarray) -> "Packed":
        found = (pd.factorize(column) for column in rows.T)
        columns = [(at.astype(np.min_scalar_type(len(values))), values) for at, values in found]
        spans = np.array([np.ptp(np.append(values, 0)) for _, values in columns])
        return cls(columns, counts.astype(np.int32), spans)

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes + sum(at.nbytes + values.nbytes for at, values in self.columns)

    def add_moments(
        self, weights: np.ndarray, theta: np.ndarray, states: np.ndarray, sums: Moments
    ) -> None:
        self._table().add_moments(weights, theta, states, sums)

    def extremes(self, direction: np.ndarray) -> np.ndarray:
        return self._table().extremes(direction)

    def face(self, direction: np.ndarray, tolerance: float) -> list[tuple["Packed", np.ndarray]]:
        ((table, blocks),) = self._table().face(direction, tolerance)
        return [(replace(self, kept=np.packbits(table.log_counts[0] > -np.inf)), blocks)]

    def distributions(self, theta: np.ndarray, block: int) -> list[Distribution]:
        p = self._table().distributions(theta, block)[0][1]
        return [(values, np.bincount(at, p)) for at, values in self.columns]

    def _table(self) -> Table:
        rows, log_counts = np.empty((len(self.counts), len(self.columns))), np.log(self.counts)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            piece = slice(start, start + ROWS_AT_ONCE)
            for j, (at, values) in enumerate(self.columns):
                rows[piece, j] = values.take(at[piece])
        if self.kept is not None:
            log_counts[np.unpackbits(self.kept, count=len(rows)) == 0] = -np.inf
        return Table(rows[None], log_counts[None])


@dataclass(frozen=True)
class Grid:
    """All graphs of one size as a matrix: a row per state of half the dyads, a column for the rest.

    Terms that are sums over dyads give each block a factor u per row and v per column. The
    other terms give a matrix C that all blocks share, so each sum over graphs is some uᵀCv.
    """

    terms: tuple[Term, ...]
    size: int
    weights: np.ndarray  # (blocks, ties, terms)
    square: np.ndarray  # (size, size, terms): the weights in C's terms, which all blocks share
    kept: np.ndarray | None = None  # packed bits: the graphs that remain, if not all

    @cached_property
    def spans(self) -> np.ndarray:
        spans = abs(self.weights).sum(axis=1).max(axis=0)
        spans[self._separable] += sum(part.max(axis=1) for _, _, part in self._halves)
        spans[self._dependent] = self._rows.max(axis=0)
        return spans

    def add_moments(
        self, weights: np.ndarray, theta: np.ndarray, states: np.ndarray, sums: Moments
    ) -> None:
        classes, order = self._classes(), self._separable + self._dependent
        for f in np.flatnonzero((states == kernels.CLIMBING) & weights.any(axis=1)):
            log_z, mean, cov, vanished = self._moments(classes, weights[f], theta[f])
            sums.log_z[f] += log_z
            sums.mean[f, order] += mean
            sums.cov[f][np.ix_(order, order)] += cov
            one = slice(f, f + 1)
            for block in vanished:
                own = Moments(*(part[one] for part in sums))
                table = self._listed(classes, block)
                table.add_moments(weights[one, block : block + 1], theta[one], states[one], own)

    def extremes(self, direction: np.ndarray) -> np.ndarray:
        best, classes = np.zeros((len(self.weights), len(self.terms))), self._classes()
        for row, (scores, high, low) in zip(best, self._scores(classes, direction), strict=True):
            i, j = divmod(scores.argmax(), scores.shape[1])
            row[self._separable] = high[:, i] + low[:, j]
            row[self._dependent] = self._rows[classes[i, j]]
        return best

    def face(self, direction: np.ndarray, tolerance: float) -> list[tuple["Grid", np.ndarray]]:
        faces: dict[bytes, list[int]] = {}
        for block, (scores, _, _) in enumerate(self._scores(self._classes(), direction)):
            kept = np.packbits(scores >= scores.max() - tolerance)
            faces.setdefault(kept.tobytes(), []).append(block)
        return [
            (
                replace(self, weights=self.weights[b], kept=np.frombuffer(kept, np.uint8)),
                np.array(b),
            )
            for kept, b in faces.items()
        ]

    def distributions(self, theta: np.ndarray, block: int) -> list[Distribution]:
        classes = self._classes()
        ((scores, high, low),) = replace(self, weights=self.weights[[block]])._scores(
            classes, theta
        )
        p = relative(scores.ravel())[0]
        p /= p.sum()
        found: list[Distribution] = [(np.zeros(1), np.ones(1))] * len(self.terms)
        by_class = np.bincount(classes.ravel(), p)
        for j, values in zip(self._dependent, self._rows.T, strict=True):
            found[j] = values, by_class
        for j, *halves in zip(self._separable, high, low, strict=True):
            (a, in_a), (b, in_b) = (np.unique(half, return_inverse=True) for half in halves)
            cells = np.add.outer(in_a * len(b), in_b).ravel()
            found[j] = np.add.outer(a, b).ravel(), np.bincount(cells, p)
        return found

    @cached_property
    def _dependent(self) -> list[int]:
        return dependent(self.terms, self.size)

    @cached_property
    def _separable(self) -> list[int]:
        return [j for j, term in enumerate(self.terms) if term.scope in ("tie", "dyad")]

    @cached_property
    def _enumerated(self) -> tuple[np.ndarray, np.ndarray]:
        terms = tuple(self.terms[j] for j in self._dependent)
        return enumeration.classes(terms, self.square[..., self._dependent])

    @property
    def _rows(self) -> np.ndarray:
        return self._enumerated[0]

    @cached_property
    def _halves(self) -> list[tuple[slice, np.ndarray, np.ndarray]]:
        """For the high bits and the low: their place, every state of them, and its dyad terms."""
        terms = [self.terms[j] for j in self._separable]
        n_ties, cut = self.weights.shape[1], self.size * (self.size - 1) // 4
        cut *= 1 + terms[0].directed
        halves = []
        for start, stop in (cut, n_ties), (0, cut):
            states = np.arange(1 << stop - start)
            none = np.zeros((self.size, self.size, len(terms)))
            shared = enumeration.statistics_of(states << start, terms, self.size, none)
            halves.append((slice(start, stop), graphs.bits(states, stop - start).T * 1.0, shared.T))
        return halves

    def _classes(self) -> np.ndarray:
        """Each graph's position in `_rows`, or one past the end if it is left out."""
        classes = self._enumerated[1]
        if self.kept is not None:
            classes = np.where(
                np.unpackbits(self.kept, count=len(classes)), classes, len(self._rows)
            )
        return classes.reshape(self._halves[0][1].shape[1], -1)

    def _sides(self, blocks: np.ndarray) -> list[np.ndarray]:
        """The separable statistics (blocks, terms, states) of the high bits and of the low."""
        weights = self.weights[blocks][..., self._separable].mT
        sides = [weights[..., place] @ bits + shared for place, bits, shared in self._halves]
        for j, term in enumerate(self.terms[j] for j in self._separable):
            if term.grouping:  # what a tie adds then depends on the tie back, which is the next bit
                alone, returned = tie_rates(term)
                for side, (place, bits, _) in zip(sides, self._halves, strict=True):
                    rates = np.where(bits[np.arange(len(bits)) ^ 1], returned, alone)
                    side[:, j] = weights[:, j, place] @ (bits * rates)
        return sides

    def _listed(self, classes: np.ndarray, block: int) -> Table:
        """One block with a row for every graph."""
        (high,), (low,) = self._sides(np.array([block]))
        i, j = np.nonzero(classes < len(self._rows))
        rows = np.zeros((1, len(i), len(self.terms)))
        for column, *halves in zip(self._separable, high, low, strict=True):
            rows[0, :, column] = halves[0][i] + halves[1][j]
        rows[0][:, self._dependent] = self._rows[classes[i, j]]
        return Table(rows, np.zeros(rows.shape[:2]))

    def _scores(
        self, classes: np.ndarray, direction: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each block: direction·g(y) over the grid, in one reused array, and its two sides."""
        shared = np.append(self._rows @ direction[self._dependent], -np.inf)[classes]
        scores, along = np.empty_like(shared), direction[self._separable]
        for block in range(len(self.weights)):
            (high,), (low,) = self._sides(np.array([block]))
            np.add(shared, along @ low, out=scores)
            scores += (along @ high)[:, None]
            yield scores, high, low

    def _moments(
        self, classes: np.ndarray, weights: np.ndarray, theta: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray, list[int]]:
        """Weighted sums over blocks, with the separable terms first.

        They omit the blocks returned last, where u, C and v pull so far apart that uᵀCv underflows.
        """
        rows, p = self._rows, len(self._separable)
        factors, top = relative(rows @ theta[self._dependent])
        plain, *marked = (np.append(f, 0).take(classes) for f in (factors, *(factors * rows.T)))
        k = p + len(marked)
        log_z, mean, cov, vanished = 0.0, np.zeros(k), np.zeros((k, k)), []
        present = np.flatnonzero(weights)
        for start in range(0, len(present), BLOCKS_AT_ONCE):
            blocks = present[start : start + BLOCKS_AT_ONCE]
            w, (high, low) = weights[blocks], self._sides(blocks)
            (u, top_u), (v, top_v) = (relative(theta[self._separable] @ s) for s in (high, low))
            by_row = u * (v @ plain.T)
            z = by_row.sum(axis=1, keepdims=True)
            lost = z[:, 0] < 1e-250
            vanished += blocks[lost].tolist()
            w[lost], z[lost] = 0, 1
            log_z += w @ (np.log(z) + top + top_u + top_v)[:, 0]
            u /= z
            for side, margin in (high, by_row / z), (low, v * (u @ plain)):
                centre = side @ margin[..., None]
                side -= centre
                mean[:p] += w @ centre[..., 0]
                cov[:p, :p] += ((side * (w[:, None] * margin)[:, None]) @ side.mT).sum(axis=0)
            wu = w[:, None] * u
            through = ((high * wu[:, None]).reshape(-1, len(plain)) @ plain).reshape(low.shape)
            across = (through @ (low * v[:, None]).mT).sum(axis=0)
            cov[:p, :p] += across + across.T
            sums = np.empty((len(marked), len(w)))  # each block's means, times its weight
            for j, matrix in enumerate(marked):
                by_row, by_column = wu * (v @ matrix.T), v * (wu @ matrix)
                sums[j] = by_row.sum(axis=1)
                cov[:p, p + j] += (high @ by_row[..., None] + low @ by_column[..., None]).sum(
                    (0, 2)
                )
            by_class = np.bincount(classes.ravel(), (wu.T @ v).ravel(), len(rows))[: len(rows)]
            mean[p:] += sums.sum(axis=1)
            cov[p:, p:] += (rows.T * (by_class * factors)) @ rows - (sums / (w + lost)) @ sums.T
        cov[p:, :p] = cov[:p, p:].T
        return log_z, mean, cov, vanished


def relative(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights relative to the largest along the last axis, and its log."""
    top = log_weights.max(axis=-1, keepdims=True)
    return np.exp(log_weights - top), top
