"""What a fitted model estimates and predicts, apart from its tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from methodsim.core.arguments import Seed, whole_number
from methodsim.core.errors import InputError, listing
from methodsim.mixed.estimation.design import Solution
from methodsim.mixed.estimation.henderson import SparsePoint
from methodsim.mixed.inference import components, effects, field, prediction

MAX_SIMULATED = 50_000_000  # values in one call


@dataclass(frozen=True, repr=False, eq=False)
class Estimates:
    """The part of `Fit` that needs no degrees of freedom."""

    solution: Solution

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
        found = self.solution.components(self.solution.point.theta)
        return pd.Series(found, name="estimate").rename_axis("component")

    def variance_intervals(self, alpha: float = 0.05, method: str = "profile") -> pd.DataFrame:
        """A row per variance component, with its estimate, se, lower and upper.

        `method="profile"` gives the values that a likelihood-ratio test at level `alpha` accepts,
        by the likelihood that was maximised, and takes some ten fits for each component. "wald" is
        immediate and rougher: it is symmetric in the log of a variance or a range, in Fisher's z
        of a correlation and in the logit of a nugget. The se is from the observed information.
        """
        return components.intervals(self.solution, alpha, method)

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
        return effects.predicted(self.solution)

    def random_effects_se(self, conditional: bool = False) -> dict[str, pd.DataFrame]:
        """The standard errors of prediction, in tables like those of `random_effects`.

        They allow for the error of the fixed effects. With `conditional` they take those as known,
        as lme4's conditional standard deviations do. The variance components count as known.
        """
        if not self.solution.design.terms:
            return {}
        return effects.errors(self._henderson, self.solution.scale, conditional)

    def heritability(self, genotype: str) -> float:
        """Cullis, Smith and Coombes's (2006), for the grouping factor of a term (1|genotype).

        It is 1 less the mean error variance of a difference of two predicted effects over twice
        their variance. In a balanced trial that is the usual heritability of an entry's mean.
        """
        if not self.solution.design.terms:
            raise InputError(f"heritability needs a random term (1|{genotype}).")
        return effects.heritability(self._henderson, genotype)

    def predict(
        self, new: pd.DataFrame | None = None, random: bool = True, new_levels: bool = False
    ) -> pd.Series:
        """The predicted response of each row of `new`, or of each row that was fitted.

        It is the fixed part, on the scale that is modelled, plus the predicted random effects
        unless `random` is false. A group that the fit has not seen is refused, unless `new_levels`
        allows it effects of zero. A row with a missing value has no prediction. Correlated
        residuals of neighbouring rows are not carried over.
        """
        if new is None:
            fixed_part = pd.Series(self.solution.mean, self.solution.design.index)
            return (self.fittedvalues if random else fixed_part).rename("predicted")
        chosen = self.random_effects if random else {}
        return prediction.predicted(self.solution, new, chosen, new_levels)

    def simulate(self, n: int = 1, seed: Seed = None) -> pd.DataFrame:
        """New responses from the fitted model, each with new random effects and new residuals.

        `n` is their number, and `seed` a whole number or a numpy Generator. The result has a row
        for each row that was fitted, and the columns 0 to n − 1. It is on the scale that is
        modelled, so `refit` takes a column as it is.
        """
        n = whole_number("n", n, 1, max(1, MAX_SIMULATED // self.nobs))
        responses = self.solution.draw(n, np.random.default_rng(seed))
        return pd.DataFrame(responses, self.solution.design.index)

    def variogram(
        self, row: str | None = None, column: str | None = None, by: str | None = None
    ) -> pd.DataFrame:
        """The sample variogram of the Pearson residuals, up to half the greatest distance.

        `row` and `column` place the plots, and `by` names separate fields; a spatial structure
        gives all three. The result has direction ("all", and each axis if the plots stand in
        lines), distance, pairs, semivariance, and under `model` 1 less the fitted correlation.
        """
        places = field.field_of(self.solution, row, column, by)
        return field.variogram(self.solution, places, self.resid_pearson.to_numpy())

    @property
    def caveats(self) -> list[str]:
        """Sentences on what a reader of this fit should know."""
        found = list(map(self._on_boundary, self.boundary))
        if not self.solution.alone:
            found.append(
                "The likelihood has more than one peak; this is the highest maximum that was "
                "found. The data are too few to say clearly where the variance lies."
            )
        if self.aliased:
            found.append(f"Dropped, as they depend on other columns: {listing(self.aliased)}.")
        return found

    def _on_boundary(self, name: str) -> str:
        space, theta = self.solution.design.covariance, self.solution.point.theta
        if name in space.cones:
            return (
                f"The covariance matrix of {name} is singular: a variance is 0 or a correlation ±1."
            )
        place = space.names.index(name)
        high = theta[place] > space.ceiling[place] - 1e-6
        if place in space.residuals.ranges and high:
            return (
                f"{name} has no finite estimate: the variogram does not level off in this field. "
                "Differences of means are sound, but the residual variance and the standard error "
                "of a single mean are arbitrary. A fixed trend may help."
            )
        if name.startswith("rho") and theta[place] != 0:
            return f"{name} is estimated as {np.sign(theta[place]):+.0f}, which is its limit."
        if place in space.residuals.ranges or high:
            return f"{name} is at its limit: the residuals show no spatial correlation."
        return f"{name} is estimated as zero."

    @cached_property
    def _henderson(self) -> SparsePoint:
        return effects.in_henderson_form(self.solution)

    @cached_property
    def _shown(self) -> tuple[pd.Index, np.ndarray]:
        """The kept columns in the formula's order: their names and their places in `beta`."""
        fixed = self.solution.design.fixed
        shown = fixed.shown[fixed.basis.kept[fixed.shown]]
        return pd.Index([fixed.names[i] for i in shown]), fixed.basis.kept.cumsum()[shown] - 1

    def _by_row(self, values: np.ndarray) -> pd.Series:
        column = self.solution.point.rows.restore(values)[:, 0]
        return pd.Series(self.solution.scale * column, self.solution.design.index)
