"""The text of a model: its fixed part, random terms and residual structure.

formulaic evaluates Python. Every column's name is therefore replaced by a plain alias before it
sees a formula, so that `yield` and `Plant height` work and a file's header is never run.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from methodsim.core.errors import InputError, suggest
from methodsim.mixed.formula.functions import CONSTANTS, MAKES_FACTOR

ALIAS = re.compile(r"\b_column(\d+)_")
WORD = r"[^\W\d][\w.]*"
STRING = r"\"[^\"]*\"|'[^']*'"
PYTHON = {"True", "False", "None", "and", "or", "not", "in", "np", "contr"}
DOT = "_dot_"  # in as.factor and na.rm, which Python cannot parse
TRUTHS = {"True": True, "TRUE": True, "T": True, "False": False, "FALSE": False, "F": False}
PACKAGE = r"(?:splines|stats|base)::"


class Names:
    """The columns that a model's text mentions, in order, and the aliases that stand for them."""

    def __init__(self, columns: Iterable[object], any_case: bool = False) -> None:
        self.known = [name for name in columns if isinstance(name, str) and name]
        self.used: list[str] = []
        self._any_case = any_case
        # A name with a sign in it needs backticks: a column called a*b must not capture `a*b`.
        bare = [name for name in self.known if re.fullmatch(r"[^\W\d][\w. ]*(?<! )", name)]
        spaced = [re.escape(name) for name in sorted(bare, key=len, reverse=True) if " " in name]
        words = "|".join([*spaced, WORD])
        self._token = re.compile(
            rf"""`([^`]*)`|"[^"]*"|'[^']*'|(?<![\w.])(?:{PACKAGE})?"""
            rf"({words})(?![\w.])(\s*\(|\s*=(?!=))?",
            re.IGNORECASE if any_case else 0,
        )

    def hide(self, text: str) -> str:
        return self._token.sub(self._replace, text).replace("^", "**")

    def show(self, text: str) -> str:
        return ALIAS.sub(lambda found: self.used[int(found[1])], text.replace(DOT, "."))

    def quote(self, text: str) -> str:
        """`text` with each column spelled as the data spell it."""
        hidden = self.hide(text).replace(DOT, ".")
        return ALIAS.sub(lambda found: _quoted(self.show(found[0])), hidden)

    def within(self, text: str) -> list[str]:
        """The columns in a piece of hidden text."""
        return list(dict.fromkeys(self.used[int(number)] for number in ALIAS.findall(text)))

    def alias(self, name: str) -> str:
        if self._any_case and name not in self.known:
            name = next((k for k in self.known if k.casefold() == name.casefold()), name)
        if name not in self.known:
            raise InputError(f"the data have no column {name!r}. {suggest(name, self.known)}")
        if self.known.count(name) > 1:
            raise InputError(f"the data have {self.known.count(name)} columns named {name!r}.")
        if name not in self.used:
            self.used.append(name)
        return f"_column{self.used.index(name)}_"

    def _replace(self, found: re.Match[str]) -> str:
        quoted, word, call = found.groups()
        if quoted is not None:
            return self.alias(quoted)
        if word is None or (word.split(".")[0] in PYTHON and (call or word not in self.known)):
            return found[0]
        if call:
            return word.replace(".", DOT) + call.lstrip()
        if word in CONSTANTS and word not in self.known:
            return word
        if word in ("true", "false") and word not in self.known:  # as a config file spells them
            return word.title()
        return self.alias(word)


@dataclass(frozen=True)
class Bar:
    """A random term, (effects|group)."""

    effects: str
    group: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True)
class Call:
    """One factor of a residual structure, such as ar1(columns|subject) or diag(columns)."""

    kind: str
    columns: tuple[str, ...]
    subject: tuple[str, ...]
    by: tuple[str, ...] = ()
    nugget: bool = False


@dataclass(frozen=True)
class Formula:
    """A parsed model. `response`, `fixed`, `weights` and the bars' `effects` use aliases."""

    text: str
    names: Names
    response: str
    fixed: str
    bars: list[Bar]
    calls: list[Call]
    weights: str | None = None


