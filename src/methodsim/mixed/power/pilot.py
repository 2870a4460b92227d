"""The user's file as a design and, where it has a response, as a fit."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from methodsim.core.errors import FitError, InputError
from methodsim.mixed.estimation.design import Design, build, solve
from methodsim.mixed.fitting import complete_rows
from methodsim.mixed.formula.parsing import WORD, Formula, Names, parse
from methodsim.mixed.options import Options, frame_of
from methodsim.mixed.power.cell import Source
from methodsim.mixed.results import Fit
from methodsim.reading import Sheet, read_sheet
from methodsim.reading.pilots import once_per_content


@dataclass(frozen=True)
class Pilot:
    sheet: Sheet
    frame: pd.DataFrame  # the complete rows, without the response
    response: str
    design: Design
    fit: Fit | None  # None for a layout


@once_per_content
def pilot_of(source: Source) -> Pilot:
    sheet = read_sheet(source.data, source)
    response = _response_in(source.formula)
    if not sheet.has(response):
        empty = pa.nulls(len(sheet.lines), pa.float64())
        sheet = replace(sheet, names=[*sheet.names, response], columns=[*sheet.columns, empty])
    response = sheet.names[sheet.position(response)]
    names = Names(sheet.names, any_case=True)
    residual = None if source.residual in (None, "iid") else names.quote(source.residual or "")
    formula = parse(names.quote(source.formula), residual, sheet.names)
    covariates = (*source.covariates, *_plainly_slopes(sheet, formula, source))
    given: dict[str, Any] = dict(source) | {"response": response, "covariates": covariates}
    options = Options.model_construct(**given)
    frame = frame_of(sheet, options, [formula])
    is_layout = frame[response].isna().all()
    frame = frame.iloc[complete_rows(frame.drop(columns=response) if is_layout else frame)]
    design, evaluator = build(formula, frame, np.arange(len(frame)))
    fit = None
    if not is_layout:
        try:
            fit = Fit(solve(design, evaluator.response(formula.response), reml=True))
        except FitError as error:
            raise InputError(f"the pilot cannot be fitted: {error}") from None
    return Pilot(sheet, frame.drop(columns=response), response, design, fit)


def _response_in(formula: str) -> str:
    """The first column on the left, which a layout need not have."""
    left, tilde, _ = formula.partition("~")
    found = re.search(rf"`([^`]+)`|({WORD}(?: {WORD})*)(?![\w.]|\s*\()", left)
    if not (tilde and found):
        raise InputError(f"{formula!r} should have the form 'response ~ terms'.")
    return found[1] or found[2]


def _plainly_slopes(sheet: Sheet, formula: Formula, source: Source) -> list[str]:
    """Whole numbers that are no labels: they have a random slope, two values, or start at 0."""
    within = formula.names.within
    labels = {sheet.position(name) for name in (*source.factors, *source.order)}
    sloped = within(" ".join(bar.effects for bar in formula.bars))
    grouping = {name for bar in formula.bars for name in bar.group}
    grouping |= {name for call in formula.calls for name in call.subject}
    found = []
    for name in within(" ".join([formula.fixed, *(bar.effects for bar in formula.bars)])):
        if sheet.position(name) in labels or name in grouping or not sheet.is_numeric(name):
            continue
        values = pd.to_numeric(sheet.labels(name), errors="coerce")
        worded = values.count() < sheet.labels(name).count()
        if not worded and (name in sloped or values.nunique() == 2 or values.min() <= 0):
            found.append(name)
    return found
