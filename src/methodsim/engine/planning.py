"""Check a whole config and turn it into a plan, before any job starts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from methodsim.core import design
from methodsim.core.arguments import check_choice
from methodsim.core.errors import InputError, describe, listing, suggest
from methodsim.core.files import PACKAGE, ROOT, digest, file_digest
from methodsim.core.seeds import cell_identity
from methodsim.core.settings import Settings, validate
from methodsim.core.study import Study
from methodsim.engine import registry
from methodsim.engine.config import Config, MethodEntry, StudyEntry, read_config, study_entry
from methodsim.engine.fingerprint import fingerprint, version
from methodsim.engine.plan import STAMP, AnalysisPlan, Fit, Plan, StudyPlan, own_code
from methodsim.plotting.defaults import figures_of

MAX_JOBS = 100_000
MAX_ROWS = 20_000_000  # datasets × methods
GROWTH = 20  # batches grow to this many times a study's first
RULES = "all stamp simulate train validate summarize plot report analyse index cleanup finish"
RESERVED_NAMES = {*RULES.split(), "raw"}
RESERVED_COLUMNS = "cell dataset_id replicate method status message n n_failed parameter seed file"
REPORT_LIBRARIES = ("pandas", "pyarrow", "matplotlib", "seaborn", "ptitprince", "statsmodels")


def make_plan(files: Sequence[Path], overrides: Mapping[str, Any]) -> Plan:
    config = read_config(files, overrides)
    _check_names(config)
    sources: set[Path] = set()
    studies = {name: _plan_study(name, config, sources) for name in config.studies}
    analyses = {name: _plan_analysis(name, config, sources) for name in config.analyses}
    parts: dict[str, StudyPlan | AnalysisPlan] = {**studies, **analyses}
    return Plan(
        studies=studies,
        analyses=analyses,
        stamps={n: STAMP.format(study=n, stamp=digest(asdict(part))) for n, part in parts.items()},
        keep_intermediates=config.keep_intermediates,
        pdf=config.pdf,
        sources={str(file): file_digest(file) for file in sorted(sources)},
    )


def batches(replicates: int, first_size: int, largest: int) -> list[str]:
    """Ranges of replicates. More replicates move no boundary, so finished batches stand.

    Small early batches keep every core busy in a short run; large late ones keep a long run's
    jobs few.
    """
    ranges, done = [], 0
    while done < replicates:
        size = min(max(1, done // 2 // first_size) * first_size, largest)
        ranges.append(f"{done + 1}-{min(done + size, replicates)}")
        done += size
    return ranges


@contextmanager
def _at(where: str, kind: str | None = None) -> Iterator[None]:
    """Say which setting an error is about; a mistake in a user's study gets its line."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    except Exception as error:
        if kind is None or not registry.is_own(kind):
            raise
        raise InputError(f"{where}: {describe(error, kind)}") from None


def _check_names(config: Config) -> None:
    seen: set[str] = set()
    for section, names in (("studies", config.studies), ("analyses", config.analyses)):
        for name in names:
            if not re.fullmatch(r"[^\W\d_][\w-]{0,63}", name):
                problem = "should start with a letter and hold only letters, digits, _ and -"
            elif name.lower() in RESERVED_NAMES:
                problem = "is taken by the pipeline itself"
            elif name.lower() in seen:
                problem = "is used twice, and would share its folders"
            else:
                seen.add(name.lower())
                continue
            raise InputError(f"{section}: the name {name!r} {problem}.")


def _plan_study(name: str, config: Config, sources: set[Path]) -> StudyPlan:
    where = f"studies.{name}"
    entry = study_entry(config.studies[name], where)
    kind = entry.kind or name
    with _at(where, kind):
        study = registry.load_study(kind)
        if taken := set(study.cell.model_fields) & set(RESERVED_COLUMNS.split()):
            raise ValueError(
                f"the factor name {listing(taken)} is a column of the tables; rename it."
            )
    cells, swept = design.expand(study.cell, entry.design, entry.exclude, where)
    methods = entry.methods or [
        MethodEntry(method=method) for method in study.default_methods or study.methods
    ]
    if isinstance(entry.target_mcse, dict) and not registry.is_own(kind):
        for metric in entry.target_mcse:
            with _at(f"{where}.target_mcse"):
                check_choice("metric", metric, study.metrics)
    ranges = _plan_batches(entry, study, len(cells), len(methods), where)

    home = registry.study_module(kind)
    factors = None if isinstance(study.factors, Mapping) else study.factors
    simulation = fingerprint(home, study.simulate, factors)
    stage_code = _stage_code()
    prints = {"simulate": simulation}
    fits: dict[str, Fit] = {}
    for item in sorted(methods, key=lambda item: item.label or item.method):
        with _at(f"{where}.methods", kind):
            method = study.method(item.method)
        options = validate(method.options, item.options, f"{where}.methods.{item.method}.options")
        for cell in cells if method.check else ():
            with _at(f"{where}: {item.method}", kind):
                method.check(cell, **dict(options))  # type: ignore[misc]
        label = item.label or item.method
        prints[label] = code = fingerprint(home, method.fit, study.score, uses=method.uses)
        family, members = study.family(item.method)
        values = options.model_dump(mode="json")
        key = re.sub(r"\W", "_", family[:40]) + "-" + digest([family, members, values, code.key])
        if any(label in fit.labels.values() for fit in fits.values()):
            raise InputError(f"{where}.methods: {label!r} is repeated; give one of them a `label`.")
        fit = fits.setdefault(key, Fit(item.method, values, {}))
        if fit.labels.setdefault(item.method, label) != label:
            raise InputError(f"{where}.methods: {item.method!r} is repeated with the same options.")

    own = {file for code in prints.values() for file in code.files} | {Path(kind).resolve()}
    own = {file for file in own if file.is_file() and not file.is_relative_to(PACKAGE)}
    sources |= own
    drawn = digest([config.seed, simulation.key, stage_code])
    used = {method for fit in fits.values() for method in fit.labels}
    return StudyPlan(
        name=name,
        kind=kind,
        seed=config.seed,
        replicates=entry.replicates,
        batches=ranges,
        cells={_cell_key(kind, cell, drawn): cell.model_dump(mode="json") for cell in cells},
        swept=swept,
        exclude=entry.exclude,
        fits=fits,
        figures={
            figure.name: figure.caption
            for figure in figures_of(study)
            if not figure.methods or used & set(figure.methods)
        },
        formats=_formats(config),
        view=_plan_view(entry, cells, swept, f"{where}.plot"),
        target_mcse=entry.target_mcse,
        provenance=_provenance(
            {name: code.key for name, code in prints.items()},
            {name: v for code in prints.values() for name, v in code.libraries.items()},
            own,
        ),
    )


