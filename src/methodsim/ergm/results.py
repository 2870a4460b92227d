"""What fitting, resampling, checking and comparing return."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed, check_choice
from methodsim.core.errors import FitError, InputError, listing
from methodsim.ergm.simulation import samples_like
from methodsim.ergm.space import graphs
from methodsim.ergm.terms.model import Model
from methodsim.ergm.terms.sample import Sample
from methodsim.reporting.text import plain
from methodsim.stats.coefficients import coefficient_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """Without a finite MLE, divergent `params` are ±∞ with no `bse`, and `llf` is the supremum.

    As in R, `params` includes the offsets. They have no `bse`.
    """

    params: pd.Series
    bse: pd.Series
    llf: float
    mle_exists: bool
    _cov: np.ndarray
    model: Model
    sample: Sample

    @property
    def nobs(self) -> int:
        """The number of possible ties, less those that an infinite offset decides."""
        terms, count = self.model.terms, 0
        decisive = [t.offset and t.scope == "tie" for t in terms] & np.isinf(self.params.to_numpy())
        for group in self.model.groups:
            count += len(group.members) * graphs.n_ties(group.size, self.sample.directed)
            if decisive.any():
                pairs = np.tri(group.size, k=-1, dtype=bool)
                i, j = np.nonzero(pairs | pairs.T if self.sample.directed else pairs)
                weights = group.weights(terms, np.arange(len(group.members))[:, None], i, j)
                count -= int(weights[..., decisive].any(axis=-1).sum())
        return count

    @property
    def offsets(self) -> pd.Series:
        """The coefficients that were given."""
        return self.params[[term.offset for term in self.model.terms]]

    @property
    def n_estimated(self) -> int:
        """The number of coefficients, without the offsets."""
        return sum(not term.offset for term in self.model.terms)

    @property
    def aic(self) -> float:
        return 2 * self.n_estimated - 2 * self.llf

    @property
    def bic(self) -> float:
        return self.n_estimated * float(np.log(self.nobs)) - 2 * self.llf

    @property
    def tvalues(self) -> pd.Series:
        return self.table()["z"]

    @property
    def pvalues(self) -> pd.Series:
        return self.table()["p"]

    @property
    def divergent(self) -> list[str]:
        """The terms without a finite estimate."""
        estimates = self.params.drop(self.offsets.index)
        return estimates.index[~np.isfinite(estimates)].tolist()

    @property
    def caveat(self) -> str:
        """Why the MLE does not exist, or nothing."""
        if self.mle_exists:
            return ""
        ends = {np.inf: "goes to +∞", -np.inf: "goes to −∞"}
        fates = [f"{x} {ends.get(self.params[x], 'is undetermined')}" for x in self.divergent]
        rest = (
            "No finite estimate exists."
            if len(fates) == self.n_estimated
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
        return self.table(alpha)[["lower", "upper"]]

    def table(self, alpha: float = 0.05) -> pd.DataFrame:
        table = coefficient_table(self.params, self.bse, alpha=alpha)
        return table[["estimate", "se", "lower", "upper", "z", "p"]]

    def simulate(self, n: int = 1, seed: Seed = None, params: Any = None) -> list[Sample]:
        """New samples of networks on the same nodes, with the same attributes and covariates.

        In waves, each network is drawn given the observed wave before it.

        Args:
            n: The number of samples. They are exact and independent draws.
            seed: For the random numbers.
            params: In the order of the terms, or by label. Those that a dict leaves out, and by
                default all, are the fitted ones.

        Returns:
            Samples that `ergm.fit` and `ergm.statistics` take as they are. Each has its
            `networks` as labelled frames, and its `matrices` as arrays.
        """
        if params is None or isinstance(params, Mapping | pd.Series):
            given = {} if params is None else dict(params)
            if lacking := [label for label in self.divergent if label not in given]:
                raise FitError(f"there is no finite estimate of {listing(lacking)}; give `params`.")
            params = dict(self.params) | given
        return samples_like(self.sample, self.model, params, n, seed)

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
        plural = "s" if sizes.total() > 1 else ""
        given = ", each given the wave before" if self.sample.before else ""
        return f"{sizes.total():,} {kind} network{plural} ({each}){given}"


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
        return self.estimates.std().reindex(self.params.index).rename("se")

    def cov_params(self) -> pd.DataFrame:
        return self.estimates.cov()

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The MLE ± z bootstrap standard errors."""
        bse = self.bse * np.nan if self.withheld else self.bse
        return coefficient_table(self.params, bse, alpha=alpha)[["lower", "upper"]]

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

    `structure` has a row per degree and type of triad: its `observed` total over the networks,
    the total's mean (`expected`) and band, and its two-sided `p`. It is empty if it was left out.
    It is exact unless `draws` says how many times the larger networks were simulated.
    """

    table: pd.DataFrame
    level: float
    structure: pd.DataFrame
    draws: int
    further: bool  # whether terms were asked for besides the model's own

    @property
    def method(self) -> str:
        """How the distributions in `structure` were found."""
        if self.draws:
            return f"From {self.draws:,} independent draws at the MLE, or exact in small networks."
        return "Exact distributions at the MLE."

    def by_statistic(self) -> pd.DataFrame:
        """Totals over the networks, and how many of those lie outside their band."""
        groups = self.table.groupby("statistic", sort=False)
        totals = groups[["observed", "mean"]].sum().rename(columns={"mean": "expected"})
        networks = groups["inside"].count()
        return totals.assign(networks=networks, outside=networks - groups["inside"].sum())

    def summary(self) -> str:
        title = f"Exact goodness of fit, with bands of at least {100 * self.level:g}%"
        parts = [f"{title}\n{plain(self.by_statistic())}"]
        if len(self.structure):
            totals = plain(self.structure.droplevel("family"))
            parts.insert(0, f"Degrees and triads, over all networks. {self.method}\n{totals}")
        return "\n\n".join(parts)

    def plot(self, kind: str | None = None) -> Figure:
        """The `structure`, or each network's `statistics`; those if further terms were given."""
        from methodsim.ergm import figures

        kind = kind or ("statistics" if self.further or self.structure.empty else "structure")
        check_choice("figure", kind, ["structure", "statistics"])
        if kind == "statistics":
            return figures.goodness(self.table, self.level)
        if self.structure.empty:
            raise InputError("degrees and triads were left out of this goodness of fit.")
        return figures.structure(self.structure, self.level, self.method)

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


def _with_se(estimate: float, se: float) -> str:
    if not np.isfinite(estimate):
        return {np.inf: "+∞", -np.inf: "−∞"}.get(estimate, "undetermined")
    if np.isnan(se):
        return f"{estimate:z.3f} (fixed)"
    form = "z.3f" if se >= 0.005 else ".3g"
    return f"{estimate:{form}} ({se:{form}})"
