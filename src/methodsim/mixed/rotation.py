"""Large groups made small, when the residuals are independent.

Take the rows that share every group and their residual variance, and an orthonormal basis Q of
their random-effect columns. Only Q′y sees the random effects; y − QQ′y is plain noise. Stacking
the two keeps all lengths and angles, so a group of any size becomes a few linked rows.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from methodsim.mixed.columns import Levels
from methodsim.mixed.covariance import Covariance
from methodsim.mixed.residuals import Residuals

WORTHWHILE = 4  # rows per cell and random effect


@dataclass(frozen=True)
class Rotation:
    covariance: Covariance  # of the stacked rows
    Q: sparse.csr_array
    weights: np.ndarray  # the dimensions that each stacked row stands for

    def apply(self, dense: np.ndarray) -> np.ndarray:
        coordinates = self.Q.T @ dense
        return np.vstack([coordinates, dense - self.Q @ coordinates])

    def undo(self, stacked: np.ndarray) -> np.ndarray:
        coordinates, rest = np.split(stacked, [self.Q.shape[1]])
        return rest + self.Q @ (coordinates - self.Q.T @ rest)


def rotate(covariance: Covariance, inner: list[int]) -> Rotation | None:
    """The rotation for these terms, if it applies and would shorten their groups."""
    residuals, terms = covariance.residuals, [covariance.terms[term] for term in inner]
    if residuals.subject or not terms:
        return None
    cell = residuals.cell
    for term in terms:
        _, example, cell = np.unique(cell * len(term.group) + term.group.codes, True, True)
    n, sizes = len(cell), np.bincount(cell)
    basis = _orthonormal(np.hstack([term.z for term in terms]), cell)
    r = basis.shape[1]
    if sizes @ sizes < WORTHWHILE * r * n:
        return None
    Q = sparse.csr_array(
        (basis.ravel(), (cell[:, None] * r + np.arange(r)).ravel(), np.arange(n + 1) * r)
    )
    rows = np.concatenate([example.repeat(r), np.arange(n)])
    stacked = [replace(term, group=term.group.take(rows)) for term in covariance.terms]
    for position, term in zip(inner, terms, strict=True):
        # Each row of noise is a group of its own, which no effect reaches.
        codes = np.concatenate([term.group.codes[rows[:-n]], len(term.group) + np.arange(n)])
        group = Levels(term.group.name, codes, np.empty(len(term.group) + n, object))
        z = np.vstack([Q.T @ term.z, np.zeros_like(term.z)])
        stacked[position] = replace(term, group=group, z=z)
    weights = np.concatenate([np.ones(Q.shape[1]), (1 - r / sizes)[cell]])
    return Rotation(Covariance(Residuals(residuals.layout.take(rows)), stacked), Q, weights)


def _orthonormal(columns: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Gram-Schmidt within every cell at once. A column is zero where it adds nothing."""
    basis: list[np.ndarray] = []
    for column in columns.T:
        least = 1e-24 * np.bincount(cell, column * column)
        for earlier in basis * 2:  # accurate when done twice
            column = column - earlier * np.bincount(cell, earlier * column)[cell]
        squares = np.bincount(cell, column * column)
        if (squares > least).any():
            basis.append(column / np.sqrt(np.where(squares > least, squares, np.inf))[cell])
    return np.column_stack(basis)
