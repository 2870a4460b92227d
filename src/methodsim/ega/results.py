"""What the estimators return."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from methodsim.core.errors import listing
from methodsim.reporting.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Structure:
    """A network of partial correlations and its dimensions."""

    network: pd.DataFrame
    membership: pd.Series  # each item's dimension, from 1; missing for an unassigned item
    n_dimensions: int
    decided_by: str  # "sufficiency", "louvain", "leading_eigenvector" or "walktrap"
    tefi: float

    @property
    def unidimensional(self) -> bool:
        """Whether a check found one dimension, and so took walktrap's place."""
        return self.n_dimensions == 1 and self.decided_by != "walktrap"

    @property
    def n_edges(self) -> int:
        return int(np.count_nonzero(self.network.to_numpy())) // 2

    @property
    def edges(self) -> pd.DataFrame:
        """A row per edge, the strongest first."""
        weights, names = self.network.to_numpy(), self.network.index
        i, j = np.nonzero(np.triu(weights))
        table = pd.DataFrame({"a": names[i], "b": names[j], "weight": weights[i, j]})
        return table.sort_values("weight", key=np.abs, ascending=False, ignore_index=True)

    def describe(self) -> str:
        """The finding in a few sentences."""
        size = f"{len(self.network)} items and {_count(self.n_edges, 'edge')}"
        text = f"{_count(self.n_dimensions, 'dimension')} in a network of {size}"
        text += f" (TEFI {self.tefi:z.3f})." if self.n_dimensions else "."
        text += f" {self._reason()}"
        items, unassigned = self.membership.index, self.membership.isna().to_numpy()
        adopted = ~unassigned & ~self.network.to_numpy().any(axis=0)
        if unassigned.any() and self.n_dimensions:
            text += f" Unassigned: {listing(items[unassigned])}."
        if adopted.any():
            text += f" In it without an edge: {listing(items[adopted])}."
        return text

    def _reason(self) -> str:
        if self.decided_by == "sufficiency" and self.n_dimensions:
            return "The sufficiency check decided: the data do not reject a single factor."
        if self.decided_by == "sufficiency":
            return (
                "The sufficiency check decided: the data do not reject that the items are "
                "unrelated, so any edge may be chance."
            )
        if self.decided_by != "walktrap":
            name = "Louvain" if self.decided_by == "louvain" else "leading eigenvector"
            return f"The {name} unidimensionality check decided."
        return "Walktrap decided." if self.n_edges else "The empty network decided."

    def summary(self) -> str:
        groups = self.membership.groupby(self.membership).groups
        lines = [f"{number}: {listing(items, len(items))}" for number, items in groups.items()]
        return "\n".join([self.describe(), "", *lines]).strip()

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.network(self)

    def __repr__(self) -> str:
        dimensions = _count(self.n_dimensions, "dimension")
        return f"<ega.{type(self).__name__} of {len(self.network)} items: {dimensions}>"


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Structure):
    """An Exploratory Graph Analysis."""

    correlations: pd.DataFrame  # after any repair
    correlation: str  # their kind
    repaired: bool
    nobs: int
    penalty: float
    grid_end: str | None  # "smallest" or "largest" if the penalty is that of the 100 tried
    gamma: float
    check: str
    effective_nobs: int  # the sample size in EBIC
    thin_items: tuple[Hashable, ...]  # ordinal, but correlated by their values
    thin_pairs: tuple[tuple[Hashable, Hashable], ...]  # that share unusually few rows
    eganet_membership: pd.Series | None  # by check="louvain"; None if it failed or was not run

    def describe(self) -> str:
        kind = self.correlation.replace("mixed", "polychoric, polyserial and Pearson")
        end = f", the {self.grid_end} tried" if self.grid_end else ""
        repaired = ", repaired" if self.repaired else ""
        method = [
            f"From {kind} correlations of {self.nobs:,} rows{repaired}.",
            *self._allowances(),
            f"EBIC with γ = {self.gamma:g} chose the penalty λ = {self.penalty:.4g}{end}.",
        ]
        return f"{' '.join([super().describe(), *self._comparison()])}\n{' '.join(method)}"

    def _reason(self) -> str:
        if self.check != "sufficiency" or self.decided_by == "sufficiency":
            return super()._reason()
        if self.n_dimensions == 1:
            return f"The data reject that the items are unrelated. {super()._reason()}"
        return f"The data reject both no factor and a single one. {super()._reason()}"

    def _comparison(self) -> Iterator[str]:
        other = self.eganet_membership
        if other is None or other.equals(self.membership):
            return
        found = _count(other.nunique(), "dimension")
        if other.nunique() == self.n_dimensions:
            found += " too, but places some items differently"
        yield f'EGAnet\'s procedure (check "louvain") finds {found}.'

    def _allowances(self) -> Iterator[str]:
        if self.thin_items:
            yield (
                "These items have cells too thin for polychoric correlations, and were treated "
                f"as continuous: {listing(self.thin_items)}."
            )
        if self.thin_pairs:
            pairs = listing((f"{a} × {b}" for a, b in self.thin_pairs), 5)
            yield (
                "These pairs share few rows, so their correlations were drawn towards what the "
                f"other items imply: {pairs}."
            )
        if self.effective_nobs != self.nobs:
            yield f"The average pair shares {self.effective_nobs:,} rows, which is EBIC's n."


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """Shares are of the replicates that did not fail. An unassigned item has no stability."""

    original: Fit
    typical: Structure  # of the replicates' median network
    frequency: pd.Series  # of each number of dimensions
    item_stability: pd.Series
    structural_consistency: pd.Series
    item_dimensions: pd.DataFrame  # how often each item fell in each dimension
    method: str
    n: int
    n_failed: int

    def describe(self) -> str:
        failed = f", of which {self.n_failed} failed" * bool(self.n_failed)
        return f"{self.n:,} {self.method} replicates{failed}. Typical: {self.typical.describe()}"

    def summary(self) -> str:
        items = pd.concat([self.original.membership, self.item_stability], axis=1)
        tables = self.frequency.to_frame(), self.structural_consistency.to_frame(), items
        return "\n\n".join([self.describe(), *map(plain, tables)])

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.item_stability(self)

    def __repr__(self) -> str:
        usual = f"{_count(self.frequency.idxmax(), 'dimension')} in {self.frequency.max():.0%}"
        return f"<ega.Bootstrap: {usual} of {self.n - self.n_failed} replicates>"


