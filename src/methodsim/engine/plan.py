"""A checked config as plain data: what to run, and where each file goes.

Snakemake reads the plan on every start and in every cluster job, so this module imports no
numerical library, and a plan is kept on disk until anything that it was made from changes.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from methodsim.core.files import PACKAGE, ROOT, digest, file_digest, read_json, write_json

# Below data/NAME/. A cell's and a fit's names end in a fingerprint of what they depend on.
MANIFEST = "data/{study}/sim/{cell}/{batch}.manifest.parquet"
DATASETS = "data/{study}/sim/{cell}/{batch}.datasets.parquet"
PREDICTIONS = "data/{study}/pred/{cell}/{fit}.{batch}.predictions.parquet"
SCORES = "data/{study}/scores/{cell}/{fit}.{batch}.parquet"
STAMP = "data/{study}/plan/{stamp}"
SUMMARY = "data/{study}/summary/{table}.parquet"
TIMINGS = "data/{study}/summary/seconds.json"
FINISHED = "data/{study}/finished"
CSV = {
    "manifest": "data/{study}/sim/manifest.csv",
    "pred_index": "data/{study}/pred/pred_index.csv",
    "perf_by_dataset": "results/{study}/perf_by_dataset.csv",
    "perf_agg": "results/{study}/perf_agg.csv",
    "estimates_by_dataset": "results/{study}/estimates_by_dataset.csv",
    "estimates_agg": "results/{study}/estimates_agg.csv",
}
COPIES = [name for name in CSV if name != "manifest"]  # kept as Parquet, for figures and report


@dataclass(frozen=True)
class Fit:
    """One train job's work: a method with its options, and the labels of what it returns."""

    method: str
    options: dict[str, Any]
    labels: dict[str, str]


@dataclass(frozen=True)
class StudyPlan:
    name: str
    kind: str
    seed: int
    replicates: int
    batches: list[str]  # "FIRST-LAST"
    cells: dict[str, dict[str, Any]]
    swept: list[str]
    exclude: list[dict[str, Any]]
    fits: dict[str, Fit]
    figures: dict[str, str]  # name: caption
    formats: list[str]
    view: dict[str, Any]
    target_mcse: float | dict[str, float] | None
    provenance: dict[str, Any]

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> "StudyPlan":
        return replace(cls(**raw), fits={key: Fit(**fit) for key, fit in raw["fits"].items()})

    def path(self, pattern: str, **parts: str) -> str:
        return pattern.format(study=self.name, **parts)

    def manifests(self) -> list[str]:
        return [self.path(MANIFEST, cell=c, batch=b) for c in self.cells for b in self.batches]

    def scores(self) -> list[str]:
        return [
            self.path(SCORES, cell=cell, fit=fit, batch=batch)
            for cell in self.cells
            for fit in self.fits
            for batch in self.batches
        ]

    def figure_files(self) -> list[str]:
        return [
            f"results/{self.name}/{name}.{end}" for name in self.figures for end in self.formats
        ]


@dataclass(frozen=True)
class AnalysisPlan:
    name: str
    kind: str
    seed: int
    options: dict[str, Any]
    formats: list[str]
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    studies: dict[str, StudyPlan]
    analyses: dict[str, AnalysisPlan]
    stamps: dict[str, str]  # per name, a file that is new whenever its results would differ
    keep_intermediates: bool
    pdf: bool
    sources: dict[str, str | None]  # the user's code and data, with their digests
    path: str = ""

    @classmethod
    def read(cls, path: str) -> "Plan":
        raw = read_json(path)
        studies = {name: StudyPlan.from_json(study) for name, study in raw["studies"].items()}
        analyses = {name: AnalysisPlan(**analysis) for name, analysis in raw["analyses"].items()}
        return cls(**raw | {"studies": studies, "analyses": analyses, "path": path})

    def targets(self, name: str) -> list[str]:
        """The files whose presence says that a study or analysis is up to date."""
        files = [
            self.stamps[name],
            f"results/{name}/report.html",
            f"results/{name}/provenance.json",
        ]
        files.append(FINISHED.format(study=name))
        if study := self.studies.get(name):
            files += map(study.path, CSV.values())
            files += study.figure_files()
        return files

    def stamp_inputs(self, name: str) -> list[str]:
        """What makes the rule that writes a name's tables run when its plan has changed.

        A missing stamp alone does not, if the target is a single file: Snakemake leaves missing
        inputs alone while their products exist. An input that is newer than those does.
        """
        failed = name in self.analyses and not Path(FINISHED.format(study=name)).exists()
        if Path(self.stamps[name]).exists() and not failed:
            return [self.stamps[name]]
        Path(self.path).touch()
        return [self.stamps[name], self.path]

    def changed_sources(self) -> list[str]:
        return [file for file, known in self.sources.items() if file_digest(file) != known]


def load(configfiles: Sequence[str | Path], overrides: Mapping[str, Any]) -> Plan:
    """The plan for these config files (else the working directory's, else the default one)."""
    own = Path("config/config.yaml")
    files = [Path(file) for file in configfiles] or [own if own.is_file() else ROOT / own]
    made_from = [list(map(file_digest, files)), dict(overrides), own_code(), _installed()]
    path = f".snakemake/methodsim/{digest(made_from)}.json"
    if not Path(path).is_file() or (plan := Plan.read(path)).changed_sources():
        from methodsim.engine.planning import make_plan

        write_json(path, asdict(make_plan(files, overrides)))
        plan = Plan.read(path)
    return plan


def own_code() -> str:
    """A digest of everything that methodsim itself is made of."""
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.jinja"), *(ROOT / "scripts").glob("*.py")]
    return digest(sorted(str(file_digest(file)) for file in set(files)))


def _installed() -> list[str]:
    """Names and versions of all installed distributions."""
    folders = [Path(folder) for folder in sys.path if Path(folder).is_dir()]
    names = (entry.name for folder in folders for entry in os.scandir(folder))
    return sorted({name for name in names if name.endswith((".dist-info", ".egg-info"))})
