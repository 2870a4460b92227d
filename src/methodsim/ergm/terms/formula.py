"""ergm's formula syntax, read from its syntax tree. Nothing in a formula is ever run."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from methodsim.core.errors import InputError, listing, suggest
from methodsim.ergm.terms.definitions import TERMS, Term

MAX_LENGTH = 2000
MAX_TERMS = 100
MAX_COUNT = 10_000
SIZE = ("size", "n")  # ergmito calls it n
ALIASES = {"triangles": "triangle", "ttriad": "ttriple", "ctriad": "ctriple"}
EXAMPLES = {"nothing": "", "count": "(2)", "decay": "(0.5, fixed=TRUE)"}
KEYWORDS = {"count": ("k", "d"), "decay": ("decay",)}
QUOTED_OR_MARK = re.compile(r"""("[^"]*"|'[^']*')|[:~#\n\r]""")


def parse(formula: str, directed: bool) -> tuple[Term, ...]:
    """The terms of a formula such as `edges + istar(2:3) + nodematch("sex") + edges:size(5)`."""
    if not isinstance(formula, str):
        raise InputError(f"the terms must be text, such as 'edges + mutual', not {formula!r:.60}.")
    if len(formula) > MAX_LENGTH:
        raise InputError(f"the terms are {len(formula):,} characters; the limit is {MAX_LENGTH:,}.")
    return _parse(formula, directed)


def check_terms(terms: tuple[Term, ...]) -> None:
    if len(terms) > MAX_TERMS:
        raise InputError(f"the model has {len(terms):,} statistics; the limit is {MAX_TERMS}.")
    if len(set(terms)) < len(terms):
        repeated = dict.fromkeys(term.label for term in terms if terms.count(term) > 1)
        raise InputError(f"the model has {listing(repeated)} more than once.")


@lru_cache(maxsize=256)
def _parse(formula: str, directed: bool) -> tuple[Term, ...]:
    # Python has no operator ":", but "@" binds as it does. A "#" must not hide what follows.
    text = re.sub(r"^\s*[\w.]*\s*~", "", formula)
    text = QUOTED_OR_MARK.sub(lambda m: m[1] or {":": "@", "~": "?", "#": "?"}.get(m[0], " "), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval").body
        terms = tuple(term for node in _summands(tree) for term in _terms(node, directed))
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"cannot read the terms {formula!r:.100}. Write them as: edges + nodematch('sex')."
        ) from None
    check_terms(terms)
    return terms


def _summands(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            yield from _summands(left)
            yield from _summands(right)
        case _:
            yield node


def _terms(node: ast.expr, directed: bool) -> list[Term]:
    match node:
        case ast.BinOp(term, ast.MatMult(), size) | ast.Call(
            ast.Name("I"), [ast.BinOp(term, ast.Mult(), size)], []
        ):
            terms = [t for part in _summands(term) for t in _terms(part, directed)]
            rules = _size_rules(size)
            if not any(t.by_size for t in terms) and len(terms) * len(rules) <= MAX_COUNT:
                return [t._replace(by_size=rule) for t in terms for rule in rules]
        case ast.Name(name):
            return _named(name, [], {}, directed)
        case ast.Call(ast.Name(name), arguments, keywords):
            return _named(name, arguments, {k.arg: k.value for k in keywords}, directed)
    raise InputError(
        f"{_shown(node)} is not a term. Join terms with +, and interact one with network size "
        "as in edges:size(5)."
    )


def _size_rules(node: ast.expr) -> list[Any]:
    match node:
        case ast.Name(name) if name in SIZE:
            return ["size"]
        case ast.Call(ast.Name("log"), [ast.Name(name)], []) if name in SIZE:
            return ["log(size)"]
        case ast.Call(ast.Name(name), [sizes], []) | ast.Compare(
            ast.Name(name), [ast.Eq()], [sizes]
        ) if name in SIZE and min(_counts(sizes), default=0) > 0:
            return _counts(sizes)
    raise InputError(
        f"a term interacts only with size(5), size or log(size), not with {_shown(node)}."
    )


def _named(
    name: str, arguments: list[ast.expr], keywords: dict[Any, ast.expr], directed: bool
) -> list[Term]:
    name = ALIASES.get(name, name)
    if name not in TERMS:
        raise InputError(f"unknown term {name!r}. {suggest(name, TERMS)}")
    definition = TERMS[name]
    if not (definition.directed if directed else definition.undirected):
        kinds = ("undirected", "directed")
        raise InputError(
            f"the term {name} is for {kinds[not directed]} networks, "
            f"and these are {kinds[directed]}."
        )
    takes = definition.takes
    given = arguments + [keywords.pop(k) for k in KEYWORDS.get(takes, ["attr"]) if k in keywords]
    if takes == "decay" and "fixed" in keywords:
        given.append(keywords.pop("fixed"))
    if keywords:
        raise InputError(f"the term {name} has no option {listing(keywords)} here.")
    match takes, given:
        case "nothing", []:
            return [Term(name, directed)]
        case "count", [counts] if min(_counts(counts), default=-1) >= name.endswith("star"):
            return [Term(name, directed, count) for count in _counts(counts)]
        case "decay", [
            ast.Constant(int(a) | float(a)),
            ast.Name("TRUE" | "T") | ast.Constant(True),
        ]:
            if a < MAX_COUNT:
                return [Term(name, directed, float(a))]
        case "number" | "category" | "levels", [ast.Constant(str(attribute))]:
            return [Term(name, directed, attribute)]
    example = EXAMPLES.get(takes, "('attribute')")
    fixed = " The decay is 0 or more, and cannot be estimated." * (takes == "decay")
    raise InputError(f"write the term {name} as {name}{example}.{fixed}")


def _counts(node: ast.expr) -> list[int]:
    """The whole numbers of 2, 2:4 or c(2, 4); none for anything else."""
    match node:
        case ast.Constant(int(count)) if count <= MAX_COUNT:
            return [int(count)]
        case ast.BinOp(ast.Constant(int(a)), ast.MatMult(), ast.Constant(int(b))) if b <= MAX_COUNT:
            return list(range(a, b + 1)) if b - a < MAX_TERMS else []
        case ast.Call(ast.Name("c"), items, []) if all(parts := [*map(_counts, items)]):
            return [count for part in parts for count in part]
    return []


def _shown(node: ast.expr) -> str:
    return f"{ast.unparse(node).replace(' @ ', ':')!r:.60}"
