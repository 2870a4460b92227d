"""What a confirmatory factor analysis returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from methodsim.ega.results import count_of
from methodsim.reporting.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class CFA:
    """A confirmatory factor analysis. All estimates are standardised."""

    estimator: str  # "ML" or "WLSMV"
    full_information: bool  # whether ML had gaps to deal with
    nobs: int
    membership: pd.Series  # of the items in the model
    fit_measures: pd.Series  # the robust ones first, then the scaled ones, where they apply
    loadings: pd.Series  # of each item on its own dimension
    bse: pd.Series  # the loadings' standard errors
    factor_correlations: pd.DataFrame
    heywood: tuple[str, ...]  # what makes the solution improper, if anything
    why_not_robust: str  # if the robust fit indices are called for, but missing
    _unique: np.ndarray
    _crossed: Sequence[tuple[Hashable, Hashable, float, float]]
    _correlated: Sequence[tuple[Hashable, Hashable, float, float]]
    _modification_indices: Callable[[], pd.DataFrame]

    @property
    def cross_loadings(self) -> pd.DataFrame:
        return pd.DataFrame(self._crossed, columns=["item", "dimension", "loading", "loading_se"])

    @property
    def residual_correlations(self) -> pd.DataFrame:
        return pd.DataFrame(self._correlated, columns=["a", "b", "correlation", "correlation_se"])

    @property
    def table(self) -> pd.DataFrame:
        table = pd.concat([self.membership, self.loadings, self.bse], axis=1)
        return table.assign(residual_variance=self._unique)

    @cached_property
    def modification_indices(self) -> pd.DataFrame:
        """A row for each cross-loading or residual correlation that could be added, best first.

        `kind` says which it is, and `other` is the dimension or the second item. `mi` is the
        expected fall in the unscaled χ², as in lavaan, and `change` the expected standardised
        estimate. WLSMV adds `mi_scaled`, which unlike its `mi` is χ² with 1 degree of freedom.
        """
        return self._modification_indices()

    def describe(self) -> str:
        """The model in a sentence or two."""
        method = f"full-information {self.estimator}" if self.full_information else self.estimator
        text = f"{count_of(len(self.factor_correlations), 'factor')} of {len(self.loadings)} items"
        added = {
            "cross-loading": len(self.cross_loadings),
            "residual correlation": len(self.residual_correlations),
        }
        if extras := [count_of(number, noun) for noun, number in added.items() if number]:
            text += f" with {' and '.join(extras)}"
        text += f", by {method} on {self.nobs:,} rows."
        return f"{text} Heywood case: {'; '.join(self.heywood)}." if self.heywood else text

    def describe_fit(self) -> str:
        """The indices to report: the robust ones if there are any, or else the scaled ones."""
        measures = self.fit_measures
        kind = next(k for k in ("_robust", "_scaled", "") if measures.notna().get(f"cfi{k}", False))
        names = ("cfi", "tli", "rmsea", "rmsea_lower", "rmsea_upper")
        cfi, tli, rmsea, lower, upper = (f"{measures[name + kind]:.3f}" for name in names)
        text = f"CFI {cfi}, TLI {tli} and RMSEA {rmsea} (90% interval {lower} to {upper})"
        text = f"{kind[1:].capitalize()} {text}; SRMR {measures['srmr']:.3f}.".strip()
        if self.why_not_robust:
            text += f" There are no robust indices, since {self.why_not_robust}."
        if kind == "_scaled":
            text += " Scaled indices tend to look better than the usual cutoffs assume."
        return text

    def summary(self) -> str:
        tables = [
            self.fit_measures.dropna().to_frame(),
            self.table,
            self.cross_loadings,
            self.residual_correlations,
            self.factor_correlations,
        ]
        shown = [plain(table) for table in tables if len(table)]
        return "\n\n".join([f"{self.describe()}\n{self.describe_fit()}", *shown])

    def plot(self) -> Figure:
        from methodsim.ega import figures

        return figures.loadings(self)

    def __repr__(self) -> str:
        return f"<ega.CFA: {self.describe().removesuffix('.')}>"
