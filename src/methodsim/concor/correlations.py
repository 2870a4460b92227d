"""The correlations between nodes' profiles, and between the columns of such a matrix.

Each is Pearson's, over the positions present in both; NaN where either side is constant there.
"""

import numpy as np

# A sum of squares that centring leaves less of than this is rounding error.
CANCELLED = 1e-12
# A column of correlations is constant if its variance is smaller.
FLAT = 1e-18
CHUNK = 1_000_000  # values


def of_profiles(ties: np.ndarray) -> np.ndarray:
    """From (relation, sender, receiver) ties with a zero diagonal, (node, node) correlations.

    A profile is a node's row and column in every relation. Nodes i and j share all positions but
    those at i and j, so their sums are whole sums less a term: no pair needs a pass of its own.
    """
    relations, m, _ = ties.shape
    centres = _medians(ties)[:, None]
    # A power of two rounds nothing, and keeps the squares of any units within range.
    unit = 2.0 ** -np.frexp(max(ties.max(), -ties.min()))[1]
    products, sums, squares = np.zeros((m, m)), np.zeros((m, m)), np.zeros((m, m))
    for half in (*ties, *ties.transpose(0, 2, 1)):
        values = np.subtract(half, centres, order="C")
        values *= unit
        np.fill_diagonal(values, 0)
        products += values @ values.T
        sums += values
        squares += np.square(values, out=values)
    sums, squares = _without_each(sums), _without_each(squares)
    found = _pearson(2 * relations * (m - 2), sums, squares, products, 0)
    np.fill_diagonal(found, 1)
    return found


def of_observed(profiles: np.ndarray) -> np.ndarray:
    """From (node, position) profiles with NaN for a missing tie, (node, node) correlations."""
    unit = 2.0 ** -np.frexp(np.nanmax(abs(profiles), initial=0))[1]
    found = _pairwise(profiles.T * unit, 0)
    np.fill_diagonal(found, 1)
    return found


def of_columns(matrix: np.ndarray, complete: bool) -> np.ndarray:
    """One round of CONCOR on a symmetric matrix, which is `complete` if it has no NaN."""
    n = len(matrix)
    if complete:
        centred = matrix - matrix.sum(axis=0) / n
        squares = np.einsum("ij,ij->j", centred, centred)
        if squares.min() > FLAT * n:
            centred /= np.sqrt(squares)
            return centred.T @ centred
    return _pairwise(matrix, FLAT)


def _pairwise(matrix: np.ndarray, flat: float) -> np.ndarray:
    """Between the columns, each two over the rows in which neither is NaN."""
    present = ~np.isnan(matrix)
    values = np.where(present, matrix, 0)
    values -= values.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    values *= present
    weights = present.astype(float)
    sums, squares = values.T @ weights, np.square(values).T @ weights
    return _pearson(weights.T @ weights, sums, squares, values.T @ values, flat)


def _medians(ties: np.ndarray) -> np.ndarray:
    """A middle value of each profile.

    Unlike the mean, it leaves a profile that is constant but for one tie at exactly 0, and one
    huge tie cannot drag it away from the rest.
    """
    relations, m, _ = ties.shape
    step, middle = max(1, CHUNK // (relations * m)), relations * m
    medians = np.empty(m)
    for start in range(0, m, step):
        nodes = slice(start, start + step)
        profiles = np.concatenate([*ties[:, nodes], *ties.transpose(0, 2, 1)[:, nodes]], axis=1)
        profiles.sort()  # on so many equal values, faster than a selection
        medians[nodes] = profiles[:, middle]
    return medians


def _without_each(terms: np.ndarray) -> np.ndarray:
    """Row i's sum without its term j. Taking a huge term from the total would lose the rest."""
    sums = np.zeros_like(terms)
    np.cumsum(terms[:, :-1], axis=1, out=sums[:, 1:])
    sums[:, :-1] += np.cumsum(terms[:, :0:-1], axis=1)[:, ::-1]
    return sums


def _pearson(
    n: np.ndarray | int, sums: np.ndarray, squares: np.ndarray, products: np.ndarray, flat: float
) -> np.ndarray:
    """`sums[i, j]` and `squares[i, j]` are i's, over the n positions that it shares with j."""
    squares *= n
    spread = squares - sums * sums
    spread[spread <= CANCELLED * squares + flat * n * n] = np.nan
    np.sqrt(spread, out=spread)
    products *= n
    products -= sums * sums.T
    products /= spread * spread.T
    return products
