"""From a config's `kind` to the study or analysis that it names, imported on demand."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from methodsim.core.analysis import Analysis
from methodsim.core.errors import InputError, describe, suggest
from methodsim.core.study import Study

# A kind is a package with `study.study` and, if it analyses files, `analysis.analysis`.
KINDS = {
    "reliability": "methodsim.reliability",
    "ega": "methodsim.ega",
    "ergm": "methodsim.ergm",
    "mixed": "methodsim.mixed",
    "concor": "methodsim.concor",
}


def is_own(kind: str) -> bool:
    """Whether `kind` is the path of a user's own study."""
    return kind.endswith(".py")


def analysis_kinds() -> list[str]:
    return [kind for kind, package in KINDS.items() if find_spec(f"{package}.analysis")]


def load_study(kind: str) -> Study:
    return study_module(kind).study


def load_analysis(kind: str) -> Analysis:
    return analysis_module(kind).analysis


def study_module(kind: str) -> ModuleType:
    if is_own(kind):
        return load_file(kind, Path(kind).resolve())
    if kind not in KINDS:
        hint = "For a study of your own, set `kind` to its .py file."
        raise InputError(f"unknown kind {kind!r}. {suggest(kind, KINDS)} {hint}")
    return import_module(f"{KINDS[kind]}.study")


def analysis_module(kind: str) -> ModuleType:
    if kind not in KINDS or not find_spec(f"{KINDS[kind]}.analysis"):
        raise InputError(f"unknown kind {kind!r}. {suggest(kind, analysis_kinds())}")
    return import_module(f"{KINDS[kind]}.analysis")


@cache
def load_file(kind: str, path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {kind!r} in {Path.cwd()}")
    module = ModuleType(f"methodsim_study_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))  # so that it can import the modules beside it
    try:
        # From source: cached bytecode misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(describe(error, kind)) from error
    if not isinstance(getattr(module, "study", None), Study):
        raise InputError(f"{kind} must define `study = methodsim.Study(...)`")
    return module
