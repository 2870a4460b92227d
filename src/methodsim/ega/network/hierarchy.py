"""Hierarchical EGA (Jiménez et al. 2025): the dimensions of the dimensions."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from methodsim.core.errors import InputError, listing
from methodsim.ega.correlations import Correlation, sample_of
from methodsim.ega.items import FEWEST_ITEMS, as_frame
from methodsim.ega.network.dimensions import Check
from methodsim.ega.network.fitting import fit, fit_sample, is_robust
from methodsim.ega.results import Fit, count_of


@dataclass(frozen=True, repr=False, eq=False)
class Hierarchy:
    """Narrow dimensions of the items, and general dimensions of their network scores."""

    lower: Fit
    higher: Fit | None  # its items are the lower dimensions; None if there are under three
    scores: pd.DataFrame  # person × lower dimension

    @property
    def membership(self) -> pd.DataFrame:
        """Each item's `lower` and `higher` dimension; missing where it has none."""
        lower = self.lower.membership
        general = self.higher.membership.to_dict() if self.higher else {}
        return pd.DataFrame({"lower": lower, "higher": lower.map(general).astype("Int64")})

    def describe(self) -> str:
        """The finding in a few sentences."""
        text = f"The items form {count_of(self.lower.n_dimensions, 'lower-order dimension')}."
        if self.lower.consensus:
            text += f" {self.lower.consensus.describe()}"
        if self.higher is None:
            return f"{text} A higher order needs at least {FEWEST_ITEMS}."
        if not self.higher.n_dimensions:
            return f"{text} Their scores show no higher-order dimension."
        found = count_of(self.higher.n_dimensions, "higher-order dimension")
        text += f" Their scores form {found}."
        if len(alone := self.higher.membership.index[self.higher.membership.isna()]):
            text += f" These lower-order dimensions are in none: {listing(alone)}."
        return text

    def summary(self) -> str:
        groups = self.membership.groupby(["higher", "lower"], dropna=False)
        lines = [
            f"{'-' if pd.isna(higher) else higher}.{lower}: {listing(rows.index, len(rows))}"
            for (higher, lower), rows in groups
            if pd.notna(lower)
        ]
        return "\n".join([self.describe(), "", *lines]).strip()

    def __repr__(self) -> str:
        higher = count_of(self.higher.n_dimensions if self.higher else 0, "higher dimension")
        return f"<ega.Hierarchy: {self.lower.n_dimensions} lower and {higher}>"


def hierarchical(
    items: Any,
    *,
    correlation: Correlation = "auto",
    gamma: float | None = None,
    check: Check = "sufficiency",
) -> Hierarchy:
    """Find narrow dimensions, such as facets, and the general dimensions above them.

    The lower order is the consensus of Louvain's first level. The higher order is an EGA of the
    lower order's network scores, by the consensus of Louvain.

    Parameters
    ----------
    items
        A frame or array with a row per person and a column per item.
    correlation, gamma, check
        As in `fit`, for both orders. Scores are never treated as ordinal.

    Returns
    -------
    Hierarchy
        A fit for each order, the scores, and each item's two dimensions.
    """
    sample = sample_of(items, None, correlation, robust=is_robust(check))
    lower = fit_sample(sample, gamma, check, "louvain_lower")
    scores, higher = lower.scores(as_frame(items)), None
    if lower.n_dimensions >= FEWEST_ITEMS:
        kind: Correlation = "spearman" if correlation == "spearman" else "pearson"
        try:
            higher = fit(scores, correlation=kind, gamma=gamma, check=check, algorithm="louvain")
        except InputError as error:
            raise InputError(f"among the lower-order dimensions' scores, {error}") from error
    return Hierarchy(lower, higher, scores)
