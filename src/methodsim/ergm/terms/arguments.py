"""A term's arguments as R reads them: by position or by name, with ergm's defaults."""

import ast
from typing import Any

from methodsim.core.errors import InputError, listing
from methodsim.ergm.terms.definitions import TERMS
from methodsim.ergm.terms.term import Levels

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
    **{
        name: {"decay": None, "fixed": False, "attr": None, "cutoff": 30, "levels": None}
        for name in ("gwidegree", "gwodegree", "gwdegree")
    },
    "triadcensus": {"levels": None},
    "nodemix": {
        **dict.fromkeys(("attr", "base", "b1levels", "b2levels", "levels")),
        "levels2": -1,
    },
    "edgecov": {"x": None, "attr": None},
    "memory": {"type": "stability", "lag": 1},
    "delrecip": {"mutuality": False, "lag": 1},
    "nodematch": {"attr": None, "diff": False, "keep": None, "levels": None},
    **{
        name: {"attr": None, "base": 1, "levels": -1}
        for name in ("nodefactor", "nodeofactor", "nodeifactor")
    },
    **{name: {"attr": None} for name in ("nodecov", "nodeocov", "nodeicov")},
    "absdiff": {"attr": None, "pow": 1},
    "diff": {"attr": None, "pow": 1, "dir": "t-h", "sign.action": "identity"},
}
# Those that must keep their default here.
AT_DEFAULT = {
    "gwesp": ("type",),
    "nodemix": ("b1levels", "b2levels"),
    "edgecov": ("attr",),
    "memory": ("lag",),
    "delrecip": ("lag",),
}
Given = dict[str, ast.expr]


def bind(name: str, arguments: list[ast.expr]) -> Given:
    """The arguments by name. As in R, the named ones are matched first, wherever they stand.

    `formula` has turned `key = value` into `"key" << value`, which Python allows anywhere.
    """
    signature, named, positional = SIGNATURES.get(name, {}), [], []
    for node in arguments:
        match node:
            case ast.BinOp(ast.Constant(str(key)), ast.LShift(), value):
                named.append((FORMER.get(key, key), value))
            case _:
                positional.append(node)
    given = dict(named)
    if unknown := [key for key in given if key not in signature]:
        raise InputError(f"the term {name} has no option {listing(unknown)}.")
    places = [key for key in signature if key not in given]
    if len(positional) > len(places) or len(given) < len(named):
        raise misspelled(name)
    given |= dict(zip(places, positional, strict=False))
    for key in AT_DEFAULT.get(name, ()):
        if option(name, given, key) != signature[key]:
            raise InputError(f"the term {name} takes its option {key} only at its default here.")
    return given


def option(name: str, given: Given, key: str) -> Any:
    """The argument as a `constant`, or its default; None if the term has no such option."""
    return constant(given[key]) if key in given else SIGNATURES.get(name, {}).get(key)


def flag(name: str, given: Given, key: str) -> bool:
    if not isinstance(value := option(name, given, key), bool | None):
        raise InputError(f"the option {key} of the term {name} is TRUE or FALSE.")
    return bool(value)


def misspelled(name: str, advice: str = "") -> InputError:
    """The error that shows how the term is written."""
    endings = {
        "nothing": "",
        "count": "(2)",
        "decay": "(0.5, fixed=TRUE)",
        "triad": "(c(1, 2)), with types from 0",
        "matrix": "('covariate')",
    }
    example = name + endings.get(TERMS[name].takes, "('attribute')")
    return InputError(f"write the term {name} as {example}. {advice}".strip())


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


def chosen_levels(name: str, given: Given, key: str = "levels") -> Levels:
    """The levels that the option `key`, or the older `base` and `keep`, ask for."""
    without_first = SIGNATURES[name].get(key) == -1
    if without_first and key not in given and "base" in given:
        base = given["base"]
        if constant(base) in (None, 0):
            return Levels(positions=(-1,)) if name == "nodemix" else Levels()
        if min(whole_numbers(base), default=0) > 0:
            return Levels(positions=tuple(-n for n in whole_numbers(base)))
    elif (node := given.get(key, given.get("keep"))) is None:
        return Levels(positions=(-1,)) if without_first else Levels()
    elif constant(node) is None or constant(node) is True:
        return Levels()
    elif (positions := whole_numbers(node)) and (min(positions) > 0 or max(positions) < 0):
        return Levels(positions=tuple(positions))
    elif key == "levels" and (values := level_values(node)):
        return Levels(values=values)
    by_name = " or levels=c('a', 'b')" if key == "levels" else ""
    raise InputError(f"write the levels of {name} as {key}=TRUE, {key}=-1, {key}=2:3{by_name}.")


def level_values(node: ast.expr, as_is: bool = False) -> tuple[Any, ...]:
    """Texts are values, and so are numbers inside I()."""
    match node:
        case ast.Call(ast.Name("I"), [inner], []):
            return tuple(whole_numbers(inner)) or level_values(inner, as_is=True)
        case ast.Call(ast.Name("c"), items, []):
            parts = [level_values(item, as_is) for item in items]
            return tuple(value for part in parts for value in part) if all(parts) else ()
    value = constant(node)
    return (value,) if isinstance(value, str) or (as_is and isinstance(value, int | float)) else ()
