"""Correlated variables of given shapes. Each function solves once, and then only draws."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from methodsim.core.errors import InputError
from methodsim.generate import distributions, polynomials
from methodsim.generate.arguments import Packed, pack, pack_optional, per_variable, spread, unpack
from methodsim.generate.categories import Rows, coded, pack_rows, unpack_rows
from methodsim.generate.correlations import (
    ROUNDING,
    Normals,
    intermediate,
    matrix_size,
    round_down,
    square_root,
    target_matrix,
)
from methodsim.generate.distributions import Distribution
from methodsim.generate.margins import normal_correlation

# Solutions kept by each function. A worker needs those of one cell at a time.
KEPT = 128


def nonnormal(
    rng: np.random.Generator,
    n: int,
    correlations: ArrayLike | None = None,
    skew: ArrayLike = 0,
    kurtosis: ArrayLike | None = None,
) -> np.ndarray:
    """Variables with mean 0, variance 1 and given skew, kurtosis and Pearson correlations.

    Each is Fleishman's cubic of a normal variable, correlated as by Vale and Maurelli.

    Parameters
    ----------
    rng, n
        The random generator and the number of rows.
    correlations
        A p × p matrix; one number for every pair (of two variables, unless a list says how
        many there are); or None for independent variables.
    skew, kurtosis
        One number for all variables, or one for each. The kurtosis is the excess over the
        normal distribution's. Left out, it is 1.5 × skew², as in a gamma distribution.

    Returns
    -------
    An n × p array, or a vector of n values if there are no correlations and no lists.
    """
    plan = _plan_cubics(
        pack_optional(correlations, "correlations"),
        pack(skew, "skew"),
        pack_optional(kurtosis, "kurtosis"),
    )
    return plan.draw(rng, n)


def with_margins(
    rng: np.random.Generator,
    n: int,
    correlations: ArrayLike | None,
    margins: Any,
    *,
    latent: bool = False,
) -> np.ndarray:
    """Variables with given distributions and Pearson correlations, joined by a normal copula.

    Parameters
    ----------
    rng, n, correlations
        As in `nonnormal`.
    margins
        A frozen scipy distribution, continuous or discrete, or a list with one per variable.
    latent
        If true, `correlations` are those of the normal variables behind the margins.

    Returns
    -------
    An n × p array of floats, or a vector of n values for one margin without correlations.
    """
    listed = isinstance(margins, list | tuple | np.ndarray)
    given = tuple(map(distributions.recognise, margins if listed else [margins]))
    normals, groups = _plan_margins(
        pack_optional(correlations, "correlations"), given, listed, bool(latent)
    )
    values = normals.draw(rng, n)
    for columns, table in groups:
        margin = table or given[columns[0]]
        values[:, columns] = margin.at(values[:, columns])
    return normals.shaped(values)


def ordinal(
    rng: np.random.Generator,
    n: int,
    correlations: ArrayLike | None = None,
    categories: Any = None,
    *,
    thresholds: Any = None,
    skew: ArrayLike = 0,
    latent: bool = False,
) -> np.ndarray:
    """Ordinal variables with the codes 1, 2 and so on, cut from normal variables.

    Parameters
    ----------
    rng, n
        The random generator and the number of rows.
    correlations
        The Pearson correlations of the codes, in the forms that `nonnormal` takes.
    categories
        The number of equally likely categories, or their probabilities; or a list with either
        for each variable.
    thresholds
        Instead of `categories`, the normal scores that separate them, or a list of such lists.
    skew
        With a number of categories, the skew of the codes: one number, or one per variable.
    latent
        If true, `correlations` are the polychoric correlations.

    Returns
    -------
    An n × p array of integers, or a vector of n for one variable without correlations.
    """
    plan = _plan_codes(
        pack_optional(correlations, "correlations"),
        pack_rows(categories, "categories"),
        pack_rows(thresholds, "thresholds"),
        pack(skew, "skew"),
        bool(latent),
    )
    return plan.draw(rng, n)


def items(
    rng: np.random.Generator,
    n: int,
    loadings: ArrayLike,
    factor_correlations: ArrayLike | None = None,
    *,
    categories: Any = None,
    thresholds: Any = None,
    skew: ArrayLike = 0,
    kurtosis: ArrayLike | None = None,
) -> np.ndarray:
    """Responses to items that follow a common factor model.

    The model gives the Pearson correlations of continuous items, and the polychoric
    correlations of items with categories.

    Parameters
    ----------
    rng, n
        The random generator and the number of rows.
    loadings
        Standardised loadings, with a row per item and a column per factor. A plain list is
        one factor. Each item's unique variance brings its variance to 1.
    factor_correlations
        A matrix, one number for every pair of factors, or None for uncorrelated factors.
    categories, thresholds
        As in `ordinal`. Without either, the items are continuous.
    skew
        The skew of the responses, continuous or coded: one number, or one for each item.
    kurtosis
        For continuous items, as in `nonnormal`.

    Returns
    -------
    An n × items array: standardised floats, or the codes 1, 2 and so on.
    """
    implied = _implied_correlations(
        pack(loadings, "loadings"), pack_optional(factor_correlations, "factor_correlations")
    )
    if categories is None and thresholds is None:
        plan = _plan_cubics(implied, pack(skew, "skew"), pack_optional(kurtosis, "kurtosis"))
        return plan.draw(rng, n)
    if kurtosis is not None:
        raise InputError(
            "`kurtosis` is for continuous items. Shape ordinal items by `skew`, or by the "
            "probabilities of their `categories`."
        )
    rows = pack_rows(categories, "categories"), pack_rows(thresholds, "thresholds")
    return _plan_codes(implied, *rows, pack(skew, "skew"), True).draw(rng, n)


@dataclass(frozen=True)
class _Cubics:
    normals: Normals
    # The rows a, b, c and d with a column per variable, or None if all variables are normal.
    coefficients: tuple[np.ndarray, ...] | None

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        z = self.normals.draw(rng, n)
        if self.coefficients is None:
            return self.normals.shaped(z)
        a, b, c, d = self.coefficients
        return self.normals.shaped(a + z * (b + z * (c + z * d)))


@dataclass(frozen=True)
class _Codes:
    normals: Normals
    # Row k has each variable's kth threshold, or infinity if it has fewer.
    thresholds: np.ndarray

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        z = self.normals.draw(rng, n)
        codes = np.ones(z.shape, dtype=np.int64)
        for row in self.thresholds:
            codes += z > row
        return self.normals.shaped(codes)


def _population(correlations: Packed | None, **given: Any) -> tuple[np.ndarray, list[tuple], bool]:
    """The target matrix, each variable's arguments, and whether the result is a vector."""
    size, each = spread(matrix_size(correlations), **given)
    target = target_matrix(correlations, size)
    if size is None:
        each *= len(target)
    return target, each, size is None and correlations is None


