"""Exploratory factor analysis: minimum residuals, rotated by direct oblimin."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.arguments import whole_number
from methodsim.core.errors import FitError, InputError, listing
from methodsim.ega.correlations import Correlation, Sample, pairs_of, sample_of
from methodsim.ega.results import count_of
from methodsim.ega.retention.kernels import MOST_COMMUNALITY, minres
from methodsim.ega.retention.solutions import MOST_FACTORS, principal_axes
from methodsim.reporting.text import plain

SALIENT = 0.3  # the least loading by which an item belongs to a factor
STARTS = 10
TOLERANCE = 1e-6  # of the rotation's projected gradient
MOST_STEPS = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class EFA:
    """An oblique factor solution. Factors are numbered from 1 by the variance that they explain."""

    loadings: pd.DataFrame  # item × factor: the pattern
    factor_correlations: pd.DataFrame
    communalities: pd.Series
    explained: pd.Series  # each factor's share of the items' variance
    rmsr: float  # the root mean square of the residual correlations
    correlation: str  # the kind
    nobs: int
    heywood: tuple[Hashable, ...]  # items that are left without unique variance

    @property
    def membership(self) -> pd.Series:
        """The factor of each item's largest loading; missing if that is under .3 in size."""
        sizes = self.loadings.abs()
        largest = sizes.idxmax(axis=1).astype("Int64").rename("factor")
        return largest.where(sizes.max(axis=1) >= SALIENT)

    @property
    def table(self) -> pd.DataFrame:
        columns = [self.membership, self.loadings.add_prefix("loading_"), self.communalities]
        return pd.concat(columns, axis=1)

    def describe(self) -> str:
        """The solution in a few sentences."""
        kind = self.correlation.replace("mixed", "polychoric, polyserial and Pearson")
        rotated = " and rotated by oblimin" if len(self.explained) > 1 else ""
        text = (
            f"{count_of(len(self.explained), 'factor')} of {len(self.loadings)} items, fitted by "
            f"minimum residuals to {kind} correlations of {self.nobs:,} rows{rotated}. The "
            f"solution explains {self.explained.sum():.1%} of the variance (RMSR {self.rmsr:.3f})."
        )
        if self.heywood:
            text += f" Heywood case: no unique variance in {listing(self.heywood)}."
        return text

    def summary(self) -> str:
        return "\n\n".join([self.describe(), plain(self.table), plain(self.factor_correlations)])

    def __repr__(self) -> str:
        return f"<ega.EFA: {count_of(len(self.explained), 'factor')} of {len(self.loadings)} items>"


def efa(
    items: Any, factors: int, *, n: int | None = None, correlation: Correlation = "auto"
) -> EFA:
    """Fit a number of correlated factors on which every item may load.

    Parameters
    ----------
    items, n, correlation
        As in `fit`, whose allowances for gaps and thin cells apply here too.
    factors
        Their number, such as the `n_factors` of `parallel_analysis`.

    Returns
    -------
    EFA
        The pattern of loadings, the factors' correlations and the communalities. Nothing in it is
        random. A Heywood case warns.
    """
    return efa_of(sample_of(items, n, correlation, robust=True), factors)


def efa_of(sample: Sample, factors: int) -> EFA:
    k, p = whole_number("factors", factors, 1, MOST_FACTORS), len(sample.names)
    if k > (most := max(m for m in range(p) if (p - m) ** 2 >= p + m)):
        raise InputError(f"{p} items identify at most {count_of(most, 'factor')}, not {k}.")
    matrix = np.ascontiguousarray(sample.matrix)
    axes = principal_axes(matrix)[:k].copy()
    minres(matrix, axes.reshape(-1))
    loadings, between = oblimin(axes.T)
    explained = ((loadings @ between) * loadings).sum(axis=0) / p
    order, signs = (-explained).argsort(), np.where(loadings.sum(axis=0) < 0, -1, 1)
    loadings, between = (loadings * signs)[:, order], (between * np.outer(signs, signs))[order]
    names, numbers = sample.names.rename("item"), pd.RangeIndex(1, k + 1, name="factor")
    common = axes.T @ axes
    if heywood := tuple(names[common.diagonal() > MOST_COMMUNALITY]):
        message = f"The EFA is a Heywood case: no unique variance in {listing(heywood)}."
        warnings.warn(f"{message} It may have too many factors.", stacklevel=3)
    return EFA(
        loadings=pd.DataFrame(loadings, names, numbers),
        factor_correlations=pd.DataFrame(between[:, order], numbers, numbers),
        communalities=pd.Series(common.diagonal(), names, name="communality"),
        explained=pd.Series(explained[order], numbers, name="explained"),
        rmsr=float(np.sqrt(np.mean((matrix - common)[pairs_of(p)] ** 2))),
        correlation=sample.kind,
        nobs=sample.n,
        heywood=heywood,
    )


def oblimin(axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pattern and factor correlations of least Σ_i Σ_{f≠g} λ_if² λ_ig² (direct quartimin).

    By gradient projection (Jennrich 2002), from several fixed starts at once, since the criterion
    has local minima.
    """
    k = axes.shape[1]
    T = np.linalg.qr(np.random.default_rng(0).standard_normal((STARTS, k, k)))[0]
    T[0] = np.eye(k)
    value, gradient = _quartimin(axes, T)
    length = np.full(STARTS, 0.1)
    for _ in range(MOST_STEPS):
        slope = (gradient**2).sum(axis=(1, 2))
        if slope.max() < TOLERANCE**2:
            break
        trial = T - length[:, None, None] * gradient
        trial /= np.sqrt((trial**2).sum(axis=1, keepdims=True))
        new_value, new_gradient = _quartimin(axes, trial)
        better = new_value <= value - 1e-4 * length * slope + 1e-14 * value
        # Barzilai and Borwein's length, from the curvature along the last step.
        step, change = trial - T, new_gradient - gradient
        curvature, size = (step * change).sum(axis=(1, 2)), (change**2).sum(axis=(1, 2))
        suggested = np.divide(curvature, size, out=2 * length, where=curvature > 0)
        length = np.where(better, np.minimum(suggested, 1e3), length / 2)
        T[better], gradient[better] = trial[better], new_gradient[better]
        value[better] = new_value[better]
    best = value.argmin()
    if (gradient[best] ** 2).sum() > (100 * TOLERANCE) ** 2:
        raise FitError("the oblimin rotation did not converge. Try fewer factors.")
    return axes @ np.linalg.inv(T[best]).T, T[best].T @ T[best]


def _quartimin(axes: np.ndarray, T: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each transformation, the criterion and its gradient among columns of unit length."""
    inverse = np.linalg.inv(T).mT
    loadings = axes @ inverse
    squares = loadings**2
    slopes = loadings * (squares @ (1 - np.eye(axes.shape[1])))
    moments = slopes.mT @ loadings
    gradient = -inverse @ moments
    projected = gradient - T * (T * gradient).sum(axis=1, keepdims=True)
    return moments.trace(axis1=1, axis2=2) / 4, projected
