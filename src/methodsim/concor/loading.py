"""The CONCOR analysis's options, and the relations in the files that they name."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import Field

from methodsim.concor.images import Connect
from methodsim.concor.relations import Relations, as_relations, different_nodes
from methodsim.concor.splitting import CUTOFF, MAX_ITER
from methodsim.core.analysis import DataFile
from methodsim.core.errors import InputError, listing, suggest
from methodsim.reading import Sheet, read_sheet
from methodsim.reading.networks import NetworkOptions, is_edge_list, read_edge_list, read_matrix
from methodsim.stats.networks import Network, positions

MAX_RELATIONS = 50


class Options(NetworkOptions):
    data: DataFile | tuple[DataFile, ...] | dict[str, DataFile] = Field(
        description=(
            "An edge list or a labelled adjacency matrix; or several, as a list or by the "
            "relations' names."
        )
    )
    sheets: tuple[str, ...] = Field(
        (), description="A workbook's sheets, if it holds a relation on each."
    )
    relation: str | None = Field(
        None, description="The edge list's column of relations; by default `relation`, if any."
    )
    relations: tuple[str, ...] = Field((), description="The relations to use; by default, all.")
    splits: int = Field(2, ge=1, le=8, description="How many times every block is split in two.")
    connect: Connect = Field("density", description="The rule for the reduced networks' figure.")
    cutoff: float = Field(
        CUTOFF, gt=0, lt=1, description="A split ends when every correlation is stronger than this."
    )
    max_iter: int = Field(MAX_ITER, ge=1, le=10_000, description="Or after this many rounds.")


def load(options: Options) -> tuple[Relations, list[str]]:
    """The relations, aligned by their nodes' names, and notes for the report."""
    networks: dict[str, Network] = {}
    files: dict[str, str] = {}
    notes = []
    for given, sheet in _sheets(options):
        file = str(sheet.path)
        found, remarks = _read(sheet, given, options)
        notes += remarks
        for name, network in found.items():
            if name in networks:
                raise InputError(
                    f"{files[name]} and {file} both give a relation {name!r}. "
                    "Name the files under `data`, as in {advice: a.csv, friendship: b.csv}."
                )
            networks[name], files[name] = network, file
    if not networks:
        raise InputError("`data` names no file.")
    for name in options.relations:
        if name not in networks:
            raise InputError(f"relations: there is no {name!r}. {suggest(name, networks)}")
    networks = {name: networks[name] for name in options.relations or networks}
    if len(networks) > MAX_RELATIONS:
        raise InputError(
            f"there are {len(networks):,} relations ({listing(networks, 3)}); the limit is "
            f"{MAX_RELATIONS}. Check `relation`, or choose some under `relations`."
        )
    first = next(iter(networks))
    for name, network in networks.items():
        if positions(network.nodes, networks[first].nodes) is None:
            raise different_nodes({files[first]: networks[first], files[name]: network})
        if loops := np.count_nonzero(network.matrix.diagonal()):
            notes.append(f"In {name}, {loops} self-tie(s) were ignored.")
    return as_relations(networks), list(dict.fromkeys(notes))


def _sheets(options: Options) -> Iterator[tuple[str, Sheet]]:
    """Each table, with the name of its relation if it has only one."""
    data = (options.data,) if isinstance(options.data, Path) else options.data
    named = list(data.items()) if isinstance(data, dict) else [(path.stem, path) for path in data]
    if options.sheets and (len(named) != 1 or options.sheet):
        raise InputError("`sheets` needs one workbook as `data`, and no `sheet`.")
    for name, path in named:
        for tab in options.sheets:
            sheet = read_sheet(path, options.model_copy(update={"sheet": tab}))
            if sheet.separator:
                raise InputError(f"{path} is not a workbook, so it has no `sheets`.")
            yield tab, replace(sheet, path=Path(f"{path} [{tab}]"))  # for messages
        if not options.sheets:
            yield name, read_sheet(path, options)


def _read(sheet: Sheet, name: str, options: Options) -> tuple[dict[str, Network], list[str]]:
    if is_edge_list(sheet, options) or options.relation:
        column = options.relation or ("relation" if sheet.has("relation") else None)
        networks, notes = read_edge_list(
            sheet, options, column, "relation", intended=options.relations
        )
        return networks if column else {name: networks.popitem()[1]}, notes
    if len(sheet.names) > 1 and not sheet.is_numeric(1):
        raise InputError(
            f"{sheet.path} is not a matrix of numbers. If it is an edge list, set `sender` and "
            f"`receiver` to two of {listing(sheet.names)}."
        )
    if options.nodes or options.weight:
        raise InputError(f"{sheet.path} is a matrix; `nodes` and `weight` are for edge lists.")
    network = read_matrix(sheet)
    if options.directed is False and len(uneven := np.argwhere(network.matrix != network.matrix.T)):
        a, b = (network.nodes[i] for i in uneven[0])
        raise InputError(
            f"{sheet.path}: `directed` is false, but the tie from {a!r} to {b!r} differs from "
            "the one back."
        )
    return {name: network}, [f"{sheet.path}: {note}" for note in sheet.notes]
