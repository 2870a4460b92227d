"""One network, from an array, a labelled frame or an igraph graph."""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing

MAX_NODES = 10_000  # a matrix of 800 MB


class Network(NamedTuple):
    """`matrix[i, j]` is the value of the tie from `nodes[i]` to `nodes[j]`; never write to it.

    Values are finite floats, or NaN where a method takes missing ties. Self-ties are kept:
    each method decides what they mean.
    """

    matrix: np.ndarray
    nodes: Sequence[Hashable]  # range(n) if the input names none
    attributes: Mapping[str, np.ndarray] = {}  # a value per node
    directed: bool | None = None  # None if the input does not say

    @property
    def named(self) -> bool:
        return not isinstance(self.nodes, range)


def as_network(data: Any, name: str = "the network", gaps: bool = False) -> Network:
    """`data` as a Network; errors call it `name`. A missing value on the diagonal is 0.

    A frame's columns are put in the order of its rows. A graph gives its vertices' `name`, their
    other attributes, and its edges' `weight`; parallel edges add up. Other missing values are
    an error, unless `gaps` allows them.
    """
    if isinstance(data, Network):
        return data
    if isinstance(data, pd.DataFrame):
        network = _from_frame(data, name)
    elif is_graph(data):
        network = _from_graph(data, name)
    else:
        matrix = _square(data, name)
        network = Network(matrix, range(len(matrix)))
    return network if np.isfinite(network.matrix).all() else _checked(network, name, gaps)


def as_rectangle(data: Any, name: str) -> pd.DataFrame:
    """A two-mode network from an array, a frame or a bipartite graph. Missing ties are NaN."""
    if is_graph(data):
        if "type" not in data.vs.attributes():
            raise InputError(f"{name} is not a bipartite graph: its vertices have no `type`.")
        network, second = as_network(data, name, gaps=True), np.array(data.vs["type"], bool)
        if network.matrix[second == second[:, None]].any():
            raise InputError(f"{name} has ties within a mode.")
        ties = network.matrix + network.matrix.T if network.directed else network.matrix
        return pd.DataFrame(ties, network.nodes, network.nodes).loc[~second, second]
    if isinstance(data, pd.DataFrame):
        rows, columns = _labels(data.index, name, "row"), _labels(data.columns, name, "column")
        frame = pd.DataFrame(_numbers(data, name), rows, columns)
    elif (matrix := _matrix(data, name)).ndim == 2:
        frame = pd.DataFrame(matrix)
    else:
        raise InputError(f"{name} is not a matrix: its shape is {matrix.shape}.")
    if np.isinf(frame.to_numpy()).any():
        raise InputError(f"{name} has an infinite tie.")
    return frame


def is_graph(data: Any) -> bool:
    # Whoever holds a graph has imported igraph; nobody else should wait for it.
    return "igraph" in sys.modules and isinstance(data, sys.modules["igraph"].Graph)


def counts_rows(labels: pd.Index) -> bool:
    """Whether these are the labels that pandas gives when it is given none."""
    return isinstance(labels, pd.RangeIndex) and (labels.start, labels.step) == (0, 1)


def check_size(n: int, name: str) -> None:
    if n > MAX_NODES:
        raise InputError(f"{name} has {n:,} nodes; the limit is {MAX_NODES:,}.")


def positions(nodes: Sequence[Hashable], among: Sequence[Hashable]) -> list[int] | None:
    """Where each of `nodes` stands in `among`; None unless both hold the same names.

    Names are compared as text, since a file's header is text where its first column is numbers.
    """
    place = {str(node): position for position, node in enumerate(among)}
    found = [place.get(str(node), -1) for node in nodes]
    return found if sorted(found) == list(range(len(among))) else None


def mismatch(sides: Mapping[str, Sequence[Hashable]]) -> str:
    """For a message: the names that only one of two `sides` has."""
    (a, in_a), (b, in_b) = ((side, dict.fromkeys(map(str, sides[side]))) for side in sides)
    only = {a: [x for x in in_a if x not in in_b], b: [x for x in in_b if x not in in_a]}
    return "; ".join(f"only in {side}: {listing(names)}" for side, names in only.items() if names)


def _matrix(data: Any, name: str, shape: str = "a matrix") -> np.ndarray:
    if hasattr(data, "toarray"):  # one of scipy's sparse matrices
        check_size(max(data.shape), name)
        data = data.toarray()
    elif isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        return np.asarray(data, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be {shape} of numbers, a data frame or an igraph graph."
        ) from None


def _square(data: Any, name: str) -> np.ndarray:
    matrix = _matrix(data, name, "a square matrix")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} is not a square matrix: its shape is {matrix.shape}.")
    return matrix


def _from_frame(frame: pd.DataFrame, name: str) -> Network:
    rows, columns = _labels(frame.index, name, "row"), _labels(frame.columns, name, "column")
    order = positions(rows, columns)
    both_named = not (isinstance(rows, range) or isinstance(columns, range))
    if len(rows) != len(columns) or (order is None and both_named):
        shape = f"is not square: it has {len(rows)} rows and {len(columns)} columns"
        fault = shape if len(rows) != len(columns) else "has row and column labels that disagree"
        detail = f" ({mismatch({'rows': rows, 'columns': columns})})" if both_named else ""
        raise InputError(f"{name} {fault}{detail}.")
    values = _numbers(frame, name)
    if order is None:
        return Network(values, columns if isinstance(rows, range) else rows)
    in_order = order == sorted(order)
    return Network(values if in_order else values[:, order], rows)


def _numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    try:
        return frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        words = frame.select_dtypes(exclude=["number", "bool"]).columns
        raise InputError(f"{name} holds more than numbers, in columns {listing(words)}.") from None


def _labels(labels: pd.Index, name: str, what: str) -> Sequence[Hashable]:
    if counts_rows(labels):
        return range(len(labels))
    return _distinct(labels.tolist(), name, what)


def _distinct(labels: list[Any], name: str, what: str) -> list[Any]:
    if repeated := [label for label, count in Counter(map(str, labels)).items() if count > 1]:
        raise InputError(f"{name} has more than one {what} named {listing(repeated)}.")
    return labels


def _from_graph(graph: Any, name: str) -> Network:
    n = graph.vcount()
    check_size(n, name)
    columns = {key: graph.vs[key] for key in graph.vs.attributes()}
    nodes = _distinct(columns.pop("name"), name, "vertex") if "name" in columns else range(n)
    senders, receivers = np.array(graph.get_edgelist(), dtype=int).reshape(-1, 2).T
    try:
        weights = np.array(graph.es["weight"] if graph.is_weighted() else 1, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} has edge weights that are not numbers.") from None
    matrix = np.zeros((n, n))
    np.add.at(matrix, (senders, receivers), weights)
    if not graph.is_directed():
        np.add.at(matrix, (receivers, senders), np.where(senders == receivers, 0, weights))
    attributes = {key: pd.Series(values).to_numpy() for key, values in columns.items()}
    return Network(matrix, nodes, attributes, graph.is_directed())


def _checked(network: Network, name: str, gaps: bool) -> Network:
    matrix = network.matrix.copy()
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal(), posinf=0, neginf=0))
    if (faults := np.isinf(matrix) if gaps else ~np.isfinite(matrix)).any():
        i, j = np.unravel_index(faults.argmax(), faults.shape)
        fault = "missing; write 0 for no tie" if np.isnan(matrix[i, j]) else "infinite"
        raise InputError(
            f"{name}: the tie from {network.nodes[i]!r} to {network.nodes[j]!r} is {fault}."
        )
    return network._replace(matrix=matrix)
