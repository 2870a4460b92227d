"""The EGA study."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from methodsim.core.errors import FitError
from methodsim.core.settings import Settings
from methodsim.core.study import Method, Metric, Study
from methodsim.ega import figures
from methodsim.ega.correlations import Correlation, sample_of
from methodsim.ega.items import FEWEST_ITEMS, FEWEST_ROWS, MOST_CATEGORIES, MOST_ITEMS, as_frame
from methodsim.ega.network.dimensions import find_dimensions
from methodsim.ega.network.selection import select_network
from methodsim.ega.retention import solutions
from methodsim.ega.retention.parallel import MOST_DRAWS, parallel_of
from methodsim.ega.retention.rules import MAX_FACTORS, MOST_FACTORS, eigenvalue_picks
from methodsim.ega.simulation import draw_items
from methodsim.stats.partitions import adjusted_rand_index

MOST_VALUES = 50_000_000  # in one dataset

Rng = np.random.Generator
Kind = Annotated[Correlation, Field(description="The correlations; `auto` chooses by item.")]


class Cell(Settings):
    N: int = Field(500, ge=FEWEST_ROWS, title="Sample size N", description="Respondents.")
    factors: int = Field(4, ge=1, title="Factors", description="The true number of factors.")
    items_per_factor: int = Field(
        5, ge=2, title="Items per factor", description="Items that load on each, and on no other."
    )
    loading: float = Field(
        0.7, gt=0, lt=1, title="Loading", description="Every item's standardised loading."
    )
    factor_correlation: float = Field(
        0.0, gt=-1, lt=1, title="Factor correlation", description="Between every two factors."
    )
    categories: int = Field(
        0,
        ge=0,
        le=MOST_CATEGORIES,
        title="Answer categories",
        description="Equally likely answers to an item; 0 for continuous items.",
    )

    @property
    def n_items(self) -> int:
        return self.factors * self.items_per_factor

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.categories == 1:
            raise ValueError("categories is 1, but must be 0 (continuous) or at least 2.")
        if not FEWEST_ITEMS <= self.n_items <= MOST_ITEMS:
            raise ValueError(
                f"factors × items_per_factor is {self.n_items:,}, "
                f"but must be from {FEWEST_ITEMS} to {MOST_ITEMS:,}."
            )
        if self.N * self.n_items > MOST_VALUES:
            raise ValueError(f"N × items is {self.N * self.n_items:,}, above {MOST_VALUES:,}.")
        if self.factor_correlation * (self.factors - 1) <= -1:
            raise ValueError(
                f"{self.factors} factors cannot all have a factor_correlation of "
                f"{self.factor_correlation}."
            )
        return self


def simulate(cell: Cell, rng: Rng) -> np.ndarray:
    return draw_items(rng, **dict(cell))


def ega(
    data: np.ndarray,
    cell: Cell,
    rng: Rng,
    correlation: Kind = "auto",
    gamma: Annotated[
        float | None,
        Field(ge=0, description="EBIC's γ; unless given, it falls from .5 while an item is alone."),
    ] = None,
) -> dict[str, Any]:
    """Exploratory Graph Analysis."""
    sample = sample_of(data, None, correlation)
    network = select_network(sample.matrix, sample.n, gamma)
    labels, _ = find_dimensions(network.weights, sample.matrix)
    return {"count": int(labels.max()), "labels": labels}


def eigenvalue_rules(
    data: np.ndarray,
    cell: Cell,
    rng: Rng,
    correlation: Kind = "auto",
    draws: Annotated[
        int, Field(ge=2, le=MOST_DRAWS, description="Null datasets of parallel analysis.")
    ] = 20,
) -> dict[str, Any]:
    """Kaiser's rule, and parallel analysis of components and of factors."""
    parallel = parallel_of(sample_of(data, None, correlation), draws, rng, progress=False)
    return {rule: {"count": count} for rule, count in eigenvalue_picks(parallel).items()}


def solution_rules(
    data: np.ndarray,
    cell: Cell,
    rng: Rng,
    correlation: Kind = "auto",
    max_factors: Annotated[
        int, Field(ge=1, le=MOST_FACTORS, description="The largest count tried.")
    ] = MAX_FACTORS,
) -> dict[str, Any]:
    """The rules that compare solutions of 1 to `max_factors` factors."""
    sample = sample_of(data, None, correlation)
    found, at_cap = solutions.picks(sample.matrix, sample.n, max_factors)
    return {
        rule: {"count": count, "at_cap": rule in at_cap}
        if count
        else FitError("too few items or rows for this rule to have a candidate.")
        for rule, count in found.items()
    }


def check_cap(cell: Cell, max_factors: int, **options: Any) -> None:
    if cell.factors > max_factors:
        raise ValueError(f"its option max_factors is {max_factors}, below the true count.")


def score(output: dict[str, Any], truth: None, cell: Cell) -> dict[str, Any]:
    error = int(output["count"]) - cell.factors
    scores: dict[str, Any] = {"correct": error == 0, "error": error, "absolute_error": abs(error)}
    if "labels" in output:
        # An unassigned item is together with no other.
        items, labels = np.arange(cell.n_items), output["labels"]
        found = np.where(labels > 0, labels, -items)
        scores["ARI"] = adjusted_rand_index(found, items // cell.items_per_factor)
    if "at_cap" in output:
        scores["at_cap"] = bool(output["at_cap"])
    return scores


study = Study(
    title="Recovering the number of dimensions",
    aim=(
        "How often does Exploratory Graph Analysis find the number of factors behind a "
        "questionnaire, beside the classical retention rules? Every method sees the same simulated "
        "answers. The error is the count found minus the true one. ARI, the adjusted Rand index, "
        "says whether EGA also groups the items rightly, and at_cap how often a rule picked the "
        "largest count that it tried."
    ),
    factors=Cell,
    x="N",
    simulate=simulate,
    methods={
        "ega": ega,
        **dict.fromkeys(
            ["kaiser", "parallel_pca", "parallel_paf"], Method(eigenvalue_rules, shared=True)
        ),
        **dict.fromkeys(solutions.RULES, Method(solution_rules, shared=True, check=check_cap)),
    },
    score=score,
    metrics={
        "correct": Metric("Share correct"),
        "error": Metric("Mean error of the count", lambda cell: 0.0, "no bias"),
        "absolute_error": Metric("Mean absolute error"),
        "ARI": Metric("Adjusted Rand index"),
        "at_cap": Metric("Share at the largest count tried"),
    },
    batch_size=50,
    figures=figures.FIGURES,
    as_table=lambda data, cell: as_frame(data),
)
