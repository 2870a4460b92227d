"""From one call in a formula, such as idegree(1:2, by="sex"), to its terms."""

import ast

from methodsim.core.errors import InputError, listing, suggest
from methodsim.ergm.terms.arguments import (
    MAX_COUNT,
    Given,
    bind,
    chosen_levels,
    flag,
    level_values,
    misspelled,
    option,
    whole_numbers,
)
from methodsim.ergm.terms.definitions import (
    ACTIONS,
    DIRECTIONS,
    TERMS,
    TRIADS,
    UNDIRECTED_TRIADS,
    Difference,
)
from methodsim.ergm.terms.term import Term

ALIASES = {
    "triangles": "triangle",
    "ttriad": "ttriple",
    "ctriad": "ctriple",
    "nodemain": "nodecov",
    "dgwesp": "gwesp",
    "stability": "memory",
}
MEMORIES = ("stability", "autoregression", "innovation", "loss")


def terms_of_call(name: str, arguments: list[ast.expr], directed: bool) -> list[Term]:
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
    given, term = bind(name, arguments), Term(name, directed)
    match definition.takes:
        case "triad":
            return [term._replace(argument=kind) for kind in _triads(given, directed)]
        case "matrix" | "wave":
            return [term._replace(covariate=_covariate(name, given))]
        case "number" | "category" | "levels" | "pairs":
            return [_of_attribute(term, given)]
    term = _grouped(term, given)
    if definition.takes == "count":
        counts = whole_numbers(given.get("k", given.get("d")))
        if not counts or min(counts) < (1 if name.endswith("star") else 0):
            raise misspelled(name)
        return [term._replace(argument=count) for count in counts]
    if definition.takes == "decay":
        decay, fixed = option(name, given, "decay"), option(name, given, "fixed")
        if not (type(decay) in (int, float) and 0 <= decay < MAX_COUNT and fixed is True):
            raise misspelled(name, "The decay is 0 or more, and cannot be estimated.")
        return [term._replace(argument=float(decay))]
    return [term]


def _of_attribute(term: Term, given: Given) -> Term:
    name, takes = term.name, term.definition.takes
    if not (isinstance(attribute := option(name, given, "attr"), str) and attribute):
        raise misspelled(name)
    term = term._replace(attribute=attribute)
    if takes == "number":
        return term._replace(argument=_difference(name, given)) if "diff" in name else term
    if takes == "pairs":
        term = term._replace(cells=chosen_levels(name, given, "levels2"))
    return _with_levels(term, given, takes != "category" or flag(name, given, "diff"))


def _grouped(term: Term, given: Given) -> Term:
    """A structural term, with the attribute that its options name, if any."""
    name = term.name
    keys = [key for key in ("attr", "same", "by") if option(name, given, key) is not None]
    if not keys:
        if idle := [k for k in ("levels", "keep", "diff", "homophily") if option(name, given, k)]:
            raise InputError(f"the term {name} takes {listing(idle)} only with an attribute.")
        return term
    if len(keys) > 1:
        raise InputError(f"the term {name} takes `same` or `by`, but not both.")
    if not (isinstance(attribute := option(name, given, keys[0]), str) and attribute):
        raise misspelled(name, "An attribute's name stands in quotes.")
    term = term._replace(attribute=attribute)
    if (keys == ["by"] and not flag(name, given, "homophily")) or name.startswith("gw"):
        return _with_levels(term._replace(grouping="by"), given, True)
    return _with_levels(term._replace(grouping="same"), given, flag(name, given, "diff"))


def _with_levels(term: Term, given: Given, per_level: bool) -> Term:
    levels = chosen_levels(term.name, given)
    return term._replace(levels=levels, per_level=per_level) if per_level or any(levels) else term


def _difference(name: str, given: Given) -> Difference:
    power = option(name, given, "pow")
    if type(power) not in (int, float) or not 0 <= power <= MAX_COUNT:
        raise InputError(f"the option pow of the term {name} is a number, 0 or more.")
    if name == "absdiff":
        if power == 0:
            raise InputError("with pow=0, absdiff counts every tie. Use edges.")
        return Difference(float(power), action="abs")
    direction, action = option(name, given, "dir"), option(name, given, "sign.action")
    for key, value, known in ("dir", direction, DIRECTIONS), ("sign.action", action, ACTIONS):
        if value not in known:
            raise InputError(f"the option {key} of the term diff is one of {listing(known)}.")
    if power % 1 and action in ("identity", "negonly"):
        raise InputError("a negative difference has only whole powers. Change pow or sign.action.")
    return Difference(float(power), direction, action)


def _covariate(name: str, given: Given) -> str:
    if name == "delrecip":
        return "mutuality" if flag(name, given, "mutuality") else name
    if name == "memory":
        if (kind := option(name, given, "type")) not in MEMORIES:
            raise InputError(f"the type of the term memory is one of {listing(MEMORIES)}.")
        return kind
    match option(name, given, "x"):
        case ast.Name(covariate) | str(covariate) if covariate:
            return covariate
    raise misspelled(name)


def _triads(given: Given, directed: bool) -> list[str]:
    """By default all but the empty triad. As in R, the types are numbered from 0."""
    kinds = list(TRIADS if directed else UNDIRECTED_TRIADS)
    wanted = option("triadcensus", given, "levels")
    if wanted is None or wanted is True:
        return kinds if wanted else kinds[1:]
    numbers, names = whole_numbers(given["levels"]), level_values(given["levels"])
    if numbers and min(numbers) >= 0 and max(numbers) < len(kinds):
        return [kinds[number] for number in numbers]
    if names and all(name in kinds for name in names):
        return list(names)
    raise misspelled("triadcensus", f"They are {listing(kinds, len(kinds))}.")
