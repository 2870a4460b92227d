"""ergm's formula syntax, read from its syntax tree. Nothing in a formula is ever run."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from methodsim.core.errors import InputError, listing, suggest
from methodsim.ergm.terms.arguments import (
    MAX_COUNT,
    bind,
    chosen_levels,
    constant,
    example,
    whole_numbers,
)
from methodsim.ergm.terms.definitions import TERMS, Term

MAX_LENGTH = 2000
MAX_TERMS = 100
SIZE = ("size", "n")  # ergmito calls it n
ALIASES = {
    "triangles": "triangle",
    "ttriad": "ttriple",
    "ctriad": "ctriple",
    "nodemain": "nodecov",
    "dgwesp": "gwesp",
}
# R as Python can parse it. ":" becomes "@", which binds alike, and "#" must not hide what follows.
AS_PYTHON = {":": "@", "#": "?", "\n": " ", "\r": " ", "sign.action": "sign_action"}
TOKENS = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*')"""
    r"|~\s*(?:(?P<name>[^\W\d][\w.]*)|`(?P<ticked>[^`]*)`)(?=\s*[,)])"  # nodematch(~sex)
    r"|\b(?P<integer>\d+)L\b"
    rf"|{'|'.join(map(re.escape, AS_PYTHON))}"
)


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
    text = TOKENS.sub(_as_python, re.sub(r"^\s*[\w.]*\s*~", "", formula))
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


def _as_python(token: re.Match[str]) -> str:
    if attribute := token["name"] or token["ticked"]:
        return repr(attribute)
    return token["quoted"] or token["integer"] or AS_PYTHON.get(token[0], "?")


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
            return _named(name, [], [], directed)
        case ast.Call(ast.Name(name), arguments, keywords):
            return _named(name, arguments, keywords, directed)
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
        ) if name in SIZE and min(whole_numbers(sizes), default=0) > 0:
            return whole_numbers(sizes)
    raise InputError(
        f"a term interacts only with size(5), size or log(size), not with {_shown(node)}."
    )


def _named(
    name: str, arguments: list[ast.expr], keywords: list[ast.keyword], directed: bool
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
    given = bind(name, arguments, keywords)
    attribute = constant(given.get("attr"))
    match definition.takes:
        case "nothing":
            return [Term(name, directed)]
        case "count":
            counts = whole_numbers(given.get("k", given.get("d")))
            if counts and min(counts) >= (1 if name.endswith("star") else 0):
                return [Term(name, directed, count) for count in counts]
        case "decay":
            decay, fixed = constant(given.get("decay")), constant(given.get("fixed"))
            if type(decay) in (int, float) and 0 <= decay < MAX_COUNT and fixed is True:
                return [Term(name, directed, float(decay))]
            raise InputError(
                f"write the term {name} as {example(name)}. The decay is 0 or more, and cannot be "
                "estimated."
            )
        case "number" if isinstance(attribute, str):
            return [Term(name, directed, attribute)]
        case "levels" if isinstance(attribute, str):
            return [Term(name, directed, attribute, levels=chosen_levels(name, given))]
        case "category" if isinstance(attribute, str):
            by_level = constant(given["diff"]) if "diff" in given else False
            levels = chosen_levels(name, given)
            if by_level is True:
                return [Term(name, directed, attribute, levels=levels)]
            if by_level is False and any(levels):
                raise InputError(f"the term {name} chooses levels only with diff=TRUE here.")
            if by_level is False:
                return [Term(name, directed, attribute)]
    raise InputError(f"write the term {name} as {example(name)}.")


def _shown(node: ast.expr) -> str:
    return f"{ast.unparse(node).replace(' @ ', ':')!r:.60}"
