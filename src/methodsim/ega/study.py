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
from methodsim.ega.network.fitting import estimate
from methodsim.ega.retention import solutions
from methodsim.ega.retention.parallel import MOST_DRAWS, parallel_of
from methodsim.ega.retention.rules import eigenvalue_picks
from methodsim.ega.retention.solutions import MAX_FACTORS, MOST_FACTORS
from methodsim.ega.simulation import draw_items
from methodsim.stats.partitions import adjusted_rand_index

MOST_VALUES = 50_000_000  # in one dataset

Rng = np.random.Generator
Kind = Annotated[Correlation, Field(description="The correlations; `auto` chooses by item.")]

Gamma = Annotated[
    float | None,
    Field(ge=0, description="EBIC's γ; unless given, it falls from .5 while an item is alone."),
]


class Cell(Settings):
    N: int = Field(500, ge=FEWEST_ROWS, title="Sample size N", description="Respondents.")
    factors: int = Field(
        4, ge=0, title="Factors", description="The true number; with 0, the items are unrelated."
    )
    items_per_factor: int = Field(
        5,
        ge=2,
        title="Items per factor",
        description="Items that load on each alone; without factors, all the items.",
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
        description="Answers to an item, equally likely unless shifted; 0 for continuous items.",
    )
    loading_spread: float = Field(
        0.0,
        ge=0,
        title="Spread of loadings",
        description="Each item's loading is drawn uniformly within this distance of `loading`.",
    )
    threshold_shift: float = Field(
        0.0,
        ge=-3,
        le=3,
        title="Threshold shift",
        description="Raises the thresholds by this many SDs; at 1.645, 5% endorse a binary item.",
    )
    threshold_spread: float = Field(
        0.0,
        ge=0,
        le=3,
        title="Spread of thresholds",
        description="Each item's shift is drawn uniformly within this distance of that.",
    )
    missing: float = Field(
        0.0, ge=0, lt=1, title="Share missing", description="The chance that an answer is missing."
    )

    @property
    def n_items(self) -> int:
        return max(self.factors, 1) * self.items_per_factor

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.categories == 1:
            raise ValueError("categories is 1, but must be 0 (continuous) or at least 2.")
        if not self.categories and (self.threshold_shift or self.threshold_spread):
            raise ValueError("continuous items have no thresholds to shift. Set categories.")
        if self.loading + self.loading_spread >= 1:
            raise ValueError("loading + loading_spread must be below 1.")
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
    data: np.ndarray, cell: Cell, rng: Rng, correlation: Kind = "auto", gamma: Gamma = None
) -> dict[str, Any]:
    """Exploratory Graph Analysis as published, and as in EGAnet."""
    _, labels, _ = estimate(sample_of(data, None, correlation, robust=False), gamma, "louvain")
    return {"count": int(labels.max()), "labels": labels}


def ega_sufficiency(
    data: np.ndarray, cell: Cell, rng: Rng, correlation: Kind = "auto", gamma: Gamma = None
) -> dict[str, Any]:
    """EGA that first tests for no factor and for one: the default of `ega.fit`."""
    _, labels, _ = estimate(sample_of(data, None, correlation, robust=True), gamma, "sufficiency")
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
    parallel = parallel_of(
        sample_of(data, None, correlation, robust=False), draws, rng, progress=False
    )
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
    sample = sample_of(data, None, correlation, robust=False)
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
        # An unassigned item is together with no other, as every item should be without factors.
        items, labels = np.arange(cell.n_items), output["labels"]
        found = np.where(labels > 0, labels, -items)
        true = items // cell.items_per_factor if cell.factors else items
        scores["ARI"] = adjusted_rand_index(found, true)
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
        "ega_sufficiency": ega_sufficiency,
        **dict.fromkeys(
            ["kaiser", "parallel_pca", "parallel_paf"],
            Method(eigenvalue_rules, shared=True, stream="eigenvalue_rules"),
        ),
        **dict.fromkeys(
            solutions.RULES,
            Method(solution_rules, shared=True, stream="solution_rules", check=check_cap),
        ),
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
