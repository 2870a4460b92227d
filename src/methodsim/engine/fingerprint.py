"""What a function computes with: the code that it can reach and the libraries that this imports.

A fingerprint is part of an output's path, so an edit or an upgrade asks for new files. It is
taken from syntax trees, so comments, docstrings and layout do not count.
"""

import ast
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from methodsim.core.files import PACKAGE, digest

# These draw, print or describe; no stored number comes from them.
PRESENTATION = {"matplotlib", "seaborn", "ptitprince", "rich", "jinja2", "pydantic"}
FRAMEWORK = {"__init__.py", "core", "plotting", "reporting"}


@dataclass
class Fingerprint:
    code: list[str] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    libraries: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return digest([sorted(self.code), self.libraries])


def fingerprint(
    home: ModuleType, *functions: Callable[..., Any] | None, uses: Iterable[str] = ()
) -> Fingerprint:
    """Of functions or classes that the module `home` hands to the pipeline."""
    found = Fingerprint()
    seen: set[str] = set()
    pending = ["numpy", "scipy", *uses]
    for function in filter(None, functions):
        pending += _add_function(function, home, found)
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in seen or top in sys.stdlib_module_names or top in PRESENTATION:
            continue
        seen.add(name)
        if top != "methodsim" and (release := version(top)):
            found.libraries[top] = release
        elif (path := _source(name)) and not _is_presentation(path):
            pending += _add(path, _tree(path).body, name, found)
    return found


@cache
def version(package: str) -> str | None:
    """The installed release of a library; None for code that is edited in place."""
    spec = find_spec(package)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    if not any({"site-packages", "dist-packages"} & set(Path(p).parts) for p in places if p):
        return None
    # Looking a distribution up by its name is much faster than indexing them all.
    for name in {"sklearn": ["scikit-learn"], "xgboost": ["xgboost-cpu"]}.get(package, [package]):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    names = metadata.packages_distributions().get(package, [])
    return " ".join(sorted({metadata.version(name) for name in names})) or None


def _add_function(function: Callable[..., Any], home: ModuleType, found: Fingerprint) -> list[str]:
    """Add the part of the function's file that it needs; return the modules that this imports."""
    module = sys.modules.get(getattr(function, "__module__", ""), home)
    name = getattr(function, "__qualname__", "")
    found.code.append(name)
    if getattr(module, name, None) is function and (file := getattr(module, "__file__", None)):
        path = Path(file).resolve()
        if path.suffix == ".py":
            return _add(path, _reachable(_tree(path).body, name), module.__name__, found)
    # A lambda, a closure, a partial or an object may have been given anything where it was made.
    path = Path(home.__file__ or "").resolve()
    return _add(path, _tree(path).body, home.__name__, found)


def _add(path: Path, body: list[ast.stmt], module: str, found: Fingerprint) -> list[str]:
    found.files.add(path)
    found.code.append(digest([_text(statement) for statement in body]))
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imported = []
    for node in (node for statement in body for node in _nodes(statement)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
            imported += [name if _source(name) else base for name in names]
    return imported


def _reachable(body: list[ast.stmt], root: str) -> list[ast.stmt]:
    """Drop the definitions and imports that `root` cannot reach, and the `study = ...` line.

    Every other statement stays, since it may change what `root` sees.
    """
    mentioned = set().union(*map(_names, body))
    if mentioned & {"globals", "eval", "exec", "vars"}:
        return body
    binds = [_binds(statement, mentioned) for statement in body]
    needed, kept = {root}, set[int]()
    while more := {i for i, names in enumerate(binds) if not names or names & needed} - kept:
        kept |= more
        needed = needed.union(*(_names(body[i]) for i in more))
    return [body[i] for i in sorted(kept)]


def _binds(statement: ast.stmt, mentioned: set[str]) -> set[str]:
    """The names for whose sake a statement stands; none if it may have other effects."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        harmless = all(ast.unparse(d).endswith("styled") for d in statement.decorator_list)
        return {statement.name} if harmless else set()
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(a.asname or a.name).partition(".")[0] for a in statement.names} & mentioned
    if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "study":
        return {"study"}
    return set()


@cache
def _nodes(statement: ast.stmt) -> list[ast.AST]:
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
        return []
    return list(ast.walk(statement))


def _names(statement: ast.stmt) -> set[str]:
    return {node.id for node in _nodes(statement) if isinstance(node, ast.Name)}


@cache
def _text(statement: ast.stmt) -> str:
    return ast.unparse(statement)


@cache
def _tree(path: Path) -> ast.Module:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return tree


@cache
def _source(module: str) -> Path | None:
    """A module's source file, found without importing it."""
    top, *rest = module.split(".")
    spec = find_spec(top)
    if spec is None:
        return None
    folders = spec.submodule_search_locations or []
    stems = [Path(folder).joinpath(*rest) for folder in folders]
    files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    if not rest and spec.origin:
        files = [Path(spec.origin)]
    return next((f.resolve() for f in files if f.suffix == ".py" and f.is_file()), None)


def _is_presentation(path: Path) -> bool:
    if not path.is_relative_to(PACKAGE):
        return False
    return (
        "figures" in (path.stem, path.parent.name)
        or path.relative_to(PACKAGE).parts[0] in FRAMEWORK
    )
