"""Linear functions of the coefficients: type III hypotheses and marginal means."""

from functools import reduce

import numpy as np
from scipy import linalg

from methodsim.mixed.formula.fixed import Fixed, Piece, products
from methodsim.mixed.formula.variables import Factor
from methodsim.mixed.inference.hierarchy import parents_of


def type_three(fixed: Fixed) -> dict[str, np.ndarray]:
    """Each term's L, over the columns kept.

    Its rows are each level minus the first, with equal weights over the other factors and with
    other covariates at zero. Satterthwaite's df depend on this choice of rows.
    """
    found = {}
    for term in filter(None, fixed.terms):
        L = np.vstack([_contrasts(fixed, piece) for piece in fixed.pieces if piece.term == term])
        found[term] = L[:, fixed.basis.kept] if estimable(fixed, L).all() else None
    gaps = _with_empty_cells(fixed, [term for term, L in found.items() if L is None])
    return {term: gaps[term] if L is None else L for term, L in found.items()}


def marginal(fixed: Fixed, names: list[str]) -> np.ndarray:
    """A row for each combination of these factors' levels, the last varying fastest."""
    weights = {name: np.eye(len(fixed.factors[name].levels or ())) for name in names}
    typical = {name: f.typical for name, f in fixed.factors.items() if f.typical.size}
    typical = {name: row for name, row in typical.items() if name not in weights}
    return _averaged(fixed, weights | typical, set())


def estimable(fixed: Fixed, L: np.ndarray) -> np.ndarray:
    """Which rows do not depend on the columns that were dropped."""
    kept, aliases = fixed.basis.kept, fixed.basis.aliases
    if kept.all():
        return np.ones(len(L), bool)
    unit = np.abs(fixed.X).max(axis=0)
    unit[unit == 0] = 1
    error = np.abs(L[:, ~kept] - L[:, kept] @ aliases) / unit[~kept]
    return error.max(axis=1) <= 1e-7 * np.abs(L / unit).max(axis=1)


def _contrasts(fixed: Fixed, piece: Piece) -> np.ndarray:
    weights, slopes = {}, set()
    for name, factor in fixed.factors.items():
        if factor.levels is None:
            width = factor.values.shape[1]
            weights[name] = np.eye(width) if name in piece.reduced else np.zeros((1, width))
            slopes |= {name} & piece.reduced.keys()
        elif name in piece.reduced:
            each = np.eye(len(factor.levels))
            # Without an intercept a main effect has a column per level, but the same hypothesis.
            differences = piece.reduced[name] or len(fixed.terms[piece.term]) == 1
            weights[name] = each[1:] - each[0] if differences else each
    return _averaged(fixed, weights, slopes)


def _averaged(fixed: Fixed, weights: dict[str, np.ndarray], slopes: set[str]) -> np.ndarray:
    """Rows that weigh each factor's levels by `weights`, or else equally.

    For covariates the weights are values, except that for `slopes` they pick coefficients.
    """
    shape = [len(rows) for rows in weights.values()]
    n_rows, parts = int(np.prod(shape)), []
    picks = dict(zip(weights, np.indices(shape).reshape(len(shape), n_rows), strict=True))
    for piece in fixed.pieces:
        columns = [np.full((n_rows, 1), float(slopes <= piece.reduced.keys()))]
        for name, reduced in piece.reduced.items():
            size = len(fixed.factors[name].levels or ())
            rows = weights[name][picks[name]] if name in weights else np.full((1, size), 1 / size)
            columns.append(rows @ fixed.factors[name].coding if reduced else rows)
        for name in weights.keys() - piece.reduced.keys():
            if fixed.factors[name].levels:
                columns[0] = columns[0] * weights[name].sum(axis=1)[picks[name], None]
        parts.append(reduce(products, columns))
    return np.hstack(parts)


def _with_empty_cells(fixed: Fixed, wanted: list[str]) -> dict[str, np.ndarray]:
    """Type III in general, with an effect for every cell that occurs (Goodnight 1980).

    A term's hypothesis is every estimable function of its own effects and those of the terms
    that contain it, made orthogonal to the functions of the latter alone.
    """
    if not wanted:
        return {}
    basis = fixed.basis
    parents = parents_of(fixed)  # `site + block` is `site/block` if each block has one site
    sets = {
        term: set(names).union(*(parents.get(name, ()) for name in names))
        for term, names in fixed.terms.items()
    }
    ones = np.ones(len(fixed.X))
    if "" not in sets and np.allclose(basis.Q @ (ones @ basis.Q), ones):
        sets[""] = set()  # the intercept that `0 + a` implies
    covariates = {name for name, factor in fixed.factors.items() if factor.levels is None}
    # Column j of effects[term] is what each function a′Q′y estimates of that term's j-th effect.
    effects = {
        term: basis.Q.T @ _indicators([fixed.factors[name] for name in sorted(names)], len(ones))
        for term, names in sets.items()
    }
    whole = np.hstack(list(effects.values()))

    def free_of(terms: list[str]) -> np.ndarray:
        others = np.hstack([np.zeros((len(whole), 1)), *(effects[term] for term in terms)])
        return linalg.null_space(others.T, 1e-9).T

    found = {}
    for term in wanted:
        own = sets[term]
        others = [t for t, s in sets.items() if not own <= s or (s - own) & covariates]
        wide, narrow = free_of(others), free_of([*others, term])
        if len(narrow) and len(wide):
            overlap = narrow @ whole @ (wide @ whole).T
            wide = np.linalg.svd(overlap)[2][len(narrow) :] @ wide
        # Orthonormal in the effects, so that Satterthwaite's df depend on no level's label.
        turn, lengths, _ = np.linalg.svd(wide @ whole, full_matrices=False)
        found[term] = (turn / lengths).T @ wide @ basis.Q.T @ fixed.X[:, basis.kept]
    return found


def _indicators(factors: list[Factor], n: int) -> np.ndarray:
    cell, columns = np.zeros(n, int), np.ones((n, 1))
    for factor in factors:
        if factor.levels:
            cell = np.unique(cell * len(factor.levels) + factor.values, return_inverse=True)[1]
        else:
            size = np.abs(factor.values).max(axis=0)
            columns = products(columns, factor.values / np.where(size > 0, size, 1))
    return products(columns, cell[:, None] == np.arange(cell.max() + 1))
