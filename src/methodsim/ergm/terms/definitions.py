"""Every term, defined once. Observed statistics and enumeration both derive from this table.

A structural term maps a stack of adjacency matrices to its value in each. Its `scope` says how
that value splits into local parts, which enumeration tabulates by calling the same function:

    dyad, triad   a sum over pairs or triples of nodes, of the term on those nodes alone
    node          a part per node (returned as such) that depends on that node's ties
    partners      a part per tie (likewise) that depends on the two-paths between its ends

An attribute term has the scope `tie`: it maps a sender's and a receiver's values to a weight.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import comb

Scope = Literal["tie", "dyad", "triad", "node", "partners"]
Count = Callable[[np.ndarray, Any], np.ndarray]


class Definition(NamedTuple):
    scope: Scope
    directed: Count | None
    undirected: Count | None
    takes: Literal["nothing", "count", "decay", "number", "category", "levels"] = "nothing"


def _total(y: np.ndarray) -> np.ndarray:
    return y.sum(axis=(1, 2))


def _paths(y: np.ndarray) -> np.ndarray:
    """At [i, j], the number of nodes k with i→k→j."""
    ties = y.astype(float)
    return ties @ ties


def _ttriple(y: np.ndarray, _: None) -> np.ndarray:
    return _total(_paths(y) * y)


def _ctriple(y: np.ndarray, _: None) -> np.ndarray:
    return _total(_paths(y) * y.mT) / 3


def _twopath(y: np.ndarray, _: None) -> np.ndarray:
    return (y.sum(axis=1) * y.sum(axis=2)).sum(axis=1) - _total(y & y.mT)


def _balance(y: np.ndarray, _: None) -> np.ndarray:
    mutual, null = y & y.mT, ~(y | y.mT | np.eye(y.shape[1], dtype=bool))
    return _total(_paths(mutual) * mutual) / 6 + _total(_paths(null) * mutual) / 2


def _gwesp(y: np.ndarray, decay: float) -> np.ndarray:
    # e^a (1 − (1 − e^−a)^s) as a geometric sum, which is exact at a = 0 and for large a.
    n = y.shape[1]
    worth = np.append(0, np.cumsum((-math.expm1(-decay)) ** np.arange(n)))
    return (worth[_paths(y).astype(int)] * y)[:, ~np.eye(n, dtype=bool)]


def _gwesp_undirected(y: np.ndarray, decay: float) -> np.ndarray:
    senders, receivers = np.nonzero(~np.eye(y.shape[1], dtype=bool))
    return _gwesp(y, decay)[:, senders < receivers]


def _stars(axis: int) -> Count:
    return lambda y, k: comb(np.arange(y.shape[1]), k).round()[y.sum(axis=axis)]


def _degree(axis: int) -> Count:
    return lambda y, degree: y.sum(axis=axis) == degree


def _isolates(y: np.ndarray, _: None) -> np.ndarray:
    return y.sum(axis=1) + y.sum(axis=2) == 0


TERMS = {
    "edges": Definition("dyad", lambda y, _: _total(y), lambda y, _: _total(y) / 2),
    "mutual": Definition("dyad", lambda y, _: _total(y & y.mT) / 2, None),
    "asymmetric": Definition("dyad", lambda y, _: _total(y & ~y.mT), None),
    "ttriple": Definition("triad", _ttriple, None),
    "ctriple": Definition("triad", _ctriple, None),
    "triangle": Definition(
        "triad", lambda y, _: _ttriple(y, _) + _ctriple(y, _), lambda y, _: _ttriple(y, _) / 6
    ),
    "twopath": Definition("triad", _twopath, lambda y, _: _twopath(y, _) / 2),
    "balance": Definition("triad", _balance, _balance),
    "isolates": Definition("node", _isolates, _isolates),
    "istar": Definition("node", _stars(1), None, "count"),
    "ostar": Definition("node", _stars(2), None, "count"),
    "kstar": Definition("node", None, _stars(1), "count"),
    "idegree": Definition("node", _degree(1), None, "count"),
    "odegree": Definition("node", _degree(2), None, "count"),
    "degree": Definition("node", None, _degree(1), "count"),
    "gwesp": Definition("partners", _gwesp, _gwesp_undirected, "decay"),
    "nodematch": Definition("tie", np.equal, np.equal, "category"),
    "nodefactor": Definition("tie", np.add, np.add, "levels"),
    "nodeofactor": Definition("tie", lambda sender, _: sender, None, "levels"),
    "nodeifactor": Definition("tie", lambda _, receiver: receiver, None, "levels"),
    "nodecov": Definition("tie", np.add, np.add, "number"),
    "nodeocov": Definition("tie", lambda sender, _: sender, None, "number"),
    "nodeicov": Definition("tie", lambda _, receiver: receiver, None, "number"),
    "absdiff": Definition("tie", lambda a, b: abs(a - b), lambda a, b: abs(a - b), "number"),
    "diff": Definition("tie", np.subtract, None, "number"),
}


class Levels(NamedTuple):
    """Which of an attribute's sorted levels a term asks for; all of them if both are empty."""

    positions: tuple[int, ...] = ()  # from 1, as in R; negative ones are left out
    values: tuple[Any, ...] = ()


