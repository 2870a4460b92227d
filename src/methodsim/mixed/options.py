"""The analysis's options, and the frame that they make of a user's file."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from methodsim.core.analysis import DataFile
from methodsim.core.errors import InputError, listing
from methodsim.mixed.formula.functions import MAKES_FACTOR
from methodsim.mixed.formula.parsing import Formula
from methodsim.reading import FileOptions, Sheet, spelling

TransformName = Literal["none", "log", "log10", "log2", "log1p", "sqrt", "logit"]
FEW = 12  # distinct whole numbers, which may well be labels


class Options(FileOptions):
    data: DataFile = Field(description="A file with a row per measurement.")
    response: str = Field(description="The column to analyse.")
    transform: tuple[TransformName, ...] = Field(
        ("none",),
        min_length=1,
        description=(
            "Applied to the response; means are also given transformed back. Several are compared "
            "by ML, with their Jacobians."
        ),
    )
    weights: str | None = Field(
        None,
        description="A column, or a formula such as `1/se^2`, that divides each row's variance.",
    )
    fixed: tuple[str, ...] = Field(
        min_length=1,
        max_length=50,
        description="The fixed terms, as `variety*week`, or a list of them to compare by ML.",
    )
    random: str = Field("", description="Random terms that every candidate has, as `(1|block)`.")
    structures: tuple[str, ...] | dict[str, str] = Field(
        ("iid",),
        min_length=1,
        max_length=50,
        description=(
            "The candidates, as a list or by name. Each is `iid`, or random terms and a residual "
            "structure joined by +, as `(1|plot) + ar1(week|plot)`."
        ),
    )
    factors: tuple[str, ...] = Field((), description="Columns whose numbers are labels.")
    covariates: tuple[str, ...] = Field((), description="Columns of whole numbers to be slopes.")
    order: dict[str, tuple[str, ...]] = Field(
        {}, description="A column's levels in order, as times such as Jul and Aug need."
    )
    criterion: Literal["aic", "aicc", "bic"] = Field("aic", description="What chooses the model.")
    df: Literal["kenward-roger", "kenward-roger-2009", "satterthwaite"] | None = Field(
        None,
        description=(
            "The tests' denominator degrees of freedom. Unless given, Kenward-Roger's, with "
            "singular random slopes held on their boundary."
        ),
    )
    information: Literal["expected", "observed"] | None = Field(
        None, description="Their information matrix; unless given, that of the R packages."
    )
    means: tuple[str, ...] | None = Field(
        None,
        description=(
            "Means to compare, as `variety`, `variety:week` or `variety | week` (within each "
            "week). Unless given, each factor and each significant interaction of two."
        ),
    )
    control: dict[str, str] = Field(
        {},
        description="A factor's control level, as `{arm: placebo}`. Each other level is compared "
        "with it, in place of all pairs.",
    )
    at: dict[str, tuple[float | str, ...] | float | str] = Field(
        {},
        description="Covariates' values or factors' levels at which means, slopes and contrasts "
        "are taken, as `{time: [0, 4]}`.",
    )
    slopes: tuple[str, ...] = Field(
        (), description="Slopes to estimate and compare, as `time | arm` (in each arm)."
    )
    contrasts: dict[str, Literal["poly"] | dict[str, dict[str, float] | tuple[float, ...]]] = Field(
        {},
        description="For `dose` or `dose | sex`: `poly`, or weights by name, as `{gain: {high: 1, "
        "low: -1}}` or `{linear: [-1, 0, 1]}`.",
    )
    adjust: Literal["tukey", "holm", "bonferroni", "none"] = Field(
        "tukey",
        description="How comparisons allow for their number. With a control, `tukey` gives way to "
        "Dunnett's test.",
    )
    intervals: Literal["profile", "wald"] | None = Field(
        None, description="Intervals for the variance components. `profile` is slower and better."
    )
    heritability: tuple[str, ...] = Field(
        (), description="Random factors, such as genotypes, whose heritability (Cullis) is wanted."
    )
    field: tuple[str, ...] | None = Field(
        None,
        min_length=2,
        max_length=3,
        description="The columns that place the plots, as `[row, column]` or `[row, column, "
        "site]`, for the residuals' map and variogram. Unless given, those of a spatial candidate.",
    )
    predict: DataFile | None = Field(None, description="A file of further rows to predict.")
    alpha: float = Field(0.05, gt=0, lt=1, description="The level of letters and intervals.")


def frame_of(sheet: Sheet, options: Options, formulas: Sequence[Formula]) -> pd.DataFrame:
    """Every column that some model uses, read as its part in them requires."""

    def spelled(names: Any) -> list[str]:
        return [sheet.names[sheet.position(name)] for name in names]

    order = dict(zip(spelled(options.order), options.order.values(), strict=True))
    factors, covariates = {*spelled(options.factors), *order}, set(spelled(options.covariates))
    for name in factors & covariates:
        raise InputError(f"{name!r} is listed both as a factor and as a covariate.")
    alone, computed, coded, weighing = set(), set(), set(), set()
    for formula in formulas:
        within = formula.names.within
        text = " + ".join([formula.fixed, *(bar.effects for bar in formula.bars)])
        text, inside = _without(rf"{MAKES_FACTOR}\s*\w+\s*(?=[,)])", text, "C(")
        coded.update(within(inside))
        text, inside = _without(r"\w\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\{.*?\}", text)
        computed.update(within(inside))
        alone.update(within(text))
        weighing.update(within(formula.weights or ""))
    timed = {
        name for f in formulas for call in f.calls if call.kind != "diag" for name in call.columns
    }
    placing = spelled(options.field or ())
    timed.update(placing[:2])
    used = [name for formula in formulas for name in formula.names.used]

    columns = {}
    for name in dict.fromkeys(used + placing):
        if name == spelled([options.response])[0] or name in covariates:
            columns[name] = sheet.numbers(name)
        elif name in order:
            columns[name] = _in_order(sheet.labels(name), order[name])
        elif name in timed and _dates_as_numbers(sheet, name):
            columns[name] = sheet.labels(name)
        elif name in factors or (name in coded and name not in alone | computed):
            columns[name] = _factor(sheet, name)
        elif name in alone | computed | timed | weighing:
            columns[name] = sheet.values(name)
            if name in alone and sheet.is_numeric(name):
                _refuse_labels(columns[name])
        else:
            columns[name] = _naturally(sheet.labels(name))
    return pd.DataFrame(columns).rename_axis("line")


def _without(pattern: str, text: str, rest: str = "") -> tuple[str, str]:
    """`text` without the pattern's matches, and those."""
    return re.sub(pattern, rest, text), " ".join(re.findall(pattern, text))


