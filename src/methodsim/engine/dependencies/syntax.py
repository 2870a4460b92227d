"""A Python file as its top-level statements: what each binds, mentions and may change.

Comments, docstrings, layout and a plain function's annotations do not count, and a digest is the
same in every version of Python.
"""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from methodsim.core.files import digest, file_digest

Chain = tuple[str, ...]  # a dotted name, such as ("np", "linalg", "solve")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
NEVER_RUN = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")


@dataclass(eq=False)
class Statement:
    """A top-level statement, or a piece of one that is reached on its own, such as a lambda."""

    source: "Source"
    node: Any

    @cached_property
    def digest(self) -> str:
        return digest(canonical(self.node))

    @property
    def lines(self) -> list[int]:
        decorators = getattr(self.node, "decorator_list", [])
        return [min(node.lineno for node in [self.node, *decorators]), self.node.end_lineno]

    @cached_property
    def nodes(self) -> list[Any]:
        return list(ast.walk(self.node))

    @cached_property
    def executed(self) -> list[Any]:
        """The nodes that run when the file is loaded, as opposed to when a function is called."""
        return list(_executed(self.node))

    @cached_property
    def mentions(self) -> set[Chain]:
        """The dotted names in it that are no local variables."""
        return set(_free(self.node, frozenset()))

    @cached_property
    def imports(self) -> list[tuple[str, Chain, Chain]]:
        """For each import in it, at any depth: the name bound, its meaning, and what is loaded."""
        found = []
        for node in self.nodes:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.Import):
                    loaded = tuple(alias.name.split("."))
                    meaning = loaded if alias.asname else loaded[:1]
                else:
                    loaded = meaning = (*self.source.absolute(node), alias.name)
                found.append((alias.asname or meaning[-1], meaning, loaded))
        return found

    @cached_property
    def binds(self) -> set[str]:
        """The global names that it gives a value, other than by an import."""
        if isinstance(self.node, DEFINITIONS):
            return {self.node.name}
        return {name for name in _bound(self.executed) if name not in self._loop_variables}

    @cached_property
    def _loop_variables(self) -> set[str]:
        loops = [node for node in self.executed if isinstance(node, ast.comprehension)]
        inside = {id(name) for loop in loops for name in ast.walk(loop.target)}
        others = _bound([node for node in self.executed if id(node) not in inside])
        return _bound([name for loop in loops for name in ast.walk(loop.target)]) - others


@dataclass(eq=False)
class Source:
    path: Path
    module: str
    statements: list[Statement] = field(default_factory=list)

    def absolute(self, node: ast.ImportFrom) -> Chain:
        """The module that a `from` import names."""
        package = self.module if self.path.name == "__init__.py" else self.module.rpartition(".")[0]
        if node.level and not package:
            return tuple((node.module or "").split("."))  # this import fails, perhaps in a `try`
        return tuple(resolve_name("." * node.level + (node.module or ""), package).split("."))

    @cached_property
    def binders(self) -> dict[str, list[Statement]]:
        found: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.binds:
                found.setdefault(name, []).append(statement)
        return found

    @cached_property
    def imports(self) -> list[tuple[str, Chain, Chain]]:
        """Those that bind global names."""
        outer = (s for s in self.statements if not isinstance(s.node, DEFINITIONS))
        return [found for statement in outer for found in statement.imports]

    @cached_property
    def rebound(self) -> set[str]:
        """The names that its functions declare `global`."""
        nodes = (node for statement in self.statements for node in statement.nodes)
        return {name for node in nodes if isinstance(node, ast.Global) for name in node.names}

    def statement_at(self, line: int) -> Statement | None:
        return next((s for s in self.statements if s.lines[0] <= line <= s.lines[1]), None)


def read_source(path: str | Path, module: str) -> Source:
    return _read_source(Path(path).resolve(), module, file_digest(path))