class Term(NamedTuple):
    """One statistic of a model. A term with `levels` stands for one term with each `level`."""

    name: str
    directed: bool
    argument: Any = None  # a count, a decay, or an attribute's name
    level: Any = None
    by_size: int | Literal["size", "log(size)"] | None = None  # an int: only at that size
    levels: Levels | None = None

    @property
    def definition(self) -> Definition:
        return TERMS[self.name]

    @property
    def scope(self) -> Scope:
        return TERMS[self.name].scope

    @property
    def function(self) -> Count:
        if self.name == "nodematch" and self.level is not None:
            return np.multiply  # both ends are at that level
        function = self.definition.directed if self.directed else self.definition.undirected
        assert function
        return function

    @property
    def label(self) -> str:
        """As R's ergm labels it."""
        takes = self.definition.takes
        if takes == "count":
            label = f"{self.name}{self.argument}"
        elif takes == "decay":
            kind = ".OTP" if self.directed else ""
            label = f"{self.name}{kind}.fixed.{self.argument:.15g}"
        else:
            parts = [self.name, "t-h" if self.name == "diff" else None, self.argument, self.level]
            label = ".".join(_text(part) for part in parts if part is not None)
        if isinstance(self.by_size, int):
            return f"{label}:size{self.by_size}"
        return f"{label}:{self.by_size}" if self.by_size else label

    def multiplier(self, size: int) -> float:
        if self.by_size is None:
            return 1.0
        if isinstance(self.by_size, int):
            return float(size == self.by_size)
        return size if self.by_size == "size" else math.log(size)


def structural(terms: Sequence[Term], y: np.ndarray) -> np.ndarray:
    """(graphs, terms) for a Boolean stack `y`, with 0 for the attribute terms."""
    values = np.zeros((len(y), len(terms)))
    for j, term in enumerate(terms):
        if term.scope != "tie" and (multiplier := term.multiplier(y.shape[1])):
            parts = term.function(y, term.argument)
            values[:, j] = multiplier * (parts if parts.ndim == 1 else parts.sum(axis=1))
    return values


def tie_weights(
    terms: Sequence[Term], size: int, senders: np.ndarray, receivers: np.ndarray
) -> np.ndarray:
    """What a tie adds to each attribute term, from its ends' values (..., terms); 0 for others."""
    weights = np.zeros(np.broadcast_shapes(senders.shape, receivers.shape))
    for j, term in enumerate(terms):
        if term.scope == "tie":
            weight = term.function(senders[..., j], receivers[..., j])
            weights[..., j] = term.multiplier(size) * weight
    return weights


def dependent(terms: Sequence[Term], size: int) -> list[int]:
    """The positions of the terms that make dyads depend on each other at this size."""
    separable = ("tie", "dyad")
    return [j for j, t in enumerate(terms) if t.scope not in separable and t.multiplier(size)]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value)
