"""One cell's true model on its layout: what is simulated, and the design that is refitted."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from methodsim.core.errors import FitError, InputError, listing, suggest
from methodsim.mixed.estimation.design import Design, build
from methodsim.mixed.formula.fixed import model_matrix
from methodsim.mixed.inference.hypotheses import estimable
from methodsim.mixed.power.cell import Cell, Source
from methodsim.mixed.power.dropout import Dropout, dropout_of
from methodsim.mixed.power.hypothesis import Hypothesis, hypothesis_of, named
from methodsim.mixed.power.layout import Layout, layout_of, unit_of
from methodsim.mixed.power.pilot import Pilot, pilot_of
from methodsim.mixed.power.variances import component_names, noise_of
from methodsim.reading.pilots import once_per_content, part_of


@dataclass(frozen=True)
class Population:
    pilot: Pilot
    layout: Layout
    counts: dict[str, int]  # of each unit's levels
    design: Design
    hypothesis: Hypothesis
    effect: np.ndarray
    components: dict[str, float]  # before `variance_scale`
    mean: np.ndarray
    noise: sparse.csr_array
    dropout: Dropout | None
    loss: float

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A response for each row of the layout; NaN where it is lost."""
        y = self.mean + self.noise @ rng.standard_normal(self.noise.shape[1])
        if self.loss:
            y[rng.random(len(y)) < self.loss] = np.nan
        if self.dropout:
            y[self.dropout.draw(rng)] = np.nan
        return y

    def observed(self, known: np.ndarray) -> tuple[Design, Hypothesis]:
        """The design and the hypothesis for the rows that are not lost."""
        design, hypothesis = self.design, self.hypothesis
        if known.all():
            return design, hypothesis
        fixed = replace(design.fixed, X=design.fixed.X[known][:, design.fixed.basis.kept])
        if not known.any() or not estimable(fixed, hypothesis.L).all():
            raise FitError(f"too many measurements are lost to estimate {hypothesis.title}.")
        kept = fixed.basis.kept
        hypothesis = replace(hypothesis, L=hypothesis.L[:, kept], joint=hypothesis.joint[:, kept])
        terms, layout = [term.take(known) for term in design.terms], design.layout.take(known)
        rows = design.rows[known]
        return replace(design, rows=rows, fixed=fixed, terms=terms, layout=layout), hypothesis


@once_per_content
def population_of(cell: Cell) -> Population:
    pilot = pilot_of(part_of(cell, Source))
    given = [(cell.unit, cell.units), (cell.unit2, cell.units2)]
    wanted = [(unit_of(pilot, unit), count) for unit, count in given if unit]
    time = cell.time and pilot.sheet.names[pilot.sheet.position(cell.time)]
    layout = layout_of(pilot, wanted, time)
    counts = {":".join(unit): layout.count(unit) for unit, _ in wanted}
    design = _design(pilot, layout, counts)
    hypothesis = hypothesis_of(design.fixed, cell.test)
    coefficients, components = _parameters(cell, pilot, design)
    effect = cell.effect_scale * _effect(cell, pilot, hypothesis)
    kept = design.fixed.basis.kept
    beta = np.array([coefficients.get(name, 0.0) for name in design.fixed.names])[kept]
    # Estimates move with β, so any β with these values of Lβ gives the same tests.
    beta += np.linalg.lstsq(hypothesis.L, effect - hypothesis.L @ beta)[0]
    return Population(
        pilot,
        layout,
        counts,
        design,
        hypothesis,
        effect,
        components,
        design.fixed.X[:, kept] @ beta,
        cell.variance_scale**0.5 * noise_of(design.covariance, components),
        dropout_of(layout, design, wanted[0][0], time, cell.dropout) if cell.dropout else None,
        cell.loss,
    )


def _design(pilot: Pilot, layout: Layout, counts: dict[str, int]) -> Design:
    """Covariates keep the pilot's values, since poly(x, 2) would change its unit with the rows."""
    old, n = pilot.design, len(layout.frame)
    for name, factor in old.fixed.factors.items():
        lost = factor.levels and len(np.unique(factor.values[layout.source])) < len(factor.levels)
        if lost and not set(factor.columns) <= set(counts):
            sizes = listing(f"{count} levels of {unit}" for unit, count in counts.items())
            raise InputError(f"{sizes} are too few to have every level of {name}.")
    new = build(old.formula, layout.frame.assign(**{pilot.response: np.nan}), np.arange(n))[0]
    factors = {
        name: new.fixed.factors[name]
        if factor.levels and set(factor.columns) <= set(counts)
        else replace(factor, values=factor.values[layout.source])
        for name, factor in old.fixed.factors.items()
    }
    terms = [
        replace(term, group=other.group, z=term.z[layout.source])
        for term, other in zip(old.terms, new.terms, strict=True)
    ]
    return replace(new, fixed=model_matrix(old.fixed.terms, factors, n), terms=terms)


def _parameters(
    cell: Cell, pilot: Pilot, design: Design
) -> tuple[dict[str, float], dict[str, float]]:
    """The coefficients and the variance components."""
    needed = component_names(design.covariance)
    known = [*component_names(pilot.design.covariance), *pilot.design.fixed.names]
    found = {name: 0.0 for term in design.terms for name in term.names[len(term.effects) :]}
    if pilot.fit:
        found |= pilot.fit.params.to_dict() | pilot.fit.variance_components.to_dict()
    found |= {named(name, known, "parameters"): value for name, value in cell.parameters.items()}
    if lacking := [name for name in needed if name not in found]:
        raise InputError(f"`parameters` must give {listing(lacking, 30)}. {_no_response(pilot)}")
    return found, {name: found[name] for name in needed}


def _effect(cell: Cell, pilot: Pilot, hypothesis: Hypothesis) -> np.ndarray:
    if not isinstance(cell.effect, str):
        return hypothesis.values(cell.effect)
    if not pilot.fit:
        raise InputError(f"`effect: pilot` needs a pilot. {_no_response(pilot)}")
    own = hypothesis_of(pilot.design.fixed, cell.test)
    return hypothesis.values(tuple(own.L @ pilot.fit.solution.beta))


def _no_response(pilot: Pilot) -> str:
    if pilot.fit:
        return "The pilot has no estimate of it."
    unused = [name for name in pilot.sheet.names if name not in (*pilot.frame, pilot.response)]
    hint = f" Or is the response another column? {suggest(pilot.response, unused)}"
    text = f"{pilot.sheet.path} has no values of {pilot.response!r}, so it is a layout."
    return text + hint if unused else text