def module_file(name: Chain) -> Path | None:
    """A module's source file, or a package's bare folder, found without importing it."""
    loaded = getattr(sys.modules.get(".".join(name)), "__file__", None)
    if loaded:
        return Path(loaded)
    spec = find_spec(name[0]) if name[0].isidentifier() and name[0] != "__main__" else None
    if spec is None:
        return None
    if len(name) == 1 and spec.has_location and spec.origin:
        return Path(spec.origin)
    stems = [Path(folder).joinpath(*name[1:]) for folder in spec.submodule_search_locations or ()]
    files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next(filter(Path.is_file, files), None) or next(filter(Path.is_dir, stems), None)


def chain_of(node: ast.AST) -> Chain:
    """The dotted name that an expression starts from; () if it starts from none."""
    names: list[str] = []
    while not isinstance(node, ast.Name):
        if isinstance(node, ast.Attribute):
            names.insert(0, node.attr)
        elif isinstance(node, ast.Subscript | ast.Starred):
            names.clear()
        else:
            return ()
        node = node.value
    return (node.id, *names)


def canonical(node: Any) -> Any:
    """A syntax tree as nested lists, without the empty fields that newer Pythons add."""
    if isinstance(node, list):
        return [canonical(item) for item in node]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = [[name, canonical(value)] for name, value in ast.iter_fields(node) if value]
    return [type(node).__name__, *fields]


@lru_cache(maxsize=1024)
def _read_source(path: Path, module: str, content: str | None) -> Source:
    source = Source(path, module)
    try:
        tree = ast.parse(path.read_bytes(), path)
    except SyntaxError:  # whoever imports it will say so; until then, any edit counts
        tree = ast.parse(f"unreadable({content!r})")
    _strip(tree)
    for node in tree.body:
        if isinstance(node, ast.If) and ast.unparse(node.test) in NEVER_RUN:
            source.statements += [Statement(source, other) for other in node.orelse]
        else:
            source.statements.append(Statement(source, node))
    return source


def _strip(node: Any) -> None:
    """Take the docstrings out, and the annotations that only describe."""
    if isinstance(node, (ast.Module, *DEFINITIONS)):
        node.body = [part for part in node.body if not _is_text(part)]
    if isinstance(node, ast.FunctionDef) and not node.decorator_list:
        node.returns = None
        for argument in _arguments(node):
            argument.annotation = None
    for name in ("body", "orelse"):
        for child in getattr(node, name, ()):
            _strip(child)


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _arguments(function: Any) -> list[ast.arg]:
    found = function.args
    return [
        *found.posonlyargs,
        *found.args,
        *found.kwonlyargs,
        *filter(None, [found.vararg, found.kwarg]),
    ]


def _body(function: Any) -> list[ast.AST]:
    return function.body if isinstance(function.body, list) else [function.body]


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    later = _body(node) if isinstance(node, FUNCTIONS) else []
    for child in ast.iter_child_nodes(node):
        if child not in later:
            yield from _executed(child)


def _bound(nodes: list[Any]) -> set[str]:
    names = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    return names | {node.name for node in nodes if isinstance(node, DEFINITIONS)}


def _free(node: ast.AST, local: frozenset[str]) -> Iterator[Chain]:
    if isinstance(node, ast.Name | ast.Attribute):
        root: ast.AST = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name):
            assigned = root is node and isinstance(root.ctx, ast.Store)
            if root.id not in local and not assigned:
                yield chain_of(node)
            return
    inner, body = local, []
    if isinstance(node, FUNCTIONS):
        body = _body(node)
        nodes = [found for part in body for found in _executed(part)]
        loops = {
            id(n) for c in nodes if isinstance(c, ast.comprehension) for n in ast.walk(c.target)
        }
        declared = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
        yield from ((name,) for name in declared)
        own = _bound([n for n in nodes if id(n) not in loops]) | {a.arg for a in _arguments(node)}
        inner = (local | own) - declared
    elif isinstance(node, COMPREHENSIONS):
        yield from _free(node.generators[0].iter, local)
        body = list(ast.iter_child_nodes(node))
        inner = local | _bound([n for loop in node.generators for n in ast.walk(loop.target)])
    elif isinstance(node, ast.AugAssign) and chain_of(node.target)[:1] not in [(n,) for n in local]:
        yield from filter(None, [chain_of(node.target)])
    for child in ast.iter_child_nodes(node):
        yield from _free(child, inner if child in body else local)
