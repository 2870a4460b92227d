"""The study `ergm_power`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from methodsim.core.errors import FitError, counted, listing
from methodsim.core.scores import Estimate, PValue
from methodsim.core.study import Method, Metric, Study
from methodsim.ergm import simulation
from methodsim.ergm.inference.estimation import Likelihood
from methodsim.ergm.inference.offsets import OffsetSpace
from methodsim.ergm.power.population import Cell, population_of
from methodsim.plotting.power import power_figure
from methodsim.reporting.parts import Note, Table
from methodsim.reporting.power import PILOTS_EFFECT, Wording, preregistration

if TYPE_CHECKING:
    from methodsim.engine.results import Results

Stacks = dict[int, np.ndarray]  # by size, its networks' adjacency matrices
TESTS = {"wald": "Wald", "lrt": "likelihood-ratio"}


def simulate(cell: Cell, rng: np.random.Generator) -> Stacks:
    population = population_of(cell)
    return simulation.draw(population.model, population.theta, rng)


def wald(data: Stacks, cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    """The z test that `ergm.fit` reports. It fails where the coefficient's estimate is infinite."""
    population = population_of(cell)
    likelihood, j = population.likelihood(data), population.tested
    params, cov, _ = likelihood.maximum() or likelihood.supremum()
    if not np.isfinite(params[j]):
        raise FitError(f"there is no finite estimate of {population.label}.")
    estimate, se = float(params[j]), float(cov[j, j] ** 0.5)
    return {"p": float(chdtrc(1, (estimate / se) ** 2)), "estimate": estimate, "se": se}


def lrt(data: Stacks, cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    """The likelihood-ratio test of `ergm.lr_test`, which an infinite estimate does not stop."""
    population = population_of(cell)
    full, held = population.likelihood(data), np.full(len(population.free), np.nan)
    held[population.tested] = 0
    if len(held) == 1:
        null_llf = -float(full.space.uniform_moments(full.weights).log_z[0])
    else:
        space = OffsetSpace.of(full.space, held)
        null = Likelihood(space, full.observed.take(space.free, axis=1))
        null_llf = (null.maximum() or null.supremum()).llf
    statistic = 2 * ((full.maximum() or full.supremum()).llf - null_llf)
    return {"p": float(chdtrc(1, max(statistic, 0)))}


def check(cell: Cell) -> None:
    population_of(cell)


def score(output: dict[str, Any], truth: None, cell: Cell) -> dict[str, Any]:
    population = population_of(cell)
    scores: dict[str, Any] = {"reject": PValue(output["p"])}
    if "estimate" in output:
        scores[population.label] = Estimate(population.effect, output["estimate"], output["se"])
    return scores


def as_table(data: Stacks, cell: Cell) -> pd.DataFrame:
    """A row per ordered pair of nodes, with the pilot's network that its own is a copy of."""
    population = population_of(cell)
    sample, stacks = population.pilot.sample, {size: iter(y) for size, y in data.items()}
    rows = []
    for number, copied in enumerate(population.source, 1):
        nodes = sample.nodes[copied]
        for (i, j), tie in np.ndenumerate(next(stacks[len(nodes)])):
            if i != j:
                rows.append((number, sample.labels[copied], nodes[i], nodes[j], int(tie)))
    return pd.DataFrame(rows, columns=["network", "copy_of", "from", "to", "tie"])


def words(cell: Cell, method: str) -> Wording:
    population = population_of(cell)
    sizes = sorted(Counter(population.model.sizes.tolist()).items())
    each = listing(f"{count:,} of {size} nodes" for size, count in sizes)
    if population.pilot.sample.before:
        each = f"over all later waves, {each}"
    aim = f"for a coefficient of {population.effect:.3g}"
    if cell.effect == "pilot":
        aim += ", the pilot's estimate"
    values = zip(population.model.labels, population.theta, strict=True)
    model = listing((f"{x} = {cell.offsets.get(x, value):.3g}" for x, value in values), 30)
    pilot = counted(int(population.pilot.team.max()) + 1, "team")
    return Wording(
        f"{counted(population.teams, 'team')} ({each})",
        f"the two-sided {TESTS.get(method, method)} test of {population.label}",
        aim,
        f"the ERGM with {model}, on the nodes of a pilot of {pilot}",
    )


def findings(results: Results) -> list[Note | Table]:
    cells = cast(list[Cell], results.cells)
    # The true model does not depend on the number of teams.
    distinct = {cell.model_dump_json(exclude={"teams"}): i for i, cell in enumerate(cells)}
    rows, notes = [], dict[str, None]()
    for position in distinct.values():
        population = population_of(cells[position])
        rows.append(
            {"cell": position, **dict(zip(population.model.labels, population.theta, strict=True))}
        )
        notes |= dict.fromkeys(population.pilot.notes)
    table = results.with_factors(pd.DataFrame(rows), True).drop(columns="teams", errors="ignore")
    note = "Those that are not given are fitted to the pilot, with the given ones held."
    parts: list[Note | Table] = [Table(None, "True coefficients", table, note), *map(Note, notes)]
    if any(cell.effect == "pilot" for cell in cells):
        parts.append(PILOTS_EFFECT)
    return [*parts, *preregistration(results, "reject", words)]


study = Study(
    title="Power of an ERGM of small networks",
    aim=(
        "How often does the test of a term find the stated effect? Each dataset has new ties, "
        "drawn exactly from the model, among teams like the pilot's, and the model is fitted to "
        "them all. A fit that fails is left out of the power, and never counts as a test that did "
        "not reject."
    ),
    factors=Cell,
    x="teams",
    simulate=simulate,
    methods={"wald": Method(wald, check=check), "lrt": Method(lrt, check=check)},
    default_methods=["wald"],
    score=score,
    metrics={"reject": Metric("Power", null_is_true=lambda cell: cell.effect == 0)},
    figures=[power_figure("reject", "The share of datasets in which the test rejects.")],
    findings=findings,
    as_table=as_table,
)
