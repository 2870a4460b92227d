"""Fixed factors that are nested in others, such as blocks in sites, and means that follow them."""

from graphlib import TopologicalSorter

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing
from methodsim.mixed.formula.fixed import Fixed, Piece

MAX_CELLS = 5_000_000
Parents = dict[str, list[str]]


def parents_of(fixed: Fixed) -> Parents:
    """Each nested factor, with all the factors that it is nested in.

    The data nest blocks in sites if a block's label tells its site. The formula does so if blocks
    appear only together with sites, as in site/block, which matters unless they cross in full.
    """
    codes = _codes(fixed)
    names = sorted(codes, key=lambda name: (-codes[name].max(), name))
    always = {
        name: set(names).intersection(*(used for used in fixed.terms.values() if name in used))
        for name in names
    }
    written = {b: [a for a in names if a in always[b] and b not in always[a]] for b in names}
    found: dict[str, set[str]] = {name: set() for name in names}

    def count(*columns: str) -> int:
        return _count([codes[name] for name in columns])

    def nest(child: str, parent: str) -> None:
        if child != parent and child not in found[parent]:
            for name in names:
                if name == child or child in found[name]:
                    found[name] |= {parent, *found[parent]}

    for child in names:
        for parent in names:
            if parent != child and count(child, parent) == count(child):
                nest(child, parent)
    for child in filter(written.get, names):
        key = [child, *written[child]]
        told = [name for name in names if name not in key and count(*key, name) == count(*key)]
        if told or count(*key) < count(child) * count(*written[child]):
            for parent in written[child] + told:
                nest(child, parent)
    return {
        child: [name for name in codes if name in found[child]] for child in codes if found[child]
    }


def needed_with(fixed: Fixed, parents: Parents, names: list[str]) -> list[str]:
    """The further factors without which a level of `names` is ambiguous: block 1 of which site?"""
    codes = _codes(fixed)
    known = [codes[name] for name in names if name in codes]
    return [
        parent
        for parent in _above(parents, names)
        if _count([*known, codes[parent]]) > _count(known)
    ]


def nested_means(fixed: Fixed, parents: Parents, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The combinations of these factors' levels that exist, as codes, and each one's row of L.

    A nested factor's levels share the weight of the level that they are in, so a site with two
    blocks counts as much as one with four.
    """
    cells, weight = _cells(fixed, parents, names)
    combinations, row = np.unique(cells[names].to_numpy(), axis=0, return_inverse=True)
    weight = weight / np.bincount(row, weight)[row]
    columns = [_average(fixed, piece, cells, row, weight) for piece in fixed.pieces]
    return combinations, np.hstack(columns)


def _codes(fixed: Fixed) -> dict[str, np.ndarray]:
    """Each row's level of the factors that means average over."""
    return {name: f.values for name, f in fixed.factors.items() if not f.typical.size}


def _count(columns: list[np.ndarray]) -> int:
    """How many combinations of these codes occur."""
    cell = columns[0]
    for codes in columns[1:]:
        cell = pd.factorize(cell * (codes.max() + 1) + codes)[0]
    return int(cell.max()) + 1


def _above(parents: Parents, names: list[str]) -> list[str]:
    every = dict.fromkeys(parent for name in names for parent in parents.get(name, ()))
    return [parent for parent in every if parent not in names]


def _cells(fixed: Fixed, parents: Parents, names: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Every cell of `names` and of the factors in a nesting, and its weight."""
    codes, given = pd.DataFrame(_codes(fixed)), {*names, *_above(parents, names)}
    cells, weight = pd.DataFrame(index=[0]), np.ones(1)
    for name in TopologicalSorter(dict.fromkeys(names, ()) | parents).static_order():
        cells = cells.assign(_weight=weight)
        if name in parents:
            within = parents[name]
            levels = codes[[*within, name]].drop_duplicates()
            levels["_among"] = levels.groupby(within)[name].transform("size")
            _check_size(len(cells) * levels["_among"].mean(), names)
            cells = cells.merge(levels, "inner" if name in given else "left", within)
            # An empty cell of crossed parents stays in, so that a mean that needs it has no value.
            cells = cells.fillna({name: 0, "_among": 1}).astype({name: int})
            among = cells.pop("_among").to_numpy()
        else:
            among = len(fixed.factors[name].levels or ())
            _check_size(len(cells) * among, names)
            cells = cells.merge(pd.DataFrame({name: range(among)}), "cross")
        weight = cells.pop("_weight").to_numpy() / among
    return cells, weight


def _check_size(cells: float, names: list[str]) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the means of {listing(names)} cover more than {MAX_CELLS:,} cells.")


def _average(
    fixed: Fixed, piece: Piece, cells: pd.DataFrame, row: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The piece's columns, averaged over the cells of each row."""
    slowest_first = list(piece.reduced)[::-1]
    joint = [name for name in slowest_first if name in cells]
    shape = [row.max() + 1, *(len(fixed.factors[name].levels or ()) for name in joint)]
    place = np.ravel_multi_index([row, *(cells[name].to_numpy() for name in joint)], shape)
    shares = np.bincount(place, weight, np.prod(shape)).reshape(shape)
    for axis, name in enumerate(slowest_first, 1):
        factor = fixed.factors[name]
        if name in joint:
            shares = np.moveaxis(shares, axis, -1)
        elif factor.typical.size:
            shares = shares[..., None] * factor.typical[0]
        else:
            size = len(factor.levels or ())
            shares = shares[..., None] * np.full(size, 1 / size)
        if piece.reduced[name]:
            shares = shares @ factor.coding
        shares = np.moveaxis(shares, -1, axis)
    return shares.reshape(len(shares), -1)
