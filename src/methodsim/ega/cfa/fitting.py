"""Confirmatory factor analysis of a structure that EGA found, with lavaan's conventions."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from methodsim.core.arguments import check_choice
from methodsim.core.errors import FitError, InputError, listing
from methodsim.ega.cfa.influence import margin_of
from methodsim.ega.cfa.ml import fit_ml
from methodsim.ega.cfa.model import Model, Solution
from methodsim.ega.cfa.wlsmv import fit_wlsmv
from methodsim.ega.correlations import check_defined, pearson
from methodsim.ega.items import MOST_ORDINAL, Items, as_frame, as_items
from methodsim.ega.results import CFA

Estimator = Literal["auto", "ML", "WLSMV"]
FEWEST_FOR_ML = 6  # values of every item


def cfa(
    items: Any,
    membership: pd.Series | Mapping[Any, Any],
    *,
    estimator: Estimator = "auto",
    progress: bool = True,
) -> CFA:
    """Fit one factor to each dimension of `membership`, which maps item names to dimensions.

    Items without a dimension are left out. "auto" is WLSMV if an item has under 6 values, and
    else ML. A model that is not identified raises FitError; a Heywood case warns.
    """
    check_choice("estimator", estimator, get_args(Estimator))
    frame = as_frame(items)
    assigned = _assigned(membership, frame.columns)
    factor, dimensions = pd.factorize(assigned.to_numpy(), sort=True)
    model, p = Model(factor), len(factor)
    df = p * (p - 1) // 2 - model.size
    if len(alone := assigned.index[np.bincount(factor)[factor] == 1]):
        raise FitError(f"the model is not identified: a factor has only one item, {alone[0]!r}.")
    if df < 0:
        raise FitError("the model is not identified: a single factor needs at least three items.")

    data = as_items(frame if frame.columns.equals(assigned.index) else frame[assigned.index])
    if estimator == "auto":
        estimator = "WLSMV" if data.levels.min() < FEWEST_FOR_ML else "ML"
    solution = _solve(model, data, estimator, progress)

    first = np.unique(factor, return_index=True)[1]
    signs = np.where(solution.loadings[first] < 0, -1, 1)
    between = model.matrices(solution.parameters)[1] * np.outer(signs, signs)
    loadings, names = solution.loadings * signs[factor], assigned.index
    if heywood := _improper(names, loadings, between):
        warnings.warn(f"The CFA is a Heywood case: {'; '.join(heywood)}.", stacklevel=2)
    factors = pd.Index(dimensions, name="dimension")
    return CFA(
        estimator=estimator,
        full_information=estimator == "ML" and bool(np.isnan(data.values).any()),
        nobs=data.n,
        membership=assigned,
        fit_measures=_fit_measures(solution, df, p, data.n - (estimator == "WLSMV")),
        loadings=pd.Series(loadings, names, name="loading"),
        bse=pd.Series(solution.bse, names, name="loading_se"),
        factor_correlations=pd.DataFrame(between, factors, factors),
        heywood=heywood,
    )


def _assigned(membership: Any, columns: pd.Index) -> pd.Series:
    if not isinstance(membership, pd.Series | Mapping):
        raise InputError("membership must map item names to dimensions, as a fit's does.")
    assigned = pd.Series(membership, name="dimension").dropna().rename_axis("item")
    if assigned.empty:
        raise FitError("no item belongs to a dimension, so there is no model to fit.")
    if unknown := [name for name in assigned.index if name not in columns]:
        raise InputError(f"membership names items that the data lack: {listing(unknown)}.")
    return assigned


def _solve(model: Model, items: Items, estimator: Estimator, progress: bool) -> Solution:
    values = items.values - np.nanmean(items.values, axis=1, keepdims=True)
    values /= np.sqrt(np.nanmean(values**2, axis=1, keepdims=True))
    matrix = pearson(values)[0]
    check_defined(items.names, matrix)
    if estimator == "ML":
        return fit_ml(model, values, progress)
    margins = [
        margin_of(scores, codes if levels <= MOST_ORDINAL else None)
        for scores, codes, levels in zip(values, items.codes, items.levels, strict=True)
    ]
    return fit_wlsmv(model, margins, matrix)


def _improper(names: pd.Index, loadings: np.ndarray, between: np.ndarray) -> tuple[str, ...]:
    faults = []
    if (negative := np.abs(loadings) > 1).any():
        faults.append(f"negative residual variance of {listing(names[negative])}")
    if np.linalg.eigvalsh(between)[0] < 0:
        faults.append("the factor correlations are not positive definite")
    return tuple(faults)


def _fit_measures(solution: Solution, df: int, p: int, n: int) -> pd.Series:
    measures = _indices(*solution.chisq, df, p, n)
    measures["srmr"] = np.sqrt(np.mean(solution.residuals**2))
    if solution.scaled:
        measures["pvalue"] = np.nan  # the unscaled statistic is not χ²
        scaled = _indices(*solution.scaled, df, p, n)
        measures |= {f"{name}_scaled": value for name, value in scaled.items()}
    return pd.Series(list(measures.values()), pd.Index(measures, name="measure"), float, "value")


def _indices(chisq: float, baseline: float, df: int, p: int, n: int) -> dict[str, float]:
    df_baseline = p * (p - 1) / 2
    excess = max(chisq - df, 0) if df else 0
    worst, ratio = max(baseline - df_baseline, excess), baseline / df_baseline
    return {
        "chisq": chisq,
        "df": df,
        "pvalue": chdtrc(df, max(chisq, 0)) if df else np.nan,
        "cfi": 1 - excess / worst if worst > 0 else 1,
        "tli": (ratio - chisq / df) / (ratio - 1) if df else 1,
        "rmsea": np.sqrt(excess / (df * n)) if df else 0,
    }
