"""Transformations of the response: their formulas, inverses and derivatives."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from methodsim.mixed.formula.parsing import ALIAS, Formula, split


class Transform(NamedTuple):
    text: str  # with {} for the response
    inverse: Callable[[Any], Any]
    derivative: Callable[[Any], Any]
    ratios: bool = False  # whether a difference stands for a ratio


TRANSFORMS = {
    "none": Transform("{}", lambda z: z, np.ones_like),
    "log": Transform("log({})", np.exp, lambda y: 1 / y, ratios=True),
    "log10": Transform("log10({})", lambda z: 10**z, lambda y: 1 / (y * np.log(10)), ratios=True),
    "log2": Transform("log2({})", np.exp2, lambda y: 1 / (y * np.log(2)), ratios=True),
    "log1p": Transform("log1p({})", np.expm1, lambda y: 1 / (1 + y)),
    "sqrt": Transform("sqrt({})", lambda z: np.maximum(z, 0) ** 2, lambda y: 0.5 / np.sqrt(y)),
    "logit": Transform("qlogis({})", special.expit, lambda y: 1 / (y * (1 - y))),
}
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?"


def transform_of(formula: Formula) -> Transform | None:
    """The transformation that the response spells, as log(y) and sqrt(y + 0.5) do."""
    text = re.sub(r"\s|\bnp\.", "", formula.response)
    text = re.sub(r"^log\((\w+)/\(1-\1\)\)$", r"qlogis(\1)", text)
    text = re.sub(r"^log\((.*),(?:base=)?(2|10)\)$", r"log\2(\1)", text)
    for transform in TRANSFORMS.values():
        name = transform.text.removesuffix("({})")
        if not (text.startswith(f"{name}(") and _is_one_argument(text[len(name) :])):
            continue
        inside = re.sub(rf"^({NUMBER})\+(\w+)$", r"\2+\1", text[len(name) + 1 : -1])
        if shifted := re.fullmatch(rf"{ALIAS.pattern}([+-]{NUMBER})", inside):
            return _shifted(transform, float(shifted[2]))
        return transform
    return None


def _shifted(plain: Transform, shift: float) -> Transform:
    return Transform(
        plain.text.format(f"{{}} + {shift}"),
        lambda z: plain.inverse(z) - shift,
        lambda y: plain.derivative(y + shift),
    )


def _is_one_argument(text: str) -> bool:
    """Whether the first bracket closes at the very end, with no comma directly inside."""
    depths = np.cumsum([(sign == "(") - (sign == ")") for sign in text])
    return bool((depths[:-1] > 0).all()) and len(split(text[1:-1], ",")) == 1
