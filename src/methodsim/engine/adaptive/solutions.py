"""`solve`: the level of one factor at which a measure meets a target, for each method and cell."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from methodsim.core import design
from methodsim.core.errors import InputError, listing, suggest
from methodsim.core.settings import validate
from methodsim.core.study import Study
from methodsim.engine.adaptive.precision import best_estimates, is_share
from methodsim.engine.plan import Cell, StudyPlan
from methodsim.engine.plans.cells import SOLUTION_COLUMNS, plan_cell, problem_of
from methodsim.stats import solving, sweep
from methodsim.stats.solving import Points, Solution

CURVE_POINTS = 25


@dataclass(frozen=True)
class Search:
    """For one method, in one cell of the other factors."""

    cells: list[int]  # the positions of those in which it has run
    method: str
    spent: int  # replicates
    points: Points
    solution: Solution


def searches(plan: StudyPlan, found: pd.DataFrame, kinds: Mapping[str, str]) -> Iterator[Search]:
    """From the table of all measures."""
    assert plan.solve
    problem, rows = (
        problem_of(plan.solve),
        _of_measure(best_estimates(found), plan.solve["measure"]),
    )
    share = bool(is_share(rows, kinds).all())
    x = np.array([cell.levels[plan.solve["factor"]] for cell in plan.cells], float)
    groups: dict[str, list[int]] = {}
    for position, cell in enumerate(plan.cells):
        groups.setdefault(cell.group, []).append(position)
    for method in (label for label in plan.labels if (rows["method"] == label).any()):
        known = rows[rows["method"] == method].set_index("cell")[["value", "se", "n"]].astype(float)
        known = known[np.isfinite(known).all(axis=1)]
        for positions in groups.values():
            if ran := [
                position for position in positions if method not in plan.cells[position].skipped
            ]:
                usable = sorted(known.index.intersection(ran), key=lambda position: x[position])
                value, se, n = known.loc[usable].to_numpy().T
                points = Points(x[usable], value, se, n, share)
                spent = sum(plan.cells[position].replicates for position in ran)
                yield Search(ran, method, spent, points, solving.solve(problem, points))


def next_cells(
    plan: StudyPlan, study: Study, found: pd.DataFrame, kinds: Mapping[str, str]
) -> list[Cell]:
    assert plan.solve
    problem = problem_of(plan.solve)
    before = {cell.id: cell for cell in plan.cells}
    cells = dict(before)
    for search in searches(plan, found, kinds):
        like = plan.cells[search.cells[0]]
        for level, more in solving.next_points(problem, search.solution, search.spent).items():
            new = _cell_at(plan, study, like, level)
            old, now = before.get(new.id), cells.get(new.id)
            # Methods that choose the same level share its cell, and so its larger number.
            done = old.replicates if old and search.method not in old.skipped else 0
            skipped = [
                label for label in (now.skipped if now else plan.labels) if label != search.method
            ]
            fits = [
                name for name, fit in plan.fits.items() if set(fit.labels.values()) - set(skipped)
            ]
            replicates = max(done + more, now.replicates if now else 0)
            cells[new.id] = replace(new, replicates=replicates, skipped=skipped, fits=fits)
    return sorted(
        cells.values(), key=lambda cell: design.order(study.cell.model_validate(cell.levels))
    )


def tables(
    plan: StudyPlan, levels: pd.DataFrame, found: pd.DataFrame, kinds: Mapping[str, str]
) -> dict[str, pd.DataFrame]:
    """The solutions, and their points and curves. `levels` has a row per cell."""
    assert plan.solve
    problem, rows, curves = problem_of(plan.solve), [], []
    # What follows from the solved factor, as the slopes do from their number, is no other factor.
    groups = [cell.group for cell in plan.cells]
    others = levels.loc[:, (levels.groupby(groups).nunique() == 1).all()]
    first = {group: position for position, group in enumerate(dict.fromkeys(groups))}
    ordered = sorted(searches(plan, found, kinds), key=lambda s: first[groups[s.cells[0]]])
    for number, search in enumerate(ordered, 1):
        one, points = search.solution, search.points
        value = problem.level(one.root, math.ceil) if problem.step and not one.problem else one.root
        rows.append(
            (search.method, float(value), one.lower, one.upper, search.spent, one.root, one.problem)
        )
        curves.append(
            pd.DataFrame(
                {
                    "solution": number,
                    "level": points.x,
                    "measure": points.value,
                    "se": points.se,
                    "replicates": points.n,
                }
            )
        )
        if one.curve:
            x = np.linspace(*one.span, CURVE_POINTS)
            curves.append(
                pd.DataFrame(
                    {"solution": number, "level": x, "measure": one.curve(x), "replicates": 0}
                )
            )
    solved = pd.DataFrame(rows, columns=SOLUTION_COLUMNS)
    cells = others.iloc[[search.cells[0] for search in ordered]].reset_index(drop=True)
    return {
        "solutions": pd.concat([cells, solved], axis=1),
        "solution_curves": pd.concat(curves, ignore_index=True).astype({"replicates": int}),
    }


def _of_measure(found: pd.DataFrame, name: str) -> pd.DataFrame:
    titles = pd.Series(map(sweep.title, found["metric"], found["parameter"]), found.index, str)
    rows = found[titles == name] if (titles == name).any() else found[found["metric"] == name]
    if rows.empty:
        raise InputError(
            f"solve.measure: unknown measure {name!r}. {suggest(name, titles.unique())}"
        )
    if rows["parameter"].nunique() > 1:
        choices = listing(titles[rows.index].unique())
        raise InputError(f"solve.measure: {name!r} may be any of {choices}; name one.")
    return rows


def _cell_at(plan: StudyPlan, study: Study, like: Cell, level: float) -> Cell:
    assert plan.solve
    row = like.row | {plan.solve["factor"]: level}
    try:
        cell = validate(study.cell, row, "solve")
    except InputError as error:
        raise InputError(
            f"{error} If only multiples of a number are levels, give it as `step`."
        ) from None
    stem = json.loads(like.identity)[0]
    new = plan_cell(cell, stem, plan.common_random_numbers, 0, plan.fits, [])
    return replace(new, group=like.group, row=row, inputs=like.inputs)
