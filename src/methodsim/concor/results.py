"""A blockmodel, CONCOR's blockmodel, and a reduced network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from methodsim.concor import images
from methodsim.concor.relations import PerRelation, Relations, as_blocks, places
from methodsim.concor.splitting import isolates
from methodsim.core.arguments import check_choice
from methodsim.core.errors import InputError, listing
from methodsim.reporting.text import plain
from methodsim.stats.networks import counts_rows, is_graph

if TYPE_CHECKING:
    from collections.abc import Iterable

    import igraph
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Reduced:
    """One relation's reduced network. Rows send and columns receive."""

    relation: str
    connect: str
    matrix: pd.DataFrame  # 1 where two blocks are linked, else 0
    values: pd.DataFrame  # what the rule compares with the threshold
    threshold: float  # the same value for the whole network
    sizes: pd.Series
    isolated: pd.Series  # whether a block holds only isolates

    def summary(self) -> str:
        return (
            f"Reduced network of {self.relation} by {self.connect} "
            f"(threshold {self.threshold:.3f})\n{plain(self.matrix)}"
        )

    def plot(self) -> Figure:
        from methodsim.concor.figures import blockmodels

        return blockmodels.reduced_network(self)

    def __repr__(self) -> str:
        return (
            f"<concor.Reduced {self.relation} by {self.connect}: {len(self.matrix)} blocks, "
            f"{self.matrix.to_numpy().sum()} links, threshold {self.threshold:.3g}>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Blockmodel:
    """Relations under a partition. What is given per relation goes by position or by name."""

    relations: Relations
    blocks: pd.Series  # each node's block, in input order

    @cached_property
    def sizes(self) -> pd.Series:
        codes, labels = self._coded
        return pd.Series(np.bincount(codes), labels, name="size")

    @cached_property
    def codes(self) -> np.ndarray:
        """Each node's block, as a position in `sizes`."""
        return self._coded[0]

    @cached_property
    def isolates(self) -> pd.Index:
        """The nodes without a tie in any relation."""
        return self.blocks.index[isolates(self.relations.ties)]

    @cached_property
    def isolated(self) -> pd.Series:
        """Whether each block holds only isolates."""
        tied = np.bincount(self.codes, ~isolates(self.relations.ties))
        return pd.Series(tied == 0, self.sizes.index, name="isolated")

    @cached_property
    def permuted(self) -> PerRelation[pd.DataFrame]:
        """The ties, with the nodes in the order of their blocks."""
        order = self.codes.argsort(kind="stable")
        nodes = self.blocks.index[order]
        return self._each(
            pd.DataFrame(matrix[np.ix_(order, order)], nodes, nodes.rename(None), copy=False)
            for matrix in self.relations.ties
        )

    @cached_property
    def block_density(self) -> PerRelation[pd.DataFrame]:
        """The mean tie value from block to block; NaN from a single node to itself."""
        return self._each(
            self._frame(images.densities(matrix, self.codes)) for matrix in self.relations.ties
        )

    @cached_property
    def rsquared(self) -> pd.Series:
        """The share of each relation's variance that the blocks explain."""
        shares = [images.explained(matrix, self.codes) for matrix in self.relations.ties]
        return pd.Series(shares, pd.Index(self.relations.names, name="relation"), name="rsquared")

    def reduced(self, connect: str = "density", partition: Any = None) -> PerRelation[Reduced]:
        """Which blocks are linked, under these blocks or another `partition` of the nodes.

        `connect` is density, degree, scaled_degree, degree_by_sender_size or
        degree_by_receiver_size. Valued ties enter with their values, so by density two blocks
        are linked when their mean is positive and reaches the whole relation's.
        """
        if partition is not None:
            blocks = as_blocks(partition, self.relations.nodes)
            return Blockmodel(self.relations, blocks).reduced(connect)
        check_choice("rule", connect, images.RULES)
        found = []
        for name, matrix in zip(self.relations.names, self.relations.ties, strict=True):
            image = images.image(*images.count(matrix, self.codes), images.RULES[connect])
            links, values = self._frame(image.links.astype(int)), self._frame(image.values)
            found.append(
                Reduced(name, connect, links, values, image.threshold, self.sizes, self.isolated)
            )
        return self._each(found)

    def annotate(self, graph: igraph.Graph, attribute: str = "block") -> igraph.Graph:
        """Put the blocks on `graph` as a vertex attribute, matching any names, and return it."""
        if not is_graph(graph):
            raise InputError(f"annotate needs an igraph graph, not a {type(graph).__name__}.")
        nodes, order = self.blocks.index, np.arange(len(self.blocks))
        if graph.is_named() and not counts_rows(nodes):
            order = np.argsort(places(nodes, graph.vs["name"], "the graph"))
        elif graph.vcount() != len(nodes):
            raise InputError(f"the graph has {graph.vcount()} vertices, not {len(nodes)}.")
        graph.vs[attribute] = self.blocks.iloc[order].tolist()
        return graph

    def to_igraph(self) -> PerRelation[igraph.Graph]:
        """Directed graphs, with each vertex's `name` and `block` and each edge's `weight`."""
        import igraph

        vertices = {"name": self.blocks.index.tolist(), "block": self.blocks.tolist()}
        return self._each(
            igraph.Graph(
                len(matrix),
                np.argwhere(matrix).tolist(),
                directed=True,
                vertex_attrs=vertices,
                edge_attrs={"weight": matrix[matrix != 0].tolist()},
            )
            for matrix in self.relations.ties
        )

    def members(self, most: int = 30) -> pd.DataFrame:
        """A row per block, with its size and its first `most` nodes."""
        names = [listing(self.blocks.index[self.codes == k], most) for k in range(len(self.sizes))]
        return self.sizes.to_frame().assign(nodes=names)

    def summary(self) -> str:
        parts = [f"{self._title()}\n{plain(self.members(8))}"]
        for name, density in self.block_density.items():
            share = self.rsquared[name]
            explained = "no variance to explain" if np.isnan(share) else f"R² = {share:.3f}"
            parts.append(f"Block densities of {name} ({explained})\n{plain(density)}")
        return "\n\n".join(parts)

    def plot(self, kind: str = "all", connect: str = "density") -> Figure:
        """The `sociogram`, the permuted `matrix`, the `reduced` network, or `all` three."""
        from methodsim.concor.figures import blockmodels

        return blockmodels.blockmodel(self, kind, connect)

    def __repr__(self) -> str:
        return f"<concor.{self._title()}>"

    def _title(self) -> str:
        return (
            f"{type(self).__name__} of {listing(self.relations.names)}: "
            f"{len(self.blocks)} nodes in {len(self.sizes)} block(s)"
        )

    @cached_property
    def _coded(self) -> tuple[np.ndarray, pd.Index]:
        codes, labels = self.blocks.factorize(sort=True)
        return codes, pd.Index(labels.tolist(), name="block", tupleize_cols=False)

    def _frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self._coded[1], self._coded[1].rename(None))

    def _each(self, items: Iterable[Any]) -> PerRelation[Any]:
        return PerRelation.of(self.relations.names, items)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Blockmodel):
    """CONCOR's blockmodel. Blocks are numbered from 1, and isolates form the last."""

    splits: int
    converged: bool
    notes: tuple[str, ...]  # the warnings that the fit gave

    def summary(self) -> str:
        return "\n\n".join([super().summary(), *self.notes])
