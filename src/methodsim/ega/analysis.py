"""EGA of a user's questionnaire, with its bootstrap, a CFA and the rival rules."""

import warnings
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from methodsim.core.analysis import Analysis, DataFile
from methodsim.core.errors import FitError, InputError
from methodsim.ega import screening
from methodsim.ega.cfa.fitting import Estimator, cfa
from methodsim.ega.correlations import Correlation, Sample, sample_of
from methodsim.ega.items import FEWEST_ROWS, is_symmetric
from methodsim.ega.network.dimensions import Check
from methodsim.ega.network.fitting import fit_sample, is_robust
from methodsim.ega.network.replicates import Scheme
from methodsim.ega.network.stability import bootstrap_of
from methodsim.ega.results import Fit
from methodsim.ega.retention.parallel import DRAWS, MOST_DRAWS, parallel_of
from methodsim.ega.retention.rules import retention_of
from methodsim.ega.retention.solutions import MOST_FACTORS
from methodsim.reading import FileOptions, Sheet, read_sheet
from methodsim.reporting.parts import Note, Part, Plot, Table

RULES = {
    "ega": "Exploratory Graph Analysis",
    "kaiser": "eigenvalues above 1",
    "parallel_pca": "parallel analysis of components",
    "parallel_paf": "parallel analysis of factors",
    "map": "minimum average partial correlation",
    "vss1": "very simple structure, one loading an item",
    "vss2": "very simple structure, two loadings an item",
    "bic": "BIC of the factor solutions",
    "empirical_bic": "BIC from their residuals",
    "ebic": "extended BIC",
}


