"""What a dotted name in a file stands for, and which statements can change a global's value."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from methodsim.core.files import PACKAGE, is_users
from methodsim.engine.dependencies.syntax import (
    DEFINITIONS,
    Chain,
    Source,
    Statement,
    chain_of,
    module_file,
    read_source,
)

# These draw, print or describe; no stored number comes from them.
PRESENTATION = {"matplotlib", "seaborn", "ptitprince", "rich", "jinja2", "pydantic", "tqdm"}
# The format number stands for these parts of methodsim.
FRAMEWORK = {"__init__.py", "core", "engine", "plotting", "r", "reporting"}
DISTRIBUTIONS = {"sklearn": "scikit-learn", "xgboost": "xgboost-cpu"}


class Global(NamedTuple):
    """A global variable of a file; without a `name`, the whole module."""

    source: Source
    name: str | None


class Library(NamedTuple):
    name: str


class Unknown(NamedTuple):
    """A module that cannot be found until the code that imports it runs."""

    name: str


Meaning = Global | Library | Unknown


class Names:
    """Resolves names under the search path and the modules of the moment."""

    def __init__(self) -> None:
        self._files: dict[Chain, Path | None] = {}
        self._changes: dict[Statement, set[Global] | None] = {}

    def file(self, module: Chain) -> Path | None:
        if module not in self._files:
            self._files[module] = module_file(module)
        return self._files[module]

    def in_statement(self, statement: Statement, chain: Chain) -> set[Meaning]:
        found = self._in_source(statement.source, chain, set())
        for name, meaning, _ in statement.imports:
            if chain[:1] == (name,):
                found |= self.imported(meaning + chain[1:], set())
        return found

    def imported(self, chain: Chain, seen: set[Any]) -> set[Meaning]:
        """What a name that starts at a top-level module stands for."""
        top = chain[0]
        if top in sys.stdlib_module_names or top in PRESENTATION:
            return set()
        if (file := self.file(chain[:1])) is None:
            return {Unknown(top)}
        if top != "methodsim" and not is_users(str(file)):
            return {Library(top)}
        found: set[Meaning] = set()
        for length in range(1, len(chain) + 1):
            if (file := self.file(chain[:length])) is None:
                break
            if file.is_dir() and length == len(chain):
                found.add(Unknown(top))
            elif file.suffix == ".py" and counts(file):
                found |= self._in_source(
                    read_source(file, ".".join(chain[:length])), chain[length:], seen
                )
        return found

    def _in_source(self, source: Source, chain: Chain, seen: set[Any]) -> set[Meaning]:
        if not chain:
            return {Global(source, None)}
        if (source, chain) in seen or len(chain) > 20:
            return set()
        seen.add((source, chain))
        found: set[Meaning] = {Global(source, chain[0])}
        for name, meaning, _ in source.imports:
            if name == chain[0]:
                found |= self.imported(meaning + chain[1:], seen)
            elif name == "*":
                found |= self.imported(meaning[:-1] + chain, seen)
        return found

    def changes(self, statement: Statement) -> set[Global] | None:
        """The globals that a statement may alter as its file loads; None if it may alter anything.

        `LIMITS["a"] = 1`, `helper.TRIM = 2` and `x = next_draw()` can be followed. A call made for
        its effect alone, such as `np.seterr(...)`, cannot.
        """
        if statement not in self._changes:
            self._changes[statement] = self._find_changes(statement)
        return self._changes[statement]

    def _find_changes(self, statement: Statement) -> set[Global] | None:
        changed: set[Global] = set()
        for node in statement.executed:
            for_effect = node.value if isinstance(node, ast.Expr) else _stored_into(node)
            if isinstance(for_effect, ast.Call):
                for_effect = None if chain_of(for_effect.func) == ("print",) else for_effect.func
            if for_effect is not None:
                meanings = self.in_statement(statement, chain_of(for_effect))
                if not (variables := set(_variables(meanings, isinstance(node, ast.Expr)))):
                    return None
                changed |= variables
            for callee, arguments in _calls(node):
                changed |= self._changed_by_call(statement, callee, arguments)
        return changed | {alias for found in changed for alias in self._aliased(found)}

    def _changed_by_call(self, statement: Statement, callee: Chain, arguments: Any) -> set[Global]:
        meanings = self.in_statement(statement, callee)
        changed = set(_variables(meanings, True))
        pending = list(_definitions(meanings))
        for argument in arguments if pending else ():
            changed.update(_variables(self.in_statement(statement, chain_of(argument)), True))
        seen = set(pending)
        while pending:
            called = pending.pop()
            roots = {chain[0] for chain in called.mentions}
            for node in called.nodes:
                if isinstance(node, ast.Global):
                    changed.update(Global(called.source, name) for name in node.names)
                target = node.func if isinstance(node, ast.Call) else _stored_into(node)
                if target is not None and (chain := chain_of(target)) and chain[0] in roots:
                    changed.update(_variables(self.in_statement(called, chain), target is not node))
            for chain in called.mentions:
                further = set(_definitions(self.in_statement(called, chain))) - seen
                seen |= further
                pending += further
        return changed

    def _aliased(self, variable: Global) -> Iterator[Global]:
        """After `b = a` or `b = a[0]`, a change to b is one to a."""
        for statement in variable.source.binders.get(variable.name or "", ()):
            for name in ("value", "iter"):
                if chain := chain_of(getattr(statement.node, name, statement.node)):
                    yield from _variables(self.in_statement(statement, chain), True)


def counts(file: Path) -> bool:
    """Whether a stored number can come from this file."""
    if not file.is_relative_to(PACKAGE):
        return True
    parts = file.relative_to(PACKAGE).parts
    return parts[0] not in FRAMEWORK and not any("figures" in part for part in parts)


@cache
def version(package: str) -> str | None:
    """The installed release of a library, if it has one."""
    # Looking a distribution up by its name is much faster than indexing them all.
    for distribution in metadata.distributions(name=DISTRIBUTIONS.get(package, package)):
        return distribution.version
    names = metadata.packages_distributions().get(package, []) if find_spec(package) else []
    return " ".join(sorted({metadata.version(name) for name in names})) or None


def _stored_into(node: ast.AST) -> ast.AST | None:
    stores = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
    return node if stores else None


def _calls(node: Any) -> Iterator[tuple[Chain, list[ast.expr]]]:
    if isinstance(node, ast.Call):
        yield chain_of(node.func), [*node.args, *(keyword.value for keyword in node.keywords)]
    for decorator in getattr(node, "decorator_list", ()):
        yield chain_of(decorator), []


def _binders(meaning: Meaning) -> list[Statement]:
    return meaning.source.binders.get(meaning.name or "", []) if isinstance(meaning, Global) else []


def _definitions(meanings: set[Meaning]) -> Iterator[Statement]:
    return (s for meaning in meanings for s in _binders(meaning) if isinstance(s.node, DEFINITIONS))


def _variables(meanings: set[Meaning], by_call: bool) -> Iterator[Global]:
    """The globals among `meanings` that can be altered: by a call, no function or constant is."""
    for meaning in meanings:
        nodes = [statement.node for statement in _binders(meaning)]
        fixed = [
            isinstance(node, DEFINITIONS) or isinstance(getattr(node, "value", None), ast.Constant)
            for node in nodes
        ]
        if isinstance(meaning, Global) and nodes and not (by_call and all(fixed)):
            yield meaning