def _cell_key(kind: str, cell: Settings, drawn: str) -> str:
    # Defaults are left out of a cell's identity, but a changed default must not reuse its files.
    return f"c{digest(cell_identity(kind, cell))}-{digest([drawn, cell.model_dump(mode='json')])}"


def _stage_code() -> str:
    """The pipeline's own part in a stored score."""
    scripts = [ROOT / "scripts" / f"{stage}.py" for stage in ("simulate", "train", "validate")]
    modules = [PACKAGE / f"{name}.py" for name in ("core/seeds", "engine/records", "engine/stages")]
    return digest([file_digest(file) for file in scripts + modules])


def _plan_batches(
    entry: StudyEntry, study: Study, cells: int, methods: int, where: str
) -> list[str]:
    rows = cells * entry.replicates * methods
    if rows > MAX_ROWS:
        raise InputError(
            f"{where} asks for {rows:,} fits ({cells:,} cells × {entry.replicates:,} replicates × "
            f"{methods} methods); the limit is {MAX_ROWS:,}. Split it into several studies."
        )
    first = entry.batch_size or study.batch_size
    largest = entry.batch_size or GROWTH * study.batch_size
    jobs = cells * (1 + 2 * methods) * -(-entry.replicates // largest)
    if jobs <= MAX_JOBS:
        ranges = batches(entry.replicates, first, largest)
        jobs = cells * (1 + 2 * methods) * len(ranges)
    if jobs > MAX_JOBS:
        raise InputError(
            f"{where} would take {jobs:,} jobs; the limit is {MAX_JOBS:,}. "
            "Set a larger `batch_size`, or split it into several studies."
        )
    return ranges


def _plan_view(
    entry: StudyEntry, cells: list[Settings], swept: list[str], where: str
) -> dict[str, Any]:
    view = entry.plot
    named = [*filter(None, [view.x]), *(view.panels or []), *view.at]
    for position, name in enumerate(named):
        if name not in swept:
            raise InputError(f"{where}: {name!r} is not a swept factor. {suggest(name, swept)}")
        if name in named[:position]:
            raise InputError(f"{where}: {name!r} has more than one place.")
    at = {name: design.label(level) for name, level in view.at.items()}
    if not any(all(design.label(getattr(c, n)) == v for n, v in at.items()) for c in cells):
        raise InputError(f"{where}.at: no cell has {at}.")
    return {"x": view.x, "panels": view.panels, "at": at}


def _plan_analysis(name: str, config: Config, sources: set[Path]) -> AnalysisPlan:
    where = f"analyses.{name}"
    raw = dict(config.analyses[name])
    kind = str(raw.pop("kind", name))
    with _at(where):
        analysis = registry.load_analysis(kind)
    options = validate(analysis.options, raw, where)
    data = set(_paths(options.model_dump()))
    sources |= data
    code = fingerprint(registry.analysis_module(kind), analysis.run)
    return AnalysisPlan(
        name=name,
        kind=kind,
        seed=config.seed,
        options=raw,
        formats=_formats(config),
        provenance=_provenance({"analysis": code.key}, code.libraries, data),
    )


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _formats(config: Config) -> list[str]:
    return ["png", "pdf"] if config.pdf else ["png"]


def _provenance(
    code: dict[str, str], libraries: dict[str, str], files: set[Path]
) -> dict[str, Any]:
    versions = libraries | {name: str(version(name)) for name in REPORT_LIBRARIES}
    here = Path.cwd()
    return {
        "versions": dict(sorted(versions.items())) | {"snakemake": metadata.version("snakemake")},
        "fingerprints": {"methodsim": own_code(), **code},
        "files": {
            str(file.relative_to(here) if file.is_relative_to(here) else file): file_digest(file)
            for file in sorted(files)
        },
    }