@dataclass(frozen=True, repr=False, eq=False)
class ParallelAnalysis:
    """Eigenvalues of components (`pca`) and factors (`paf`), and their nulls' 95th percentiles."""

    eigenvalues: pd.DataFrame
    n_components: int
    n_factors: int
    draws: int
    null: str  # "normal" or "permuted"

    def describe(self) -> str:
        found = f"{_count(self.n_components, 'component')} and {_count(self.n_factors, 'factor')}"
        return f"{found}, against {self.draws:,} sets of {self.null} data"

    def summary(self) -> str:
        shown = self.eigenvalues.head(max(self.n_components, self.n_factors) + 3)
        return f"{self.describe()}.\n\n{plain(shown)}"

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.scree(self)

    def __repr__(self) -> str:
        return f"<ega.ParallelAnalysis: {self.describe()}>"


@dataclass(frozen=True, repr=False, eq=False)
class CFA:
    """A confirmatory factor analysis. Loadings and residual variances are standardised."""

    estimator: str  # "ML" or "WLSMV"
    full_information: bool  # whether ML had gaps to deal with
    nobs: int
    membership: pd.Series  # of the items in the model
    fit_measures: pd.Series
    loadings: pd.Series
    bse: pd.Series  # the loadings' standard errors
    factor_correlations: pd.DataFrame
    heywood: tuple[str, ...]  # what makes the solution improper, if anything

    @property
    def table(self) -> pd.DataFrame:
        residual = (1 - self.loadings**2).rename("residual_variance")
        return pd.concat([self.membership, self.loadings, self.bse, residual], axis=1)

    def describe(self) -> str:
        text = (
            f"{_count(len(self.factor_correlations), 'factor')} of {len(self.loadings)} items, by "
            f"{'full-information ' * self.full_information}{self.estimator} on {self.nobs:,} rows."
        )
        return f"{text} Heywood case: {'; '.join(self.heywood)}." if self.heywood else text

    def summary(self) -> str:
        tables = self.fit_measures.to_frame(), self.table, self.factor_correlations
        return "\n\n".join([self.describe(), *map(plain, tables)])

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.loadings(self)

    def __repr__(self) -> str:
        return f"<ega.CFA: {self.describe().removesuffix('.')}>"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
