"""The study `mixed_power`."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import linalg

from methodsim.core.errors import FitError, InputError
from methodsim.core.scores import Estimate, PValue
from methodsim.core.study import Dataset, Method, Metric, Study
from methodsim.mixed.estimation.design import solve
from methodsim.mixed.inference import nesting
from methodsim.mixed.inference.wald import infer
from methodsim.mixed.power.cell import Cell
from methodsim.mixed.power.population import population_of
from methodsim.mixed.power.wording import findings
from methodsim.plotting.power import power_figure

if TYPE_CHECKING:
    from methodsim.mixed.estimation.design import Solution


def simulate(cell: Cell, rng: np.random.Generator) -> Dataset:
    population = population_of(cell)
    y = population.draw(rng)
    truth = dict(zip(population.hypothesis.names, population.effect.tolist(), strict=True))
    return Dataset(y, truth, checks={"share_missing": np.isnan(y).mean()})


def kenward_roger(data: np.ndarray, cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    """REML and Kenward and Roger's F test, as `mixed.fit` does by default."""
    return _wald(data, cell, None)


def satterthwaite(data: np.ndarray, cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    """REML and the F test with Satterthwaite's df, as lmerTest does by default."""
    return _wald(data, cell, "satterthwaite")


def lrt(data: np.ndarray, cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    """ML and the likelihood-ratio test. It rejects too often where units are few."""
    known = ~np.isnan(data)
    design, hypothesis = population_of(cell).observed(known)
    X = design.fixed.X[:, design.fixed.basis.kept] @ linalg.null_space(hypothesis.L)
    full = solve(design, data[known], reml=False)
    null = solve(replace(design, fixed=replace(design.fixed, X=X)), data[known], reml=False)
    p = nesting.p_value(max(2 * (full.llf - null.llf), 0), len(hypothesis.L))
    return {"p": float(p), "singular": _is_singular(full), "estimates": np.empty((0, 3))}


def _wald(data: np.ndarray, cell: Cell, df: str | None) -> dict[str, Any]:
    known = ~np.isnan(data)
    design, hypothesis = population_of(cell).observed(known)
    solution = solve(design, data[known], reml=True)
    inference = infer(solution, df)
    return {
        "p": float(inference.f_test(hypothesis.joint)[3]),
        "singular": _is_singular(solution),
        "estimates": np.column_stack(inference.t_tests(hypothesis.L)),
    }


def _is_singular(solution: Solution) -> bool:
    return bool(solution.design.covariance.boundary(solution.point.theta))


def check(cell: Cell) -> None:
    """Refuse, before any job starts, a cell in which no response could be fitted."""
    population = population_of(cell)
    y = population.noise @ np.random.default_rng(0).standard_normal(population.noise.shape[1])
    try:
        with suppress(FitError):
            solve(population.design, y, reml=True)
    except InputError as error:
        sizes = " and ".join(f"{n} levels of {unit}" for unit, n in population.counts.items())
        raise InputError(f"with {sizes or 'this layout'}, {error}") from None


def score(output: dict[str, Any], truth: dict[str, float], cell: Cell) -> dict[str, Any]:
    scores = {"reject": PValue(output["p"]), "singular": bool(output["singular"])}
    rows = zip(truth.items(), output["estimates"], strict=False)
    return scores | {
        name: Estimate(value, estimate, se, df=df) for (name, value), (estimate, se, df) in rows
    }


def as_table(data: np.ndarray, cell: Cell) -> pd.DataFrame:
    population = population_of(cell)
    return population.layout.frame.assign(**{population.pilot.response: data})


study = Study(
    title="Power of a mixed model",
    aim=(
        "How often does the planned test find the stated effect? Each dataset is drawn from the "
        "model, with new random effects and residuals, and the model is fitted to it again. A fit "
        "that fails is left out of the power, and never counts as a test that did not reject."
    ),
    factors=Cell,
    x="units",
    simulate=simulate,
    methods={
        "kenward-roger": Method(kenward_roger, check=check),
        "satterthwaite": Method(satterthwaite, check=check),
        "lrt": Method(lrt, check=check),
    },
    default_methods=["kenward-roger"],
    score=score,
    metrics={
        "reject": Metric("Power", null_is_true=lambda cell: not population_of(cell).effect.any()),
        "singular": Metric("Share of singular fits"),
    },
    batch_size=250,
    figures=[power_figure("reject", "The share of datasets in which the test rejects.")],
    findings=findings,
    as_table=as_table,
)