class Options(FileOptions):
    data: DataFile = Field(description="A row per person and a column per item.")
    columns: tuple[str, ...] = Field(
        (), description="The items, by name or by a pattern such as `BDI*`; all unless given."
    )
    exclude: tuple[str, ...] = Field((), description="Columns to leave out, named likewise.")
    keep_strays: bool = Field(
        False, description="Take values far from an item's others, such as a 99, for answers."
    )
    n: int | None = Field(
        None, ge=FEWEST_ROWS, description="The sample size, if `data` is a correlation matrix."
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
    bootstrap: int = Field(500, ge=0, le=MOST_DRAWS, description="Replicates; 0 for no bootstrap.")
    bootstrap_method: Scheme = Field(
        "parametric", description="Draw new answers like the items', or draw rows."
    )
    cfa: bool = Field(True, description="Fit the structure that EGA finds.")
    estimator: Estimator = Field(
        "auto", description="The CFA's; `auto` is WLSMV if an item has under 6 values."
    )
    holdout: float = Field(
        0.0, ge=0, lt=1, description="The share of rows kept from all else for the CFA."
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
    def _holdout_is_used(self) -> Self:
        if self.holdout and (self.n or not self.cfa):
            raise ValueError("a holdout is for the CFA, which needs `cfa` and rows of answers.")
        return self


def run(options: Options, seed: int) -> list[Part]:
    sheet = read_sheet(options.data, options)
    notes = [Note(text) for text in sheet.notes]
    # A stream each, so that one part's options leave the others' numbers alone.
    for_split, for_bootstrap, for_rules = np.random.default_rng(seed).spawn(3)
    explored = tested = _matrix(sheet, options) if options.n else _answers(sheet, options)
    del sheet  # a large file's text is most of the memory
    if options.holdout:
        held = for_split.permutation(len(tested)) < round(options.holdout * len(tested))
        explored, tested = tested[~held], tested[held]
        screening.check_rows(tested, "The holdout")
    if not options.n:
        where = "What the holdout leaves" if options.holdout else str(options.data)
        screening.check_rows(explored, where)

    sample = sample_of(explored, options.n, options.correlation, robust=is_robust(options.check))
    result = fit_sample(sample, options.gamma, options.check)
    items = pd.concat([result.membership, _described(explored, sample)], axis=1)
    counts = pd.Series({"ega": result.n_dimensions}, dtype="Int64")
    rivals, stability, confirmation = list[Part](), list[Part](), list[Part]()
    if options.retention:
        parallel = parallel_of(sample, options.draws, for_rules, progress=True)
        picked = retention_of(sample, parallel, options.max_factors)
        counts = pd.concat([counts, picked])
        counts.attrs = picked.attrs
        rivals = [
            Plot("scree", "Scree plots with parallel analysis.", parallel.plot()),
            Table("eigenvalues", "Eigenvalues", parallel.eigenvalues, shown=False),
        ]
    if options.bootstrap:
        stability = list(_stability(sample, options, for_bootstrap))
    if options.cfa:
        confirmation = list(_confirmation(tested, result, options))
    return [
        Note(result.describe(), "Dimensions"),
        *notes,
        Plot("network", "The items' network, coloured by dimension.", result.plot()),
        Table("membership", "Items", items),
        _counts(counts),
        *rivals,
        *stability,
        *confirmation,
        *_files(result),
    ]


def _answers(sheet: Sheet, options: Options) -> pd.DataFrame:
    positions = screening.chosen_columns(sheet, options.columns, options.exclude)
    if len(sheet.lines) + 1 >= len(sheet.names) and _whole_matrix(sheet) is not None:
        raise InputError(f"{sheet.path} is a correlation matrix. Set `n` to its sample size.")
    items = screening.read_items(sheet, positions, named=bool(options.columns))
    if not options.keep_strays:
        screening.refuse_strays(sheet, items)
    screening.warn_of_oddities(items)
    return items


def _whole_matrix(sheet: Sheet) -> pd.DataFrame | None:
    """The file as a symmetric matrix, which may have its names in a first column too."""
    first = len(sheet.names) - len(sheet.lines)
    numbers = range(first, len(sheet.names))
    if first not in (0, 1) or not all(map(sheet.is_numeric, numbers)):
        return None
    matrix = sheet.frame(numbers)
    return matrix.set_axis(matrix.columns) if is_symmetric(matrix.to_numpy()) else None


def _matrix(sheet: Sheet, options: Options) -> pd.DataFrame:
    if (matrix := _whole_matrix(sheet)) is None:
        raise InputError(f"`n` is for a correlation matrix, and {sheet.path} is not symmetric.")
    first = len(sheet.names) - len(matrix)
    chosen = screening.chosen_columns(sheet, options.columns, options.exclude)
    kept = [position - first for position in chosen if position >= first]
    return matrix.iloc[kept, kept]


def _described(items: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    if sample.items is None:
        return pd.DataFrame(index=sample.names.rename("item"))
    columns = {
        "treated_as": np.where(sample.ordinal, "ordinal", "continuous"),
        "values": items.nunique(),
        "lowest": items.min(),
        "highest": items.max(),
        "missing": items.isna().sum(),
    }
    return pd.DataFrame(columns).rename_axis("item")


def _counts(counts: pd.Series) -> Table:
    at_cap = counts.index.isin(counts.attrs.get("at_cap", []))
    remarks = np.select([at_cap, counts.isna()], ["largest count tried", "too few items"], "")
    table = pd.DataFrame(
        {"n_dimensions": counts, "meaning": counts.index.map(RULES), "remark": remarks}
    )
    return Table(
        "retention", "Number of dimensions by rule", table.rename_axis("rule"), headline=True
    )


def _stability(sample: Sample, options: Options, rng: np.random.Generator) -> Iterator[Part]:
    method = options.bootstrap_method
    try:
        result = bootstrap_of(
            sample, options.bootstrap, method, rng, options.gamma, options.check, progress=True
        )
    except FitError as error:
        warnings.warn(f"No bootstrap: {error}", stacklevel=1)
        return
    items = [
        result.original.membership,
        result.item_stability,
        result.typical.membership.rename("typical_dimension"),
        result.item_dimensions.add_prefix("share_"),
    ]
    yield Note(result.describe(), "Bootstrap")
    yield Table("bootstrap_frequency", "Dimensions in the replicates", result.frequency.to_frame())
    if result.original.n_dimensions:
        yield Table(
            "structural_consistency",
            "Structural consistency",
            result.structural_consistency.to_frame(),
            "The share of replicates in which all of a dimension's items stay in it.",
        )
        yield Plot("item_stability", "How often each item stays in its dimension.", result.plot())
    yield Table("item_stability", "Item stability", pd.concat(items, axis=1), shown=False)
    yield Table("typical_edges", "The typical network's edges", result.typical.edges, shown=False)


def _confirmation(items: pd.DataFrame, found: Fit, options: Options) -> Iterator[Part]:
    if options.n:
        yield Note("There is none, since it needs the answers themselves.", "CFA")
        return
    try:
        result = cfa(items, found.membership, estimator=options.estimator)
    except (FitError, InputError) as error:
        warnings.warn(f"No CFA: {error}", stacklevel=1)
        return
    if options.holdout:
        status, caveat = "holdout", "These rows were drawn at random and kept from all else."
        lines = items.index.to_frame(index=False, name="line")
        yield Table("holdout", "The holdout's lines in the file", lines, shown=False)
    else:
        status = "exploratory"
        caveat = (
            "This is exploratory: the same rows suggested the structure, so the fit is "
            "optimistic. Set `holdout` to test it on others."
        )
    scaled = " With WLSMV, report the scaled measures." * (result.estimator == "WLSMV")
    measures = result.fit_measures.dropna().to_frame().assign(rows=status)
    yield Note(f"{result.describe()} {caveat}{scaled}", f"CFA ({status})")
    yield Table("cfa_fit", "Fit measures", measures, hidden=["rows"])
    yield Table("cfa_loadings", "Standardised loadings", result.table)
    yield Table("cfa_factor_correlations", "Factor correlations", result.factor_correlations)


def _files(result: Fit) -> Iterator[Part]:
    fields = (
        "n_dimensions",
        "n_edges",
        "nobs",
        "correlation",
        "repaired",
        "gamma",
        "penalty",
        "tefi",
        "check",
        "decided_by",
    )
    overview = pd.DataFrame([{name: getattr(result, name) for name in fields}])
    yield Table("fit", "The network in brief", overview)
    yield Table("edges", "Edges", result.edges, shown=False)
    yield Table(
        "correlations", "Correlations", result.correlations.rename_axis("item"), shown=False
    )


analysis = Analysis(title="Exploratory Graph Analysis", options=Options, run=run)
