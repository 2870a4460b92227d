"""What the estimators return."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed, whole_number
from methodsim.core.errors import InputError, listing
from methodsim.ega.correlations import Sample
from methodsim.ega.items import MOST_VALUES, as_frame, values_of
from methodsim.ega.network.loadings import keys_of, network_loadings, network_scores
from methodsim.ega.network.replicates import respondents
from methodsim.reporting.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Structure:
    """A network of partial correlations and its dimensions."""

    network: pd.DataFrame
    membership: pd.Series  # each item's dimension, from 1; missing for an unassigned item
    n_dimensions: int
    decided_by: str  # "sufficiency", "louvain", "leading_eigenvector", "walktrap" or "consensus"
    tefi: float

    @property
    def unidimensional(self) -> bool:
        """Whether a check found one dimension, and so took the communities' place."""
        return self.n_dimensions == 1 and self.decided_by not in ("walktrap", "consensus")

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

    @property
    def loadings(self) -> pd.DataFrame:
        """Item × dimension: network loadings, which are smaller than factor loadings."""
        weights, labels = self.network.to_numpy(), self.membership.to_numpy(int, na_value=0)
        values = network_loadings(weights, labels, keys_of(weights, labels))
        dimensions = pd.RangeIndex(1, self.n_dimensions + 1, name="dimension")
        return pd.DataFrame(values, self.membership.index, dimensions)

    def describe(self) -> str:
        """The finding in a few sentences."""
        size = f"{len(self.network)} items and {count_of(self.n_edges, 'edge')}"
        text = f"{count_of(self.n_dimensions, 'dimension')} in a network of {size}"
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
        if self.unidimensional:
            name = "Louvain" if self.decided_by == "louvain" else "leading eigenvector"
            return f"The {name} unidimensionality check decided."
        if not self.n_edges:
            return "The empty network decided."
        return "Walktrap decided." if self.decided_by == "walktrap" else "A consensus decided."

    def summary(self) -> str:
        groups = self.membership.groupby(self.membership).groups
        lines = [f"{number}: {listing(items, len(items))}" for number, items in groups.items()]
        return "\n".join([self.describe(), "", *lines]).strip()

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.network(self)

    def __repr__(self) -> str:
        dimensions = count_of(self.n_dimensions, "dimension")
        return f"<ega.{type(self).__name__} of {len(self.network)} items: {dimensions}>"


@dataclass(frozen=True, repr=False, eq=False)
class Consensus:
    """How far runs of a community algorithm agree on one network. This is no sampling error."""

    algorithm: str
    runs: int
    shares: pd.Series  # of the runs that gave each partition, the commonest first
    partitions: pd.DataFrame  # item × partition
    together: pd.DataFrame  # item × item: the share of runs with both in one community

    @property
    def share(self) -> float:
        """Of the runs that gave the chosen partition."""
        return float(self.shares.iloc[0])

    def describe(self) -> str:
        name = self.algorithm.capitalize().replace("_lower", "'s first level")
        text = f"{name} gave this partition in {self.share:.1%} of {self.runs:,} runs"
        if len(self.shares) > 1:
            text += f", and the next commonest in {self.shares.iloc[1]:.1%}"
        return f"{text}."

    def __repr__(self) -> str:
        return f"<ega.Consensus: {self.describe().removesuffix('.')}>"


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
    algorithm: str
    consensus: Consensus | None  # if one decided
    effective_nobs: int  # the sample size in EBIC
    thin_items: tuple[Hashable, ...]  # ordinal, but correlated by their values
    thin_pairs: tuple[tuple[Hashable, Hashable], ...]  # that share unusually few rows
    eganet_membership: pd.Series | None  # by check="louvain"; None if it failed or was not run
    _sample: Sample

    def scores(self, items: Any) -> pd.DataFrame:
        """Network scores: the sum of each dimension's standardised items, weighted by loadings.

        Parameters
        ----------
        items
            The fitted answers, or other people's. They are standardised by the fitted means and
            SDs, or by their own if the fit is of a correlation matrix.

        Returns
        -------
        DataFrame
            Person × dimension. With gaps, a score is prorated from the answered items, and is
            missing if those have under half of the dimension's weight.
        """
        frame, names = as_frame(items), self._sample.names
        labels, loadings = self.membership.to_numpy(int, na_value=0), self.loadings
        if not frame.columns.equals(names):
            if len(absent := names[(labels > 0) & ~names.isin(frame.columns)]):
                raise InputError(f"these items of the fit are not in the data: {listing(absent)}.")
            frame = frame[names[labels > 0]].reindex(columns=names, fill_value=0.0)
        values = values_of(frame)
        norms = self._sample.items.values.T if self._sample.items else values
        mean, sd = np.nanmean(norms, axis=0), np.nanstd(norms, axis=0, ddof=1)
        standard = (values - mean) / np.where(sd > 0, sd, np.nan)
        scores = network_scores(standard, labels, loadings.to_numpy())
        return pd.DataFrame(scores, frame.index, loadings.columns)

    def simulate(self, n: int | None = None, seed: Seed = None) -> pd.DataFrame:
        """Draw new respondents like the fitted ones, from the parametric bootstrap's population.

        Parameters
        ----------
        n
            Their number; unless given, as many as were fitted.
        seed
            A number or a generator, to repeat a result.

        Returns
        -------
        DataFrame
            A row per person. The items have the fitted answers' values, shares and correlations,
            and each row has the gaps of a random fitted row. A fit of a correlation matrix gives
            standard normal items.
        """
        names = self._sample.names
        n = whole_number("n", self.nobs if n is None else n, 1, MOST_VALUES // len(names))
        values = respondents(self._sample, n, np.random.default_rng(seed))
        return pd.DataFrame(values.T, columns=names)

    def describe(self) -> str:
        kind = self.correlation.replace("mixed", "polychoric, polyserial and Pearson")
        end = f", the {self.grid_end} tried" if self.grid_end else ""
        repaired = ", repaired" if self.repaired else ""
        agreement = [self.consensus.describe()] if self.consensus else []
        finding = [super().describe(), *agreement, *self._comparison()]
        method = [
            f"From {kind} correlations of {self.nobs:,} rows{repaired}.",
            *self._allowances(),
            f"EBIC with γ = {self.gamma:g} chose the penalty λ = {self.penalty:.4g}{end}.",
        ]
        return f"{' '.join(finding)}\n{' '.join(method)}"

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
        found = count_of(other.nunique(), "dimension")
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
        failed = f", of which {self.n_failed} failed" if self.n_failed else ""
        return f"{self.n:,} {self.method} replicates{failed}. Typical: {self.typical.describe()}"

    def summary(self) -> str:
        items = pd.concat([self.original.membership, self.item_stability], axis=1)
        tables = self.frequency.to_frame(), self.structural_consistency.to_frame(), items
        return "\n\n".join([self.describe(), *map(plain, tables)])

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.item_stability(self)

    def __repr__(self) -> str:
        usual = f"{count_of(self.frequency.idxmax(), 'dimension')} in {self.frequency.max():.0%}"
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
        found = (
            f"{count_of(self.n_components, 'component')} and {count_of(self.n_factors, 'factor')}"
        )
        return f"{found}, against {self.draws:,} sets of {self.null} data"

    def summary(self) -> str:
        shown = self.eigenvalues.head(max(self.n_components, self.n_factors) + 3)
        return f"{self.describe()}.\n\n{plain(shown)}"

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.scree(self)

    def __repr__(self) -> str:
        return f"<ega.ParallelAnalysis: {self.describe()}>"


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
