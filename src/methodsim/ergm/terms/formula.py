"""ergm's formula syntax, read from its syntax tree. Nothing in a formula is ever run."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from methodsim.core.errors import InputError, listing
from methodsim.ergm.terms.arguments import MAX_COUNT, whole_numbers
from methodsim.ergm.terms.calls import terms_of_call
from methodsim.ergm.terms.term import Term

MAX_LENGTH = 2000
MAX_TERMS = 100
SIZE = ("size", "n")  # ergmito calls it n
# R as Python can parse it. ":" becomes "@", which binds alike, and "#" must not hide what follows.
AS_PYTHON = {":": "@", "#": "?", "\n": " ", "\r": " ", "<<": "?"}
TOKENS = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*')"""
    r"|~\s*(?:(?P<name>[^\W\d][\w.]*)|`(?P<ticked>[^`]*)`)(?=\s*[,)])"  # nodematch(~sex)
    r"|(?P<key>[^\W\d][\w.]*)\s*=(?!=)"  # see arguments.bind
    r"|(?<=edgecov\()\s*(?P<matrix>[^\W\d][\w.]*)(?=\s*\))"  # edgecov(same.floor)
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
    # Terms that still have `levels` may yet get different labels.
    keys = [term._replace(offset=False) for term in terms]
    labels = [key.label if key.levels is None else key for key in keys]
    if len(set(labels)) < len(labels):
        repeated = (key.label for key, x in zip(keys, labels, strict=True) if labels.count(x) > 1)
        raise InputError(f"the model has {listing(dict.fromkeys(repeated))} more than once.")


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
    if attribute := token["name"] or token["ticked"] or token["matrix"]:
        return repr(attribute)
    if token["key"]:
        return f"{token['key']!r} << "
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
        case ast.Call(ast.Name("offset"), [inner], []):
            terms = [t for part in _summands(inner) for t in _terms(part, directed)]
            return [term._replace(offset=True) for term in terms]
        case ast.Call(ast.Name("offset")):
            raise InputError("write an offset as offset(edges), and its coefficient in `offsets`.")
        case ast.Name(name):
            return terms_of_call(name, [], directed)
        case ast.Call(ast.Name(name), arguments, []):
            return terms_of_call(name, arguments, directed)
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


def _shown(node: ast.expr) -> str:
    text = re.sub(r"'([\w.]+)' << ", r"\1=", ast.unparse(node))
    return f"{text.replace(' @ ', ':')!r:.60}"
