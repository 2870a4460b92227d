"""The analysis of a user's trial: choose a structure, then test and compare under it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from methodsim.core.analysis import Analysis
from methodsim.core.errors import FitError, InputError, listing
from methodsim.mixed.covariance.structures import StructureError
from methodsim.mixed.estimation.design import build
from methodsim.mixed.fitting import complete_rows, fit
from methodsim.mixed.formula.parsing import Formula, Names, has_bar, is_bar, parse, split
from methodsim.mixed.formula.transforms import TRANSFORMS
from methodsim.mixed.inference.selection import CRITERIA, Comparison, compare
from methodsim.mixed.options import Options, frame_of
from methodsim.mixed.report import report
from methodsim.mixed.scales import with_jacobians
from methodsim.reading import read_sheet
from methodsim.reporting.parts import Note, Part, Plot, Table


class Structure(NamedTuple):
    random: list[str]
    residual: str | None


class Model(NamedTuple):
    formula: str
    residual: str | None
    weights: str | None

    def parsed(self, columns: list[str]) -> Formula:
        return parse(self.formula, self.residual, columns, self.weights)


def run(options: Options, seed: int) -> list[Part]:
    sheet = read_sheet(options.data, options)
    names = Names(sheet.names, any_case=True)
    if "`" in options.response:
        raise InputError(f"response is {options.response!r}; give a name without backticks.")
    column = names.quote(f"`{sheet.names[sheet.position(options.response)]}`")
    structures, weights = _structures(options, names), options.weights
    if weights:
        weights = (
            sheet.names[sheet.position(weights)] if sheet.has(weights) else names.quote(weights)
        )

    def model(fixed: str, structure: str, transform: str = "none") -> Model:
        (random, residual), response = (
            structures[structure],
            TRANSFORMS[transform].text.format(column),
        )
        return Model(f"{response} ~ {' + '.join([names.quote(fixed), *random])}", residual, weights)

    for text in options.fixed:
        if "~" in names.hide(text) or has_bar(names.hide(text)):
            raise InputError(
                f"fixed is {text!r}. Give only the fixed terms there, and the rest under "
                "`response`, `random` and `structures`."
            )
    first = next(iter(structures))
    plain = {fixed: model(fixed, first).parsed(sheet.names) for fixed in options.fixed}
    others = [model(options.fixed[0], name).parsed(sheet.names) for name in structures]
    whole = frame_of(sheet, options, [*plain.values(), *others])
    data = whole.iloc[complete_rows(whole)]
    parts: list[Part] = [_rows_note(whole, data), *map(Note, sheet.notes)]

    # A mean that is too simple would pass for correlation, so the fullest one chooses.
    designs = {text: build(found, data, np.arange(len(data)))[0] for text, found in plain.items()}
    fixed = max(designs, key=lambda text: designs[text].fixed.basis.kept.sum())
    transforms: list[str] = list(dict.fromkeys(options.transform))
    contests = {}
    for transform in transforms:
        models = {name: model(fixed, name, transform) for name in structures}
        contests[transform] = _contest(models, data, "reml", options.criterion)
    if len(contests) > 1:
        y = data[plain[fixed].names.used[0]].to_numpy(float)
        transform, table = _best_transform(contests, y, options.criterion)
        note = (
            f"{CRITERIA[options.criterion]} chooses {transform}. By ML with the fixed part "
            f"{fixed}, each under its own best structure. The likelihoods have the Jacobians."
        )
        parts.append(Table("transforms", "Transformations", table, note, headline=True))
    comparison, table = contests[transform]
    structure, chosen = comparison.best, comparison.fits[comparison.best]
    note = f"By REML with the fixed part {fixed}. The criteria count variance parameters only."
    parts += _selection("selection", "Variance structures", comparison, table, note)
    if len(plain) > 1:
        models = {text: model(text, structure, transform) for text in plain}
        comparison, table = _contest(models, data, "ml", options.criterion)
        chosen = comparison.fits[comparison.best].refit(method="reml")
        note = f"By ML under the structure {structure}. The best is refitted by REML."
        parts += _selection("fixed_selection", "Fixed parts", comparison, table, note)
    field = [sheet.names[sheet.position(name)] for name in options.field or ()]
    return [*parts, *report(chosen, options, field or _field(others))]


def _best_transform(
    contests: dict[str, tuple[Comparison, pd.DataFrame]], y: np.ndarray, criterion: str
) -> tuple[str, pd.DataFrame]:
    winners = {name: comparison for name, (comparison, _) in contests.items()}
    fits = {name: won.fits[won.best].refit(method="ml") for name, won in winners.items()}
    comparison = with_jacobians(fits, y, criterion)
    table = comparison.table.drop(columns="singular").rename_axis("transform")
    table.insert(0, "structure", [won.best for won in winners.values()])
    return comparison.best, table.sort_values(criterion, kind="stable")


def _field(candidates: list[Formula]) -> list[str]:
    """The two axes of the first spatial candidate, and the column of its sites if it has one."""
    for formula in candidates:
        calls = [call for call in formula.calls if call.kind not in ("diag", "cs", "us")]
        axes = [name for call in calls for name in call.columns]
        sites = (calls[0].subject or calls[0].by) if calls else ()
        if len(axes) == 2 and len(sites) <= 1:
            return [*axes, *sites]
    return []


def _structures(options: Options, names: Names) -> dict[str, Structure]:
    common = [names.quote(piece) for piece in split(options.random, "+") if piece]
    if not all(is_bar(names.hide(piece)) for piece in common):
        raise InputError(f"random is {options.random!r}; it should be terms such as (1|block).")
    given = options.structures
    found = {}
    for name, text in (
        given.items() if isinstance(given, Mapping) else zip(given, given, strict=True)
    ):
        pieces = [names.quote(piece) for piece in split(text, "+") if piece != "iid"]
        random = [piece for piece in pieces if is_bar(names.hide(piece))]
        residual = " + ".join(piece for piece in pieces if piece not in random)
        found[name] = Structure(list(dict.fromkeys(common + random)), residual or None)
    return found


def _rows_note(whole: pd.DataFrame, data: pd.DataFrame) -> Note:
    text = f"Every model is fitted to the same {len(data):,} rows of the file's {len(whole):,}."
    if len(data) < len(whole):
        gaps = listing(f"{name} in {n:,}" for name, n in whole.isna().sum().items() if n)
        lines = listing(whole.index.difference(data.index))
        text += f" Dropped for a missing value ({gaps}): {len(whole) - len(data):,}, lines {lines}."
    return Note(text, "Data")


def _contest(
    models: dict[str, Model], data: pd.DataFrame, method: str, criterion: str
) -> tuple[Comparison, pd.DataFrame]:
    """The comparison of the models that can be fitted, and a table of all, the best first."""
    fits, failures = {}, {}
    for name, (formula, residual, weights) in models.items():
        try:
            fits[name] = fit(formula, data, residual, method, weights)
        except (FitError, StructureError) as error:
            failures[name] = f"failed: {error}"
    if not fits:
        name, reason = next(iter(failures.items()))
        raise FitError(f"no candidate could be fitted. {name} {reason}")
    comparison = compare(fits, criterion)
    table = comparison.table.sort_values(criterion, kind="stable")
    status = table.pop("singular").map({True: "singular", False: "ok"}).to_dict() | failures
    table = table.astype({"parameters": "Int64"}).reindex(pd.Index(status, name="model"))
    return comparison, table.assign(status=pd.Series(status))


def _selection(
    name: str, title: str, comparison: Comparison, table: pd.DataFrame, note: str
) -> Iterator[Part]:
    best, criterion = comparison.best, CRITERIA[comparison.criterion]
    if failed := [model for model in table.index if model not in comparison.fits]:
        yield Note(f"These could not be fitted, and took no part: {listing(failed)}.", warning=True)
    note = f"{criterion} chooses {best}. {note} Delta and weight are those of {criterion}."
    yield Table(name, title, table, note, headline=True)
    if len(comparison.fits) > 1:
        yield Plot(name, f"{title}: the criteria of the candidates.", comparison.plot())
    tests = {}
    for other in table.index.intersection(comparison.fits.keys() - {best}, sort=False):
        with suppress(InputError):  # those that are not nested have no test
            tests[other] = vars(comparison.lr_test(best, other))
    if tests:
        frame = pd.DataFrame.from_dict(tests, orient="index").rename_axis("model")
        frame = frame.loc[[model for model in table.index if model in tests]]
        note = (
            "Each candidate that contains it or is contained in it. A small p favours the larger."
        )
        yield Table(f"{name}_tests", f"Likelihood-ratio tests against {best}", frame, note)


analysis = Analysis(title="Linear mixed model", options=Options, run=run)
