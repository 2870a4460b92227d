"""The options of a questionnaire's analysis."""

from typing import Self

from pydantic import Field, model_validator

from methodsim.core.analysis import DataFile
from methodsim.ega.cfa.fitting import Estimator
from methodsim.ega.correlations import Correlation
from methodsim.ega.items import FEWEST_ROWS
from methodsim.ega.network.dimensions import Algorithm, Check
from methodsim.ega.network.invariance import PERMUTATIONS
from methodsim.ega.network.redundancy import CUTOFF
from methodsim.ega.network.replicates import Scheme
from methodsim.ega.retention.parallel import DRAWS, MOST_DRAWS
from methodsim.ega.retention.solutions import MOST_FACTORS
from methodsim.reading import FileOptions


class Exploration(FileOptions):
    """How the items are read, and how their dimensions are found."""

    data: DataFile = Field(description="A row per person and a column per item.")
    columns: tuple[str, ...] = Field(
        (), description="The items, by name or by a pattern such as `BDI*`; all unless given."
    )
    exclude: tuple[str, ...] = Field((), description="Columns to leave out, named likewise.")
    keep_strays: bool = Field(
        False, description="Take values far from an item's others, such as a 99, for answers."
    )
    correlation: Correlation = Field(
        "auto", description="`auto` treats an item of up to 7 values as ordinal."
    )
    gamma: float | None = Field(
        None, ge=0, description="EBIC's γ; unless given, it falls from .5 while an item is alone."
    )
    check: Check = Field(
        "sufficiency",
        description="`sufficiency` first tests for no factor and for one; `louvain` is EGAnet's.",
    )
    algorithm: Algorithm = Field(
        "walktrap", description="Finds the communities; the others by a consensus of 1,000 runs."
    )


class Options(Exploration):
    n: int | None = Field(
        None, ge=FEWEST_ROWS, description="The sample size, if `data` is a correlation matrix."
    )
    overlap_cutoff: float = Field(
        CUTOFF, gt=0, lt=1, description="The topological overlap at which two items are redundant."
    )
    drop_redundant: bool = Field(
        False, description="Leave out redundant items before all else, and not only name them."
    )
    hierarchical: bool = Field(False, description="Also look for dimensions of dimensions.")
    group: str | None = Field(
        None, description="A column of groups, between which the network loadings are compared."
    )
    permutations: int = Field(
        PERMUTATIONS, ge=1, le=MOST_DRAWS, description="For that comparison of each two groups."
    )
    bootstrap: int = Field(500, ge=0, le=MOST_DRAWS, description="Replicates; 0 for no bootstrap.")
    bootstrap_method: Scheme = Field(
        "parametric", description="Draw new answers like the items', or draw rows."
    )
    cfa: bool = Field(True, description="Fit the structure that EGA finds.")
    estimator: Estimator = Field(
        "auto", description="The CFA's; `auto` is WLSMV if an item has under 6 values."
    )
    cross_loadings: dict[str, int | tuple[int, ...]] = Field(
        {}, description="For the CFA: items, each with further dimensions, such as `{F5: 3}`."
    )
    correlated_residuals: tuple[tuple[str, str], ...] = Field(
        (), description="For the CFA: pairs of items, such as `[[C1, C2]]`."
    )
    holdout: float = Field(
        0.0, ge=0, lt=1, description="The share of rows kept from all else for the CFA."
    )
    efa: bool = Field(True, description="Compare with an exploratory factor analysis.")
    efa_factors: int | None = Field(
        None,
        ge=1,
        le=MOST_FACTORS,
        description="Its factors; unless given, those of parallel analysis, or else EGA's count.",
    )
    retention: bool = Field(True, description="Compare with the classical retention rules.")
    max_factors: int | None = Field(
        None,
        ge=1,
        le=MOST_FACTORS,
        description="The largest count that those rules try; unless given, as many as they need.",
    )
    draws: int = Field(DRAWS, ge=2, le=MOST_DRAWS, description="Null sets of parallel analysis.")

    @model_validator(mode="after")
    def _all_are_used(self) -> Self:
        if self.holdout and (self.n or not self.cfa):
            raise ValueError("a holdout is for the CFA, which needs `cfa` and rows of answers.")
        if (self.cross_loadings or self.correlated_residuals) and (self.n or not self.cfa):
            raise ValueError(
                "cross_loadings and correlated_residuals are for the CFA, which needs `cfa` and "
                "rows of answers."
            )
        if self.n and (self.group or self.hierarchical):
            raise ValueError("`group` and `hierarchical` need rows of answers, not a matrix.")
        if self.efa_factors and not self.efa:
            raise ValueError("efa_factors is for the EFA, which `efa` turns off.")
        return self
