"""What fitting, resampling, checking and comparing return."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from methodsim.core.arguments import check_share
from methodsim.core.errors import listing
from methodsim.ergm.space import graphs
from methodsim.ergm.terms.model import Model
from methodsim.ergm.terms.sample import Sample
from methodsim.reporting.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """Without a finite MLE, divergent `params` are ±∞ with no `bse`, and `llf` is the supremum."""

    params: pd.Series
    bse: pd.Series
    llf: float
    mle_exists: bool
    _cov: np.ndarray
    model: Model
    sample: Sample

    @property
    def nobs(self) -> int:
        """The number of possible ties."""
        return sum(graphs.n_ties(size, self.sample.directed) for size in self.sample.sizes.tolist())

    @property
    def aic(self) -> float:
        return 2 * len(self.params) - 2 * self.llf

    @property
    def bic(self) -> float:
        return len(self.params) * float(np.log(self.nobs)) - 2 * self.llf

    @property
    def tvalues(self) -> pd.Series:
        return (self.params / self.bse).rename("z")

    @property
    def pvalues(self) -> pd.Series:
        return (2 * ndtr(-self.tvalues.abs())).rename("p")

    @property
    def divergent(self) -> list[str]:
        """The terms without a finite estimate."""
        return self.params.index[~np.isfinite(self.params)].tolist()

    @property
    def caveat(self) -> str:
        """Why the MLE does not exist, or nothing."""
        if self.mle_exists:
            return ""
        ends = {np.inf: "goes to +∞", -np.inf: "goes to −∞"}
        fates = [f"{x} {ends.get(self.params[x], 'is undetermined')}" for x in self.divergent]
        rest = (
            "No finite estimate exists."
            if len(fates) == len(self.params)
            else "The other estimates are their limits."
        )
        return (
            "The MLE does not exist, because the networks are as extreme as these terms allow: "
            f"{listing(fates, 20)}. {rest}"
        )

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self._cov, self.params.index, self.params.index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals."""
        return _wald(self.params, self.bse, alpha)

    def table(self, alpha: float = 0.05) -> pd.DataFrame:
        columns = [self.params, self.bse, self.conf_int(alpha), self.tvalues, self.pvalues]
        return pd.concat(columns, axis=1)

    def summary(self) -> str:
        measures = f"log-likelihood {self.llf:.3f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        lines = [f"Exact ERGM of {self._networks()}", plain(self.table()), measures, self.caveat]
        return "\n".join(filter(None, lines))

    def plot(self, alpha: float = 0.05) -> Figure:
        """The coefficients with their intervals."""
        from methodsim.ergm import figures

        return figures.coefficients({"": self.table(alpha)}, alpha)

    def __repr__(self) -> str:
        return f"<ergm.Fit of {self._networks()}: {' + '.join(self.params.index)}>"

    def _networks(self) -> str:
        sizes = Counter(self.sample.sizes.tolist())
        each = listing(f"{count} of {size} nodes" for size, count in sorted(sizes.items()))
        kind = "directed" if self.sample.directed else "undirected"
        return f"{sizes.total():,} {kind} network{'s' * (sizes.total() > 1)} ({each})"


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """`estimates` has a row for each of the `n` resamples that has a finite MLE.

    If too many have none, `withheld` says so, and there are no intervals.
    """

    params: pd.Series
    estimates: pd.DataFrame
    n: int
    withheld: str

    @property
    def n_finite(self) -> int:
        return len(self.estimates)

    @property
    def bse(self) -> pd.Series:
        return self.estimates.std().rename("se")

    def cov_params(self) -> pd.DataFrame:
        return self.estimates.cov()

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The MLE ± z bootstrap standard errors."""
        return _wald(self.params, self.bse * np.nan if self.withheld else self.bse, alpha)

    def table(self, alpha: float = 0.05) -> pd.DataFrame:
        return pd.concat([self.params, self.bse, self.conf_int(alpha)], axis=1)

    def summary(self) -> str:
        title = f"Bootstrap over networks: {self.n_finite:,} of {self.n:,} resamples are finite"
        table = self.table().dropna(axis=1, how="all")
        return "\n".join(filter(None, [title, plain(table), self.withheld]))

    def plot(self, alpha: float = 0.05) -> Figure:
        """The coefficients with their bootstrap intervals."""
        from methodsim.ergm import figures

        return figures.coefficients({"": self.table(alpha)}, alpha, "bootstrap", self.withheld)

    def __repr__(self) -> str:
        return f"<ergm.Bootstrap: {self.n_finite:,} finite of {self.n:,} resamples>"


@dataclass(frozen=True, repr=False, eq=False)
class GoodnessOfFit:
    """`table` has a row per statistic and network: the observed value beside its distribution.

    From `lower` to `upper` lies at least `level` of it, and `inside` says if the observed does.
    """

    table: pd.DataFrame
    level: float

    def by_statistic(self) -> pd.DataFrame:
        """Totals over the networks, and how many of those lie outside their band."""
        groups = self.table.groupby("statistic", sort=False)
        totals = groups[["observed", "mean"]].sum().rename(columns={"mean": "expected"})
        networks = groups["inside"].count()
        return totals.assign(networks=networks, outside=networks - groups["inside"].sum())

    def summary(self) -> str:
        title = f"Exact goodness of fit, with bands of at least {100 * self.level:g}%"
        return f"{title}\n{plain(self.by_statistic())}"

    def plot(self) -> Figure:
        from methodsim.ergm import figures

        return figures.goodness(self.table, self.level)

    def __repr__(self) -> str:
        inside = self.table["inside"]
        return f"<ergm.GoodnessOfFit: {inside.sum():,} of {inside.count():,} inside their bands>"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """`coefficients` by model and term, `measures` by model, and `tests` of the nested pairs."""

    coefficients: pd.DataFrame
    measures: pd.DataFrame
    tests: pd.DataFrame
    alpha: float

    def side_by_side(self) -> pd.DataFrame:
        """A row per term and a column per model, with standard errors in brackets."""
        table = self.coefficients
        cells = pd.Series(map(_with_se, table["estimate"], table["se"]), table.index)
        wide = cells.unstack("model", fill_value="")
        return wide.loc[table.index.unique("term"), self.measures.index].rename_axis(columns=None)

    def summary(self) -> str:
        tables = self.side_by_side(), self.measures, self.tests
        return "\n\n".join(plain(table) for table in tables if len(table))

    def plot(self) -> Figure:
        from methodsim.ergm import figures

        tables = {name: self.coefficients.loc[name] for name in self.measures.index}
        return figures.coefficients(tables, self.alpha)

    def __repr__(self) -> str:
        return f"<ergm.Comparison of {listing(self.measures.index)}>"


def _wald(params: pd.Series, bse: pd.Series, alpha: float) -> pd.DataFrame:
    check_share("alpha", alpha)
    margin = ndtri(1 - alpha / 2) * bse
    return pd.DataFrame({"lower": params - margin, "upper": params + margin})


def _with_se(estimate: float, se: float) -> str:
    if not np.isfinite(estimate):
        return {np.inf: "+∞", -np.inf: "−∞"}.get(estimate, "undetermined")
    form = "z.3f" if se >= 0.005 else ".3g"
    return f"{estimate:{form}} ({se:{form}})"