def _dates_as_numbers(sheet: Sheet, name: str) -> bool:
    """Whether the column holds dates such as 06.05, which would pass for numbers."""
    return sheet.is_numeric(name) and spelling.look_like_dates(sheet.labels(name).dropna().unique())


def _refuse_labels(column: pd.Series) -> None:
    distinct = np.sort(column.dropna().unique())
    if (
        len(distinct)
        and (distinct % 1 == 0).all()
        and len(distinct) <= max(FEW, column.count() / 2)
    ):
        raise InputError(
            f"{column.name!r} holds few whole numbers ({listing(map(int, distinct), 5)}). List it "
            "under `factors` if they are labels, or under `covariates` to fit a slope."
        )


def _factor(sheet: Sheet, name: str) -> pd.Series:
    if not sheet.is_numeric(name):
        return sheet.values(name)
    labels = sheet.labels(name)
    if labels.str.fullmatch(r"\d{16,}").any():  # identifiers, too long for floats
        return _naturally(labels)
    try:
        numbers = sheet.numbers(name)
    except InputError:  # doses 1, 2, 3 and a control
        levels = _naturally(labels)
        warnings.warn(
            f"{name!r} mixes numbers and words. Each is taken as a level: "
            f"{listing(levels.cat.categories[::-1], 12)}.",
            stacklevel=2,
        )
        return levels
    for _, spellings in labels.groupby(numbers).unique().items():
        if len(spellings) > 1:
            raise InputError(
                f"{sheet.path}, column {name!r}: are {spellings[0]!r} and {spellings[1]!r} one "
                "level or two? Spell them alike, or list the levels under `order`."
            )
    whole = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 1e15
    return numbers.astype("Int64" if whole else float).astype("category")


def _naturally(labels: pd.Series) -> pd.Series:
    """Labels sorted so that 2 comes before 10."""

    def padded(text: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)

    return labels.astype(pd.CategoricalDtype(sorted(sorted(labels.dropna().unique()), key=padded)))


def _in_order(labels: pd.Series, levels: tuple[str, ...]) -> pd.Series:
    if len(set(levels)) < len(levels):
        raise InputError(f"order.{labels.name} names a level twice.")
    if len(lacking := labels[labels.notna() & ~labels.isin(levels)]):
        raise InputError(
            f"order.{labels.name} lacks {lacking.iloc[0]!r} (line {lacking.index[0]})."
        )
    return labels.astype(pd.CategoricalDtype(levels, ordered=True))
