"""A fitted model, and its marginal means."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed, whole_number
from methodsim.core.errors import InputError, listing, suggest
from methodsim.mixed.estimation.design import Solution, solve
from methodsim.mixed.inference import hypotheses
from methodsim.mixed.inference.means import ADJUSTMENTS, Which, grid_of, means_of, pairs_of
from methodsim.mixed.inference.wald import Inference, infer
from methodsim.reporting.text import plain
from methodsim.stats.coefficients import coefficient_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SIMULATED = 50_000_000  # values in one call


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A linear mixed model at the maximum of its likelihood.

    The tests share three options. `df` is "kenward-roger" or "satterthwaite". Without it an ML fit
    takes Satterthwaite's, and a REML fit Kenward-Roger's with any singular random slopes held on
    their boundary. `information` is "expected" or "observed"; Kenward-Roger takes the observed
    one with a structure within subjects and else the expected one. `second_order` keeps the second
    derivatives of V in Kenward-Roger, as SAS does. A table's `attrs["df"]` names what was used.
    """

    solution: Solution
    _inferences: dict[Any, Inference] = field(default_factory=dict, init=False)

    @property
    def method(self) -> str:
        return "reml" if self.solution.point.reml else "ml"

    @property
    def formula(self) -> str:
        return self.solution.design.formula.text

    @property
    def llf(self) -> float:
        return float(self.solution.llf)

    @property
    def aic(self) -> float:
        """Under REML the criteria count the variance parameters only."""
        return float(self.solution.criteria["aic"])

    @property
    def aicc(self) -> float:
        return float(self.solution.criteria["aicc"])

    @property
    def bic(self) -> float:
        return float(self.solution.criteria["bic"])

    @property
    def nobs(self) -> int:
        return len(self.solution.y)

    @property
    def n_dropped(self) -> int:
        """Rows left out for a missing value."""
        return len(self.solution.design.data) - self.nobs

    @property
    def n_variance_params(self) -> int:
        return len(self.solution.point.theta)

    @property
    def converged(self) -> bool:
        """Always true: a fit that does not converge raises FitError."""
        return True

    @cached_property
    def boundary(self) -> tuple[str, ...]:
        """The variances estimated as zero, and the terms whose covariance matrix is singular."""
        return tuple(self.solution.design.covariance.boundary(self.solution.point.theta))

    @property
    def singular(self) -> bool:
        return bool(self.boundary)

    @property
    def aliased(self) -> tuple[str, ...]:
        """Columns of X that were dropped because they depend on others."""
        fixed = self.solution.design.fixed
        return tuple(fixed.names[i] for i in fixed.shown if not fixed.basis.kept[i])

    @cached_property
    def params(self) -> pd.Series:
        names, order = self._shown
        return pd.Series(self.solution.beta[order], names)

    @cached_property
    def bse(self) -> pd.Series:
        """Model-based standard errors. Kenward and Roger's are in `coefficients()`."""
        names, order = self._shown
        return pd.Series(np.linalg.norm(self.solution.root[order], axis=1), names)

    def cov_params(self) -> pd.DataFrame:
        names, order = self._shown
        return pd.DataFrame(self.solution.root[order] @ self.solution.root[order].T, names, names)

    @cached_property
    def variance_components(self) -> pd.Series:
        components = self.solution.components(self.solution.point.theta)
        return pd.Series(components, name="estimate").rename_axis("component")

    @cached_property
    def resid(self) -> pd.Series:
        """The response less the fixed and the predicted random effects, which is R V⁻¹(y − Xb)."""
        point = self.solution.point
        stretched = self._by_row(point.blocks.multiply(point.R[None], point.K[:, -1:])[0])
        return stretched / self.solution.design.stretch

    @cached_property
    def fittedvalues(self) -> pd.Series:
        return self.solution.y - self.resid

    @cached_property
    def resid_pearson(self) -> pd.Series:
        """`resid` over each row's residual standard deviation."""
        found, rows = self.solution, np.arange(self.nobs)
        residuals = found.design.covariance.residuals
        value = residuals.derivatives(found.point.theta[: len(residuals.names)]).value
        sd = found.scale * np.sqrt(value[residuals.kind_of(rows, rows)[0]])
        return self.resid * found.design.stretch / np.where(sd > 0, sd, np.nan)

    @cached_property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For each grouping factor, the predicted effects (BLUPs) of its levels."""
        point, space = self.solution.point, self.solution.design.covariance
        Py = self._by_row(point.K[:, -1:]).to_numpy()
        found: dict[str, pd.DataFrame] = {}
        for term, positions in zip(space.terms, space.positions, strict=True):
            sums = np.column_stack([np.bincount(term.group.codes, z * Py) for z in term.z.T])
            effects = sums @ point.theta[positions] @ term.scaling.T
            levels = pd.Index(term.group.labels, name=term.group.name)
            table = pd.DataFrame(effects, levels, term.effects)
            found[term.group.name] = pd.concat([found.get(term.group.name), table], axis=1)
        return found

    def refit(self, y: Any = None, method: str | None = None) -> Fit:
        """The same model by another method or for a new response, without parsing it again.

        `y` is on the scale that is modelled, with a value for each row used or each row given; a
        Series is matched by its index. Rows where it is missing are dropped.
        """
        design = self.solution.design
        values = self.solution.y if y is None else self._response(y)
        if not (known := ~np.isnan(values)).all():
            design, values = design.take(known), values[known]
        return Fit(solve(design, values, is_reml(method or self.method)))

    def simulate(self, n: int = 1, seed: Seed = None) -> pd.DataFrame:
        """New responses from the fitted model, each with new random effects and new residuals.

        `n` is their number, and `seed` a whole number or a numpy Generator. The result has a row
        for each row that was fitted, and the columns 0 to n − 1. It is on the scale that is
        modelled, so `refit` takes a column as it is.
        """
        n = whole_number("n", n, 1, max(1, MAX_SIMULATED // self.nobs))
        responses = self.solution.draw(n, np.random.default_rng(seed))
        return pd.DataFrame(responses, self.solution.design.index)

    def anova(
        self, df: str | None = None, information: str | None = None, second_order: bool = False
    ) -> pd.DataFrame:
        """Type III Wald tests: a row per term with F, df_num, df_den and p."""
        inference = self._inference(df, information, second_order)
        tests = hypotheses.type_three(self.solution.design.fixed)
        rows = [inference.f_test(L) for L in tests.values()]
        for term, (_, df_num, _, p) in zip(tests, rows, strict=True):
            if np.isnan(p):
                why = f"{inference.title} has too few df" if df_num else "other terms absorb it"
                warnings.warn(f"There is no test of {term}: {why}.", stacklevel=2)
        table = pd.DataFrame(rows, pd.Index(tests, name="term"), ["F", "df_num", "df_den", "p"])
        return _titled(table, inference)

    def coefficients(
        self,
        df: str | None = None,
        information: str | None = None,
        second_order: bool = False,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """t tests: a row per coefficient with estimate, se, df, t, p, lower and upper."""
        inference = self._inference(df, information, second_order)
        names, order = self._shown
        estimate, se, dof = inference.t_tests(np.eye(len(order))[order])
        table = coefficient_table(estimate, se, dof, alpha, names.rename("coefficient"))
        return _titled(table, inference)

    @property
    def pvalues(self) -> pd.Series:
        """The coefficients' p values, by the default test of `coefficients`."""
        return self.coefficients()["p"]

    def conf_int(
        self, alpha: float = 0.05, df: str | None = None, information: str | None = None
    ) -> pd.DataFrame:
        """The coefficients' t intervals of level 1 − `alpha`, in the columns lower and upper."""
        return self.coefficients(df, information, alpha=alpha)[["lower", "upper"]]

    def pairwise(
        self,
        factor: Which,
        by: Which | None = None,
        *,
        adjust: str = "tukey",
        alpha: float = 0.05,
        df: str | None = None,
        information: str | None = None,
        second_order: bool = False,
    ) -> pd.DataFrame:
        """Differences of marginal means, a − b, with se, df, t, p and simultaneous intervals.

        `adjust` is "tukey", "holm" or "none". Each level of `by` is a family of its own.
        """
        inference = self._inference(df, information, second_order)
        grid = grid_of(self.solution.design.fixed, factor, by)
        return _titled(pairs_of(grid, inference, adjust, alpha), inference)

    def means(
        self,
        factor: Which,
        by: Which | None = None,
        *,
        adjust: str = "tukey",
        alpha: float = 0.05,
        df: str | None = None,
        information: str | None = None,
        second_order: bool = False,
    ) -> Means:
        """Predictions averaged equally over the other factors, with covariates at their means."""
        inference = self._inference(df, information, second_order)
        formula = self.solution.design.formula
        grid = grid_of(self.solution.design.fixed, factor, by)
        table = _titled(means_of(grid, inference, adjust, alpha), inference)
        family = f"at one {':'.join(grid.by)} " * bool(grid.by)
        note = (
            f"{100 * (1 - alpha):g}% intervals, each for one mean; df by {inference.title}. Means "
            f"{family}that share a letter do not differ "
            f"significantly ({ADJUSTMENTS[adjust]}, α = {alpha:g})."
        )
        return Means(table, formula.names.show(formula.response), len(grid.by), note)

    @property
    def caveats(self) -> list[str]:
        found = [
            f"The covariance matrix of {name} is singular: a variance is 0 or a correlation ±1."
            if name in self.solution.design.covariance.cones
            else f"{name} is estimated as zero."
            for name in self.boundary
        ]
        if not self.solution.alone:
            found.append(
                "The likelihood has more than one peak; this is the highest maximum that was "
                "found. The data are too few to say clearly where the variance lies."
            )
        if self.aliased:
            found.append(f"Dropped, as they depend on other columns: {listing(self.aliased)}.")
        return found

    def summary(self) -> str:
        tests = self.anova()
        dropped = f" ({self.n_dropped} dropped for missing values)" * bool(self.n_dropped)
        head = (
            f"Linear mixed model, by {self.method.upper()}: {self.formula}\n"
            f"{self.nobs} rows{dropped}. Log-likelihood {self.llf:.3f}, AIC {self.aic:.2f}, AICc "
            f"{self.aicc:.2f}, BIC {self.bic:.2f} ({self.solution.n_parameters} parameters)."
        )
        sections = [
            "\n".join([head, *self.solution.design.layout.lags, *self.caveats]),
            plain(self.variance_components.to_frame()),
            f"Type III tests, df by {tests.attrs['df']}\n{plain(tests)}",
            plain(self.coefficients()),
        ]
        return "\n\n".join(sections)

    def plot(self) -> Figure:
        """Residual diagnostics."""
        from methodsim.mixed import figures

        return figures.diagnostics(self)

    def __repr__(self) -> str:
        flag = ", singular" * self.singular
        return f"<mixed.Fit {self.formula}: {self.method.upper()}, llf {self.llf:.3f}{flag}>"

    @cached_property
    def _shown(self) -> tuple[pd.Index, np.ndarray]:
        """The kept columns in the formula's order: their names and their places in `beta`."""
        fixed = self.solution.design.fixed
        shown = fixed.shown[fixed.basis.kept[fixed.shown]]
        return pd.Index([fixed.names[i] for i in shown]), fixed.basis.kept.cumsum()[shown] - 1

    def _inference(self, *options: Any) -> Inference:
        if options not in self._inferences:
            self._inferences[options] = infer(self.solution, *options)
        return self._inferences[options]

    def _by_row(self, values: np.ndarray) -> pd.Series:
        column = self.solution.point.rows.restore(values)[:, 0]
        return pd.Series(self.solution.scale * column, self.solution.design.index)

    def _response(self, y: Any) -> np.ndarray:
        design = self.solution.design
        if isinstance(y, pd.Series) and not any(
            map(y.index.equals, (design.index, design.data.index))
        ):
            if not (y.index.is_unique and design.index.isin(y.index).all()):
                raise InputError("the new response's index does not match the data's.")
            y = y.loc[design.index]
        try:
            values = np.array(y, dtype=float)
        except (TypeError, ValueError):
            raise InputError("the new response must be numbers.") from None
        if values.shape == (len(design.data),) and self.n_dropped:
            if np.isnan(np.delete(values, design.rows)).sum() < self.n_dropped:
                warnings.warn("Rows that the first fit dropped stay dropped.", stacklevel=3)
            values = values[design.rows]
        if values.shape != (self.nobs,) or np.isinf(values).any() or np.isnan(values).all():
            raise InputError(f"the new response must be {self.nobs} finite numbers.")
        return values


@dataclass(frozen=True, repr=False, eq=False)
class Means:
    """`table` has the factors' levels, then mean, se, df, lower, upper and letters."""

    table: pd.DataFrame
    response: str
    n_by: int  # leading columns that name the family
    note: str

    def summary(self) -> str:
        return f"Marginal means of {self.response}\n{plain(self.table)}\n{self.note}"

    def plot(self) -> Figure:
        from methodsim.mixed import figures

        return figures.means(self)

    def __repr__(self) -> str:
        return f"<mixed.Means of {self.response}: {len(self.table)} means>"


def is_reml(method: str) -> bool:
    if str(method).lower() not in ("reml", "ml"):
        raise InputError(f"unknown method {method!r}. {suggest(method, ['reml', 'ml'])}")
    return method.lower() == "reml"


def _titled(table: pd.DataFrame, inference: Inference) -> pd.DataFrame:
    table.attrs["df"] = inference.title
    return table
