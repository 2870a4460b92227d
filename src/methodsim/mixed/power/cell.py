"""The factors of `mixed_power`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from methodsim.core.analysis import DataFile
from methodsim.core.settings import Settings
from methodsim.reading import FileOptions

Contrast = dict[str, float | dict[str, float] | tuple[float, ...]]


class _Model(Settings):
    data: DataFile = Field(
        description="A pilot with a row per measurement, or a layout: such a file with no response."
    )
    formula: str = Field(description="The model, as `y ~ arm*time + (time|subject)`.")
    residual: str | None = Field(None, description="Its residual structure, as `ar1(week|plot)`.")


class _Columns(Settings):
    factors: tuple[str, ...] = Field((), description="Columns whose numbers are labels.")
    covariates: tuple[str, ...] = Field((), description="Columns of whole numbers to be slopes.")
    order: dict[str, tuple[str, ...]] = Field({}, description="A column's levels in order.")


class _Plan(Settings):
    test: str | Contrast = Field(
        description=(
            "A term, as `arm:time`; a coefficient; weights of coefficients by name; or weights of "
            "a factor's marginal means, as `{arm: {high: 1, placebo: -1}}`."
        )
    )
    effect: float | Literal["pilot"] | tuple[float, ...] | dict[str, float] = Field(
        title="Effect",
        description=(
            "The true value of what is tested, in the response's units. For several coefficients, "
            "a value for each, by name or as `[[1, 2]]`. `pilot` takes the pilot's own estimate."
        ),
    )
    effect_scale: float = Field(1.0, title="Effect ×", description="Multiplies `effect`.")
    unit: str | None = Field(
        None, description="The grouping factor to grow or shrink, as `subject` or `school:class`."
    )
    units: int | None = Field(
        None,
        ge=2,
        title="Units",
        description="Its number of levels over all arms; the file's, unless given.",
    )
    unit2: str | None = Field(None, description="A second such factor, as the items.")
    units2: int | None = Field(
        None, ge=2, title="Second units", description="Its number of levels."
    )
    parameters: dict[str, float] = Field(
        {},
        description=(
            "Variance components and coefficients by name, as `var(residual): 4`. A layout needs "
            "its variances; with a pilot they replace its estimates."
        ),
    )
    variance_scale: float = Field(
        1.0, gt=0, title="Variances ×", description="Multiplies every variance and covariance."
    )
    dropout: float = Field(
        0.0,
        ge=0,
        le=0.95,
        title="Dropout",
        description="The share of subjects who have left for good by the last time.",
    )
    time: str | None = Field(
        None, description="The column along which they leave, if the model does not make it plain."
    )
    loss: float = Field(
        0.0,
        ge=0,
        le=0.95,
        title="Share lost",
        description="The chance that any one measurement is lost.",
    )


class Source(FileOptions, _Columns, _Model):
    """What the pilot's fit depends on."""


class Cell(Source, _Plan, _Model):
    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for count, name in (("units", "unit"), ("units2", "unit2"), ("dropout", "unit")):
            if getattr(self, count) and not getattr(self, name):
                raise ValueError(f"`{count}` needs `{name}`, a grouping factor such as subject")
        if any(isinstance(code, float) and 0 < code < 1 for code in self.missing):
            raise ValueError(
                "`missing` lists the file's codes; for a share use `dropout` or `loss`"
            )
        return self