@lru_cache(maxsize=KEPT)
def _plan_cubics(correlations: Packed | None, skew: Packed, kurtosis: Packed | None) -> _Cubics:
    target, moments, single = _population(
        correlations,
        skew=per_variable(skew, "skew"),
        kurtosis=None if kurtosis is None else per_variable(kurtosis, "kurtosis"),
    )
    cubics = [polynomials.fleishman(s, 1.5 * s**2 if k is None else k) for s, k in moments]
    if set(cubics) == {polynomials.NORMAL}:
        return _Cubics(Normals(square_root(target), single), None)
    matrix = intermediate(target, cubics, polynomials.normal_correlation)
    return _Cubics(Normals(square_root(matrix), single), tuple(np.array(cubics).T.copy()))


@lru_cache(maxsize=KEPT)
def _plan_codes(
    correlations: Packed | None,
    categories: Rows | None,
    thresholds: Rows | None,
    skew: Packed,
    latent: bool,
) -> _Codes:
    target, each, single = _population(
        correlations,
        categories=unpack_rows(categories, "categories"),
        thresholds=unpack_rows(thresholds, "thresholds"),
        skew=per_variable(skew, "skew"),
    )
    margins = [coded(*arguments) for arguments in each]
    matrix = target if latent else intermediate(target, margins, normal_correlation)
    table = np.full((max(len(margin.thresholds) for margin in margins), len(margins)), np.inf)
    for column, margin in enumerate(margins):
        table[: len(margin.thresholds), column] = margin.thresholds
    return _Codes(Normals(square_root(matrix), single), table)


@lru_cache(maxsize=KEPT)
def _plan_margins(
    correlations: Packed | None, given: tuple[Distribution, ...], listed: bool, latent: bool
) -> tuple[Normals, list[tuple[np.ndarray, Any]]]:
    """The normal variables, and the columns of each distribution, with a discrete one's table."""
    if not given:
        raise InputError("`margins` is empty.")
    target, each, single = _population(correlations, margins=list(given) if listed else given[0])
    margins = [margin for (margin,) in each]
    correlated = np.count_nonzero(target, axis=0) > 1
    groups = []
    for margin in dict.fromkeys(margins):
        columns = np.flatnonzero([other == margin for other in margins])
        distributions.check(margin, not latent and correlated[columns].any())
        discrete = distributions.is_discrete(margin)
        groups.append((columns, distributions.margin_of(margin) if discrete else None))

    def solve(first: Distribution, second: Distribution, correlation: float) -> float:
        pair = distributions.margin_of(first), distributions.margin_of(second)
        return normal_correlation(*pair, correlation)

    matrix = target if latent else intermediate(target, margins, solve)
    return Normals(square_root(matrix), single), groups


@lru_cache(maxsize=KEPT)
def _implied_correlations(loadings: Packed, factor_correlations: Packed | None) -> Packed:
    pattern = unpack(loadings, "loadings")
    if pattern.ndim == 1:
        pattern = pattern[:, None]
    if pattern.ndim != 2 or len(pattern) < pattern.shape[1]:
        raise InputError(
            "`loadings` needs a row for each item and a column for each factor, and no more "
            f"factors than items, but its shape is {pattern.shape}."
        )
    factors = target_matrix(factor_correlations, pattern.shape[1], "factor_correlations")
    implied = pattern @ factors @ pattern.T
    item = np.diag(implied).argmax()
    communality = implied[item, item]
    if communality > 1 + ROUNDING:
        raise InputError(
            f"Row {item} of `loadings` has a communality of {communality:.4g}, which leaves a "
            f"negative unique variance. Up to {round_down(communality**-0.5)} times its loadings "
            "is attainable."
        )
    np.fill_diagonal(implied, 1)
    return pack(implied, "loadings")
