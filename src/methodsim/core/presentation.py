"""Settings for how results are shown. None of them enters the key of a stored fit."""

from typing import Any, Literal

from pydantic import Field, field_validator

from methodsim.core.settings import Settings

FigureKind = Literal[
    "nested_loop",
    "zip",
    "lollipop",
    "heat",
    "power_curve",
    "type1_error",
    "p_values",
    "convergence",
    "perf_grid",
    "perf_replicates",
]


class Appearance(Settings):
    width: float | None = Field(
        None,
        ge=50,
        le=1000,
        description="The figures' width in millimetres; as fits, unless given.",
    )
    font: str | None = Field(None, description="The name of an installed font.")
    font_size: float = Field(9, ge=4, le=30, description="In points.")
    greyscale: bool = Field(False, description="Greys and kinds of line in place of colours.")
    formats: list[Literal["png", "pdf", "svg", "tiff"]] = Field(
        [], description="Files to write beside each figure's PNG."
    )
    dpi: int = Field(600, ge=72, le=1200, description="The resolution of a TIFF.")


class Style(Appearance):
    order: list[str] = Field([], description="The methods that come first, in this order.")
    labels: dict[str, str] = Field(
        {}, description="What to call methods, factors, measures and parameters."
    )
    levels: dict[str, dict[str, str]] = Field(
        {}, description="Per factor, what to call its levels."
    )

    @field_validator("levels", mode="before")
    @classmethod
    def _levels_as_text(cls, value: Any) -> Any:
        """A plan is JSON, whose keys are text."""
        if not (isinstance(value, dict) and all(isinstance(x, dict) for x in value.values())):
            return value
        return {name: {spelled(k): v for k, v in known.items()} for name, known in value.items()}


def spelled(level: Any) -> str:
    """One spelling of a level, whether it was written as 1 or as 1.0."""
    if isinstance(level, float):
        return f"{level:.15g}"
    return str(level).lower() if str(level) in ("True", "False", "None") else str(level)


class View(Settings):
    x: str | None = Field(None, description="The swept factor on the horizontal axis.")
    panels: list[str] | None = Field(
        None, description="The swept factors that get panels; as many as fit, unless given."
    )
    at: dict[str, Any] = Field(
        {}, description="The level at which to hold a factor; else a middle one, if need be."
    )


class FigureEntry(View):
    kind: FigureKind | None = Field(None, description="The figure's name, unless given.")
    measure: list[str] = Field([], description="One or several; the leading ones, unless given.")
    caption: str = Field("", description="The text below it in the report.")


class TableEntry(Settings):
    measures: list[str] = Field([], description="The leading ones, unless given.")
    rows: list[str] = Field(
        [], description="Swept factors, `method`, `measure` or `parameter`, outermost first."
    )
    columns: list[str] = Field(
        [], description="The same. What varies and is not named gets a place too."
    )
    at: dict[str, Any] = Field(
        {}, description="Per factor, or for `method`, the level or levels to keep."
    )
    se: Literal["brackets", "note", "none"] = Field(
        "brackets", description="Where the Monte Carlo SEs stand."
    )
    digits: int | None = Field(
        None, ge=0, le=12, description="Decimals; as many as the SEs justify, unless given."
    )
    caption: str = Field("", description="Its title; the measures' names, unless given.")
