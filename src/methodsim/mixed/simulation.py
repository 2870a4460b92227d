"""Repeated measures on the plots of a trial in randomised complete blocks.

y = block + time + effect × [the last treatment] + error. The errors of one plot have the
covariance of `covariance(cell)`, whose variances average 1. Treatments never interact with time.
"""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from methodsim.core.settings import Settings

MAX_ROWS = 100_000


class Cell(Settings):
    structure: Literal["iid", "cs", "ar1", "toep", "us"] = Field(
        "ar1",
        title="True correlation structure",
        description=(
            "The correlation of two times on a plot: none (iid), rho (cs), rho^lag (ar1), a line "
            "through rho at lag 1 that stops at 0 (toep), or ar1 on a clock that slows (us)."
        ),
    )
    rho: float = Field(
        0.6, ge=0, le=0.99, title="Correlation ρ", description="The first two times' correlation."
    )
    heterogeneity: float = Field(
        1.0,
        ge=0.001,
        le=1000,
        title="Last variance ÷ first",
        description="The last time's variance over the first's; it grows geometrically.",
    )
    plots: int = Field(20, ge=4, title="Plots", description="Plots in all: treatments × blocks.")
    treatments: int = Field(
        4, ge=2, le=50, title="Treatments", description="Treatments, each once in every block."
    )
    times: int = Field(
        5, ge=3, le=20, title="Times", description="Equally spaced measurements on each plot."
    )
    effect: float = Field(
        0.0,
        ge=-100,
        le=100,
        title="Effect, in SDs",
        description="What the last treatment adds at every time, in error standard deviations.",
    )
    missing: float = Field(
        0.0,
        ge=0,
        le=0.6,
        title="Share missing",
        description="The chance that a measurement is missing, completely at random.",
    )

    kr_2009: bool = Field(
        False,
        title="Kenward-Roger 2009",
        description="Whether the tests are also made with Kenward and Roger's adjustment of 2009.",
    )

    @property
    def blocks(self) -> int:
        return self.plots // self.treatments

    @model_validator(mode="after")
    def _whole_blocks(self) -> Self:
        if self.plots % self.treatments or self.blocks < 2:
            raise ValueError(
                f"{self.plots} plots do not make two or more blocks of {self.treatments} treatments"
            )
        if self.plots * self.times > MAX_ROWS or self.blocks > 250:
            raise ValueError(f"the limits are {MAX_ROWS:,} measurements and 250 blocks")
        return self


def covariance(cell: Cell) -> np.ndarray:
    time = np.arange(cell.times)
    lag = np.abs(time - time[:, None])
    clock = np.log2(1 + time)  # each step is shorter, as when plants near their full size
    correlation = {
        "iid": 0.0 * lag,
        "cs": np.full(lag.shape, cell.rho),
        "ar1": cell.rho**lag,
        "toep": np.maximum(1 - (1 - cell.rho) * lag, 0),
        "us": cell.rho ** np.abs(clock - clock[:, None]),
    }[cell.structure]
    np.fill_diagonal(correlation, 1)
    variances = np.geomspace(1, cell.heterogeneity, cell.times)
    sd = np.sqrt(variances / variances.mean())
    return correlation * sd * sd[:, None]


def layout(plots: int, treatments: int, times: int) -> pd.DataFrame:
    """A row per plot and time, numbered from 1."""
    plot, time = np.divmod(np.arange(plots * times), times)
    block, treatment = np.divmod(plot, treatments)
    return pd.DataFrame({"block": block, "plot": plot, "treatment": treatment, "time": time}) + 1


def draw(cell: Cell, rng: np.random.Generator) -> np.ndarray:
    """The response for each row of `layout`, NaN where it is missing."""
    y = rng.standard_normal((cell.plots, cell.times)) @ np.linalg.cholesky(covariance(cell)).T
    y += rng.standard_normal(cell.blocks).repeat(cell.treatments)[:, None] + np.arange(cell.times)
    y[cell.treatments - 1 :: cell.treatments] += cell.effect
    y[rng.random(y.shape) < cell.missing] = np.nan
    return y.ravel()
