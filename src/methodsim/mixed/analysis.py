"""The analysis of a user's trial: choose a structure, then test and compare under it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from methodsim.core.analysis import Analysis
from methodsim.core.errors import FitError, InputError, listing
from methodsim.mixed.covariance.structures import StructureError
from methodsim.mixed.estimation.design import build
from methodsim.mixed.fitting import complete_rows, fit
from methodsim.mixed.formula.parsing import Names, has_bar, is_bar, parse, split
from methodsim.mixed.inference.hierarchy import parents_of
from methodsim.mixed.inference.means import ADJUSTMENTS, titles
from methodsim.mixed.inference.selection import CRITERIA, Comparison, compare
from methodsim.mixed.options import TRANSFORMS, Options, frame_of
from methodsim.mixed.results import Fit
from methodsim.reading import read_sheet
from methodsim.reporting.parts import Note, Part, Plot, Table

MOST_LEVELS = 200  # of a factor whose means are compared unasked
MOST_SHOWN = 100  # rows of coefficients or comparisons on the page


class Structure(NamedTuple):
    random: list[str]
    residual: str | None


class Model(NamedTuple):
    formula: str
    residual: str | None


def run(options: Options, seed: int) -> list[Part]:
    sheet = read_sheet(options.data, options)
    names = Names(sheet.names, any_case=True)
    if "`" in options.response:
        raise InputError(f"response is {options.response!r}; give a name without backticks.")
    column = names.quote(f"`{sheet.names[sheet.position(options.response)]}`")
    response = TRANSFORMS[options.transform][0].format(column)
    structures = _structures(options, names)

    def model(fixed: str, structure: str) -> Model:
        random, residual = structures[structure]
        return Model(f"{response} ~ {' + '.join([names.quote(fixed), *random])}", residual)

    for text in options.fixed:
        if "~" in names.hide(text) or has_bar(names.hide(text)):
            raise InputError(
                f"fixed is {text!r}. Give only the fixed terms there, and the rest under "
                "`response`, `random` and `structures`."
            )
    first = next(iter(structures))
    plain = {fixed: parse(*model(fixed, first), sheet.names) for fixed in options.fixed}
    others = [parse(*model(options.fixed[0], name), sheet.names) for name in structures]
    whole = frame_of(sheet, options, [*plain.values(), *others])
    data = whole.iloc[complete_rows(whole)]
    parts: list[Part] = [_rows_note(whole, data), *map(Note, sheet.notes)]

    # A mean that is too simple would pass for correlation, so the fullest one chooses.
    designs = {text: build(found, data, np.arange(len(data)))[0] for text, found in plain.items()}
    fixed = max(designs, key=lambda text: designs[text].fixed.basis.kept.sum())
    models = {name: model(fixed, name) for name in structures}
    comparison, table = _contest(models, data, "reml", options.criterion)
    structure, chosen = comparison.best, comparison.fits[comparison.best]
    note = f"By REML with the fixed part {fixed}. The criteria count variance parameters only."
    parts += _selection("selection", "Variance structures", comparison, table, note)
    if len(plain) > 1:
        models = {text: model(text, structure) for text in plain}
        comparison, table = _contest(models, data, "ml", options.criterion)
        chosen = comparison.fits[comparison.best].refit(method="reml")
        note = f"By ML under the structure {structure}. The best is refitted by REML."
        parts += _selection("fixed_selection", "Fixed parts", comparison, table, note)
    return [*parts, *_chosen(chosen, options)]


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
    for name, (formula, residual) in models.items():
        try:
            fits[name] = fit(formula, data, residual, method)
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


def _chosen(chosen: Fit, options: Options) -> Iterator[Part]:
    how: dict[str, Any] = {"df": options.df, "information": options.information}
    factors = chosen.solution.design.fixed.factors
    kinds = [
        f"{k} ({len(f.levels)} levels)" if f.levels else f"{k} (a slope)"
        for k, f in factors.items()
    ]
    yield Note(
        f"{chosen.formula}. {f'Its variables are {listing(kinds, 20)}. ' * bool(kinds)}"
        "The tests take this model as given, and do not allow for its having been chosen.",
        "The chosen model",
    )
    yield from map(Note, chosen.solution.design.layout.lags)
    yield from (Note(caveat, warning=True) for caveat in chosen.caveats)
    yield Table("variance_components", "Variance components", chosen.variance_components.to_frame())
    tests = chosen.anova(**how)
    note = f"Type III Wald tests, with df by {tests.attrs['df']}."
    yield Table("anova", "F tests of the fixed terms", tests, note, headline=True)
    coefficients = chosen.coefficients(**how)
    yield Table("coefficients", "Coefficients", coefficients, shown=len(coefficients) <= MOST_SHOWN)
    taken: set[str] = set()
    for compared, by in _wanted(chosen, tests, options):
        stem = re.sub(r"[^a-z0-9]+", "_", "_by_".join([*compared, *by]).lower()).strip("_")[:60]
        stem = stem if stem and stem not in taken else f"{stem}_{len(taken) + 1}".lstrip("_")
        taken.add(stem)
        yield from _means(chosen, tests, compared, by, stem, options)
    yield Note("", "Residuals")
    yield Plot("diagnostics", "The chosen model's residuals.", chosen.plot())
    rows = pd.DataFrame({"fitted": chosen.fittedvalues, "residual": chosen.resid})
    rows = rows.assign(pearson=chosen.resid_pearson)
    yield Table("residuals", "Fitted values and residuals", rows, shown=False)


def _wanted(
    chosen: Fit, tests: pd.DataFrame, options: Options
) -> Iterator[tuple[list[str], list[str]]]:
    """The factors to compare, and those within whose levels to do so."""
    fixed = chosen.solution.design.fixed
    title = titles(fixed)
    if options.means is not None:
        names = Names(chosen.solution.design.data.columns, any_case=True)
        for text in options.means:
            compared, *by = (
                [names.show(names.hide(name)) for name in split(side, ":")]
                for side in split(text, "|")
            )
            yield compared, [name for side in by for name in side]
        return
    parents = parents_of(fixed)
    for term, used in fixed.terms.items():
        size = np.prod([len(fixed.factors[name].levels or ()) for name in used])
        wanted = len(used) == 1 or (len(used) == 2 and tests["p"][term] < options.alpha)
        if wanted and 0 < size <= MOST_LEVELS:
            # Blocks are compared within sites, and not sites within blocks.
            first, *rest = sorted(used, key=lambda name: not {*used} & {*parents.get(name, ())})
            yield [title[first]], [title[name] for name in rest]


def _means(
    chosen: Fit,
    tests: pd.DataFrame,
    compared: list[str],
    by: list[str],
    stem: str,
    options: Options,
) -> Iterator[Part]:
    how = options.model_dump(include={"df", "information", "adjust", "alpha"})
    what = ":".join(compared) + f" within {':'.join(by)}" * bool(by)
    means, pairs = chosen.means(compared, by, **how), chosen.pairwise(compared, by, **how)
    table, note = means.table, means.note
    if inverse := TRANSFORMS[options.transform][1]:
        table = table.assign(**{f"{k}_back": inverse(table[k]) for k in ("mean", "lower", "upper")})
        note += " Columns ending in _back are transformed back, and estimate medians."
        if options.transform in ("log", "log10"):
            pairs = pairs.assign(ratio=inverse(pairs["estimate"]))
    fixed = chosen.solution.design.fixed
    title = titles(fixed)
    for term in tests.index[tests["p"] < options.alpha]:
        used = {title.get(name, name) for name in fixed.terms[term]}
        if used & {*compared} and used - {*compared, *by}:
            note += f" These means average over the significant interaction {term}."
    yield Table(f"means_{stem}", f"Means of {what}", table, note)
    yield Plot(f"means_{stem}", f"Marginal means of {what}.", means.plot())
    note = f"Differences a − b, with {ADJUSTMENTS[options.adjust]} p values and intervals."
    note += " Holm's intervals are Bonferroni's." * (options.adjust == "holm")
    yield Table(
        f"pairs_{stem}", f"Comparisons of {what}", pairs, note, shown=len(pairs) <= MOST_SHOWN
    )


analysis = Analysis(title="Linear mixed model", options=Options, run=run)