def parse(
    formula: str, residual: str | None, columns: Iterable[object], weights: str | None = None
) -> Formula:
    if not isinstance(formula, str) or not isinstance(residual, str | None):
        raise InputError("the formula and the residual structure must be text.")
    if not isinstance(weights, str | None):
        raise InputError("weights must be a column's name, or a formula such as '1/se^2'.")
    names = Names(columns)
    sides = split(names.hide(formula), "~", formula)
    if len(sides) != 2 or not all(sides):
        raise InputError(f"{formula!r} should have the form 'response ~ terms'.")
    fixed, bars = [], []
    for piece in split(_with_dot_expanded(sides[0], sides[1], names), "+", formula):
        # In `(1|block) - 1` the subtraction belongs to the fixed part.
        first, *removed = split(piece, "-", formula)
        if any(term.startswith("offset(") for term in removed):
            raise InputError("an offset cannot be subtracted. Write + offset(-x) instead.")
        if is_bar(first):
            bars += _bars(first[1:-1], names)
            fixed += [f"- {term}" for term in removed]
        elif has_bar(piece):
            raise InputError(
                f"cannot read {names.show(piece)!r}. A random term stands alone in brackets, as "
                "(1|block), and a residual structure is given apart from the formula."
            )
        else:
            fixed.append(f"+ {piece}")
    text = formula if residual is None else f"{formula}, with residuals {residual}"
    calls = _calls(residual, names)
    if weights is not None:
        text += f", weighted by {weights}"
        weights = names.alias(weights) if weights in names.known else names.hide(weights)
    return Formula(text, names, sides[0], " ".join(["1", *fixed]), bars, calls, weights)


def split(text: str, sign: str, whole: str = "") -> list[str]:
    """`text` cut at each `sign` that is outside all brackets and quotes."""
    pieces, depth, begin = [], 0, 0
    for found in re.finditer(r"""`[^`]*`|"[^"]*"|'[^']*'|.""", text):
        depth += (found[0] in ("(", "[", "{")) - (found[0] in (")", "]", "}"))
        if depth < 0:
            break
        if depth == 0 and found[0] == sign:
            pieces.append(text[begin : found.start()].strip())
            begin = found.end()
    if depth:
        raise InputError(f"the brackets of {whole or text!r} do not match.")
    return [*pieces, text[begin:].strip()]


def is_bar(text: str) -> bool:
    inside = re.fullmatch(r"\(([^|]+)\|\|?([^|]+)\)", text, re.DOTALL)
    return bool(inside and inside[1].count("(") == inside[1].count(")"))


def has_bar(text: str) -> bool:
    """Whether some | is neither in quotes nor R's `or`."""
    text = re.sub(STRING, "", text)
    return any("|" in term and not re.search(r"\b(I|ifelse)\(", term) for term in split(text, "+"))


def _with_dot_expanded(response: str, terms: str, names: Names) -> str:
    """A dot stands for every column that is not in the response."""

    def expanded(found: re.Match[str]) -> str:
        if found[0] != ".":
            return found[0]
        others = [name for name in names.known if name not in names.within(response)]
        return f"({' + '.join(map(names.alias, others))})"

    return re.sub(rf"{STRING}|(?<![\w.)])\.(?![\w.])", expanded, terms)


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _bars(text: str, names: Names) -> list[Bar]:
    effects, _, group = text.replace("||", "|").partition("|")
    nested = [_columns(level, names) for level in group.split("/")]
    return [
        Bar(effects.strip(), sum(nested[: depth + 1], ()), "||" not in text)
        for depth in range(len(nested))
    ]


def _calls(residual: str | None, names: Names) -> list[Call]:
    if residual is None or residual.strip() in ("", "iid"):
        return []
    calls = []
    for piece in split(residual, "*"):
        found = re.fullmatch(r"(\w+)\s*\((.*)\)", piece, re.DOTALL)
        if not found or len(split(piece, "+")) > 1:
            raise InputError(
                f"cannot read the residual structure {residual!r}. Write it like "
                "'diag(date)', 'ar1(week|plot)' or 'ar1(week|plot) * diag(week)'."
            )
        calls.append(_call(found[1].lower(), names.hide(found[2]), names))
    return calls


def _call(kind: str, text: str, names: Names) -> Call:
    arguments = split(text, ",")
    options = dict(piece.split("=", 1) for piece in arguments if "=" in piece)
    for name in options.keys() - {"by", "nugget"}:
        raise InputError(f"{kind}() has no option {name!r}. {suggest(name, ['by', 'nugget'])}")
    nugget = options.get("nugget", "False").strip()
    if nugget not in TRUTHS:
        raise InputError(f"nugget must be True or False, not {names.show(nugget)!r}.")
    columns, _, subject = ":".join(p for p in arguments if "=" not in p).partition("|")
    subjects = _columns(subject.replace("/", ":"), names) if subject else ()
    by = _columns(options["by"], names) if "by" in options else ()
    return Call(kind, _columns(columns, names), subjects, by, TRUTHS[nugget])


def _columns(text: str, names: Names) -> tuple[str, ...]:
    """The columns of `a:b`. Grouping makes a factor of each, so C(a) is a."""
    plain = re.sub(rf"{MAKES_FACTOR}\s*(\w+)\s*\)", r"\1", text)
    plain = re.sub(r"\binteraction\(([^()]*)\)", lambda found: found[1].replace(",", ":"), plain)
    pieces = [piece.strip() for piece in plain.split(":")]
    if not all(ALIAS.fullmatch(piece) for piece in pieces):
        raise InputError(f"{names.show(text).strip()!r} should be a column, or several as a:b.")
    return tuple(names.within(text))
