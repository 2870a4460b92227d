"""An edge list of networks that were seen in waves, with its node table."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.reading import networks
from methodsim.reading.networks import Attribute, NetworkOptions
from methodsim.reading.sheet import Sheet
from methodsim.stats.networks import Network

Panels = dict[str, dict[str, Network | None]]  # by network and wave; None if it was not seen


def read_waves(
    sheet: Sheet,
    options: NetworkOptions,
    group: str | None,
    wave: str,
    order: Sequence[str],
    attributes: Iterable[Attribute],
) -> tuple[Panels, list[str]]:
    """Each network's waves in the order of time, and notes for the report.

    Args:
        sheet: The edge list.
        options: They name the node table. If it has the column `wave`, it says who was there in
            each wave; otherwise every node was there throughout.
        group: The column that names the networks; None if there is one.
        wave: The column that names the waves.
        order: The waves' names in the order of time, if they do not show it themselves.
        attributes: The columns of the node table that are needed.
    """
    if not options.nodes:
        raise InputError("waves need a table of all nodes as `nodes`, which says who was there.")
    ties, notes = networks.read_ties(sheet, options, group, wave)
    table = networks.node_table(options, notes)
    tie_waves = networks.names_in(sheet, wave, "wave")
    ties["owner"] = ties["group"] = _key(ties["group"], tie_waves)
    networks.check_ties(ties, sheet.path, "network", options.directed is not False)

    names = networks.names_in(table, group, group) if group else sheet.path.stem
    if table.has(wave):
        node_waves, rows = networks.names_in(table, wave, "wave"), np.arange(len(table.lines))
        times = _in_time(table, wave, order)
        nodes = networks.listed_nodes(table, options, _key(names, node_waves))
    else:
        times = _in_time(sheet, wave, order)
        nodes = networks.listed_nodes(table, options, names)
        rows = np.tile(np.arange(len(nodes)), len(times))
    values = {each.name: networks.attribute_in(table, each, nodes)[rows] for each in attributes}
    panels = pd.Series(names, nodes.index).unique()
    if not table.has(wave):
        nodes = pd.concat(nodes.assign(owner=_key(nodes["owner"], time)) for time in times)
        if (silent := ~nodes["owner"].isin(ties["owner"])).any():
            raise InputError(
                f"{sheet.path} has no row for {nodes['owner'][silent].iloc[0]!r}. Was it without "
                f"ties, or not seen? Give the node table the column {wave!r}, with a row for each "
                "node in each wave in which it was seen."
            )
    found, remarks = networks.assemble(ties, nodes, values, sheet.path, options, "network")
    notes += [*remarks, f"The waves are, in order: {listing(times, 20)}."]
    return {name: {time: found.get(_key(name, time)) for time in times} for name in panels}, notes


def _key(network: pd.Series | str, wave: pd.Series | str) -> pd.Series:
    return network + ", wave " + wave


def _in_time(sheet: Sheet, wave: str, order: Sequence[str]) -> list[str]:
    """The waves' labels in order: as given, by a factor's levels, or by their numbers or dates."""
    labels = networks.names_in(sheet, wave, "wave").drop_duplicates()
    if order:
        if len(set(order)) < len(order):
            raise InputError("`waves` names a wave twice.")
        if len(other := labels[~labels.isin(order)]):
            raise InputError(
                f"{sheet.path}, line {other.index[0]}: the wave {other.iloc[0]!r} is not among "
                f"`waves`. {suggest(other.iloc[0], order)}"
            )
        return list(order)
    values = sheet.values(wave)[labels.index]
    if isinstance(values.dtype, pd.CategoricalDtype):
        # An unordered factor's levels may be in no other order than the alphabet's.
        values = values.cat.codes if values.cat.ordered else labels
    if pd.api.types.is_string_dtype(values):
        parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", label) for label in labels]
        if not all(parts) or len({part.group(1, 3) for part in parts if part}) > 1:
            raise InputError(
                f"{sheet.path}: the waves {listing(labels)} do not show their order in time. List "
                "them in order under `waves`."
            )
        values = pd.Series([int(part[2]) for part in parts if part], labels.index)
    if values.duplicated().any():
        twins = labels[values.duplicated(keep=False)]
        raise InputError(f"{sheet.path}: are the waves {listing(twins)} one? Spell them alike.")
    return labels[values.sort_values().index].tolist()
