"""A table of pairs of nodes, whose columns are covariates of the ties."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, suggest
from methodsim.reading import networks
from methodsim.reading.networks import NetworkOptions
from methodsim.reading.sheet import Sheet
from methodsim.stats.networks import Network

Key = tuple[str, str]  # a network's name, and its wave or ""


class Layout(NamedTuple):
    """How the table of pairs is laid out."""

    group: str | None  # the column that names the networks
    wave: str | None  # and the waves, if the table has it
    only: str  # the network's name if there is no `group`
    unlisted: float | None  # the value of a pair without a row; None if each must have one


def read_pairs(
    sheet: Sheet,
    options: NetworkOptions,
    layout: Layout,
    names: Sequence[str],
    found: Mapping[Key, Network],
) -> dict[str, dict[Key, np.ndarray]]:
    """For each of the columns `names`, each network's matrix in the order of its nodes.

    A row stands for both directions if ties are undirected, or if the table lists every pair just
    once. The rows of a node that is absent from a wave are passed over there.
    """
    pairs = networks.read_ends(sheet, options)
    group, wave = layout.group, layout.wave if layout.wave and sheet.has(layout.wave) else None
    pairs["group"] = networks.names_in(sheet, group, group) if group else layout.only
    pairs["wave"] = networks.names_in(sheet, wave, "wave") if wave else ""
    between = (pairs["sender"] != pairs["receiver"]).to_numpy()
    pairs, values = pairs[between], sheet.frame(names)[between]
    for fault, rows in {
        "is repeated": pairs.duplicated(),
        "lacks a value": values.isna().any(axis=1),
    }.items():
        if rows.any():
            raise InputError(f"{sheet.path}, line {rows.idxmax()}: the pair {fault}.")
    _check_nodes(sheet, pairs, found)

    rows_of, table = pairs.groupby(["group", "wave"]).indices, values.to_numpy()
    ends = [pairs[end].to_numpy() for end in ("sender", "receiver")]
    cubes = {}
    for (name, time), network in found.items():
        own, nodes = rows_of.get((name, time if wave else ""), []), pd.Index(network.nodes)
        i, j = (nodes.get_indexer(end[own]) for end in ends)
        present = (i >= 0) & (j >= 0)
        cubes[name, time] = cube = np.full((len(nodes), len(nodes), len(names)), np.nan)
        cube[i[present], j[present]] = table[own][present]
    listed = [~np.isnan(cube[..., 0]) for cube in cubes.values()]
    once = all(((each ^ each.T) | np.eye(len(each), dtype=bool)).all() for each in listed)
    for key, cube in cubes.items():
        if options.directed is False or (once and layout.unlisted is None):
            cube[:] = np.where(np.isnan(cube), cube.transpose(1, 0, 2), cube)
        cube[np.diag_indices(len(cube))] = 0
        if layout.unlisted is not None:
            cube[np.isnan(cube)] = layout.unlisted
        elif len(gaps := np.argwhere(np.isnan(cube[..., 0]))):
            a, b = (found[key].nodes[i] for i in gaps[0])
            raise InputError(
                f"{sheet.path} has no row from {a!r} to {b!r} in network "
                f"{', wave '.join(filter(None, key))!r}. List every pair, or give the value of "
                "the others as `unlisted_pairs`."
            )
    return {name: {key: c[..., k] for key, c in cubes.items()} for k, name in enumerate(names)}


def _check_nodes(sheet: Sheet, pairs: pd.DataFrame, found: Mapping[Key, Network]) -> None:
    known: dict[str, set[str]] = {}
    for (name, _), network in found.items():
        known.setdefault(name, set()).update(map(str, network.nodes))
    for line, sender, receiver, name, _ in pairs.itertuples():
        if name not in known:
            raise InputError(
                f"{sheet.path}, line {line}: there is no network {name!r}. {suggest(name, known)}"
            )
        for node in sorted({sender, receiver} - known[name]):
            raise InputError(
                f"{sheet.path}, line {line}: network {name!r} has no node {node!r}. "
                f"{suggest(node, sorted(known[name]))}"
            )
