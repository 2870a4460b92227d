"""Several relations on the same nodes, and a partition of those nodes, aligned by name."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from methodsim.concor.splitting import MAX_NODES
from methodsim.core.errors import InputError, listing, suggest
from methodsim.stats.networks import Network, as_network, counts_rows, is_graph, mismatch, positions

T = TypeVar("T")


class PerRelation(tuple[T, ...]):
    """A tuple with an item per relation, which can also be looked up by the relation's name."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, names: Iterable[str], items: Iterable[T]) -> Self:
        made = cls(items)
        made.names = tuple(names)
        return made

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"there is no relation {key!r}. {suggest(key, self.names)}")
        return super().__getitem__(self.names.index(key))

    def items(self) -> list[tuple[str, T]]:
        return list(zip(self.names, self, strict=True))

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}:\n{item!r}" for name, item in self.items())


class Relations(NamedTuple):
    ties: np.ndarray  # (relation, sender, receiver), with a zero diagonal
    nodes: pd.Index
    names: tuple[str, ...]


def as_relations(data: Any) -> Relations:
    """One network, a list of them, or a mapping from names to them."""
    if isinstance(data, Relations):
        return data
    given = _by_name(data)
    if not given:
        raise InputError("there are no relations.")
    networks = {name: as_network(item, name) for name, item in given.items()}
    lead = next((name for name in networks if networks[name].named), next(iter(networks)))
    nodes = networks[lead].nodes
    if not nodes:
        raise InputError(f"{lead} has no nodes.")
    if len(nodes) > MAX_NODES:
        raise InputError(f"{lead} has {len(nodes):,} nodes; the limit is {MAX_NODES:,}.")
    ties = np.empty((len(networks), len(nodes), len(nodes)))
    by_position, reordered = [], []
    for matrix, (name, network) in zip(ties, networks.items(), strict=True):
        # A frame's default labels are names too, if the others go by the same ones.
        labelled = network.named or isinstance(given[name], pd.DataFrame)
        order = positions(nodes, network.nodes) if labelled else None
        if order is None and (network.named or len(network.nodes) != len(nodes)):
            raise different_nodes({lead: networks[lead], name: network})
        if order is None:
            by_position.append(name)
        if order is None or order == sorted(order):
            matrix[:] = network.matrix
        else:
            reordered.append(name)
            matrix[:] = network.matrix[np.ix_(order, order)]
        np.fill_diagonal(matrix, 0)
    if by_position and reordered:
        raise InputError(
            f"{by_position[0]} has no node names, and {lead} and {reordered[0]} list theirs in "
            "different orders. Name its nodes."
        )
    ties.flags.writeable = False
    return Relations(ties, pd.Index(nodes, name="node", tupleize_cols=False), tuple(networks))


def different_nodes(pair: Mapping[str, Network]) -> InputError:
    (a, first), (b, second) = pair.items()
    detail = f"{len(first.nodes)} and {len(second.nodes)} of them"
    if first.named and second.named:
        detail = mismatch({a: first.nodes, b: second.nodes})
    return InputError(f"{a} and {b} are on different nodes ({detail}).")


def as_blocks(partition: Any, nodes: pd.Index) -> pd.Series:
    """A block per node: from a mapping or Series by name, or from a list in the nodes' order."""
    if isinstance(partition, Mapping):
        partition = pd.Series(list(partition.values()), list(partition))
    elif isinstance(partition, pd.Series):
        if counts_rows(partition.index) and positions(list(nodes), range(len(partition))) is None:
            partition = partition.array
    elif isinstance(partition, str) or not isinstance(partition, Iterable):
        raise InputError("the partition must give a block for each node, as a list or by name.")
    if isinstance(partition, pd.Series):
        partition = partition.array[places(nodes, list(partition.index), "the partition")]
    labels = partition if isinstance(partition, pd.Categorical) else list(partition)
    if len(labels) != len(nodes) or not all(isinstance(label, Hashable) for label in labels):
        raise InputError(
            f"the partition must give one block for each of the {len(nodes)} nodes, "
            f"but it has {len(labels)} entries."
        )
    blocks = pd.Series(labels, nodes, name="block")
    if blocks.isna().any():
        raise InputError(f"the partition gives no block for {listing(nodes[blocks.isna()])}.")
    return blocks


def places(nodes: pd.Index, among: Sequence[Hashable], name: str) -> list[int]:
    """Where each of `nodes` stands in `among`, which must hold the same ones."""
    if (order := positions(list(nodes), among)) is None:
        detail = mismatch({"the network": list(nodes), name: among}) or "some are repeated"
        raise InputError(f"{name} has other nodes than the network ({detail}).")
    return order


def _by_name(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping | PerRelation):
        named = {str(name): item for name, item in data.items()}
        if len(named) < len(data):
            raise InputError("two relations have the same name.")
        return named
    return {f"relation {i}": item for i, item in enumerate(data if _several(data) else [data], 1)}


def _several(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 3
    if isinstance(data, Network) or not isinstance(data, list | tuple):
        return False
    if not data or is_graph(data[0]) or getattr(data[0], "ndim", 0) == 2:
        return True
    # Nested lists: a matrix's first row holds numbers, and a list's first matrix holds rows.
    return isinstance(data[0], list | tuple) and bool(data[0]) and np.ndim(data[0][0]) > 0
