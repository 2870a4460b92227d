"""A term's arguments as R reads them: by position or by name, with ergm's defaults."""

import ast
from typing import Any

from methodsim.core.errors import InputError, listing
from methodsim.ergm.terms.definitions import TERMS, Levels

MAX_COUNT = 10_000
LONGEST_RANGE = 100
CONSTANTS = {"TRUE": True, "T": True, "FALSE": False, "F": False, "NULL": None}
# The names of ergm 4's first releases and before.
FORMER = {"attrname": "attr", "alpha": "decay"}

# Each term's arguments in ergm's order, with their defaults.
BY_ATTRIBUTE = {"attr": None, "diff": False, "levels": None}
SIGNATURES: dict[str, dict[str, Any]] = {
    "mutual": {"same": None, "by": None, "diff": False, "keep": None, "levels": None},
    "asymmetric": {"attr": None, "diff": False, "keep": None, "levels": None},
    **dict.fromkeys(("ttriple", "ctriple", "triangle"), BY_ATTRIBUTE),
    **{name: {"k": None, "attr": None, "levels": None} for name in ("istar", "ostar", "kstar")},
    **{
        name: {"d": None, "by": None, "homophily": False, "levels": None}
        for name in ("idegree", "odegree", "degree")
    },
    "gwesp": {"decay": None, "fixed": False, "cutoff": 30, "type": "OTP"},
    "nodematch": {"attr": None, "diff": False, "keep": None, "levels": None},
    **{
        name: {"attr": None, "base": 1, "levels": -1}
        for name in ("nodefactor", "nodeofactor", "nodeifactor")
    },
    **{name: {"attr": None} for name in ("nodecov", "nodeocov", "nodeicov")},
    "absdiff": {"attr": None, "pow": 1},
    "diff": {"attr": None, "pow": 1, "dir": "t-h", "sign.action": "identity"},
}
# Those that may differ from their default here, by what the term takes.
FREE = {
    "nothing": (),
    "count": ("k", "d"),
    "decay": ("decay", "fixed", "cutoff"),  # the cutoff matters only if the decay is estimated
    "number": ("attr",),
    "category": ("attr", "diff", "keep", "levels"),
    "levels": ("attr", "base", "levels"),
}


def bind(name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> dict[str, ast.expr]:
    """The arguments by name, without those that only repeat a default that we cannot change."""
    signature = SIGNATURES.get(name, {})
    named = [(str(k.arg).replace("_", "."), k.value) for k in keywords]
    given = {FORMER.get(key, key): node for key, node in named}
    if unknown := [key for key in given if key not in signature]:
        raise InputError(f"the term {name} has no option {listing(unknown)}.")
    places = [key for key in signature if key not in given]
    if len(arguments) > len(places) or len(given) < len(keywords):
        raise InputError(f"write the term {name} as {example(name)}.")
    given |= dict(zip(places, arguments, strict=False))
    free = FREE[TERMS[name].takes]
    for key, node in given.items():
        if key not in free and constant(node) != signature[key]:
            raise InputError(f"the term {name} takes its option {key} only at ergm's default here.")
    return {key: node for key, node in given.items() if key in free}


def example(name: str) -> str:
    """How the term is written, for a message."""
    endings = {"nothing": "", "count": "(2)", "decay": "(0.5, fixed=TRUE)"}
    return name + endings.get(TERMS[name].takes, "('attribute')")


def constant(node: ast.expr | None) -> Any:
    """The value of a number, a text, TRUE, FALSE or NULL. Anything else is returned as it is."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) if name in CONSTANTS:
            return CONSTANTS[name]
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
    return node


def whole_numbers(node: ast.expr | None) -> list[int]:
    """Those of 2, 2:4, seq(2, 4) or c(2, 4), each perhaps negated; none for anything else."""
    match node:
        case ast.Constant(int(n) | float(n)) if abs(n) <= MAX_COUNT and n == int(n):
            return [] if isinstance(n, bool) else [int(n)]
        case ast.UnaryOp(ast.USub(), inner):
            return [-n for n in whole_numbers(inner)]
        case ast.BinOp(a, ast.MatMult(), b) | ast.Call(ast.Name("seq"), [a, b], []):
            match whole_numbers(a), whole_numbers(b):
                case [first], [last] if abs(last - first) < LONGEST_RANGE:
                    step = 1 if first <= last else -1
                    return list(range(first, last + step, step))
        case ast.Call(ast.Name("c"), items, []) if all(parts := [*map(whole_numbers, items)]):
            return [n for part in parts for n in part]
    return []


def chosen_levels(name: str, given: dict[str, ast.expr]) -> Levels:
    """The levels that `levels`, or the older `base` and `keep`, ask for."""
    if "levels" not in given and "base" in given:
        base = given["base"]
        if constant(base) in (None, 0):
            return Levels()
        if min(whole_numbers(base), default=0) > 0:
            return Levels(positions=tuple(-n for n in whole_numbers(base)))
    elif (node := given.get("levels", given.get("keep"))) is None:
        return Levels() if name == "nodematch" else Levels(positions=(-1,))
    elif constant(node) is None or constant(node) is True:
        return Levels()
    elif (positions := whole_numbers(node)) and (min(positions) > 0 or max(positions) < 0):
        return Levels(positions=tuple(positions))
    elif values := _values(node):
        return Levels(values=values)
    raise InputError(
        f"write the levels of {name} as levels=TRUE, levels=-1, levels=2:3 or levels=c('a', 'b')."
    )


def _values(node: ast.expr, as_is: bool = False) -> tuple[Any, ...]:
    """Texts are values, and so are numbers inside I()."""
    match node:
        case ast.Call(ast.Name("I"), [inner], []):
            return tuple(whole_numbers(inner)) or _values(inner, as_is=True)
        case ast.Call(ast.Name("c"), items, []):
            parts = [_values(item, as_is) for item in items]
            return tuple(value for part in parts for value in part) if all(parts) else ()
    value = constant(node)
    return (value,) if isinstance(value, str) or (as_is and isinstance(value, int | float)) else ()
