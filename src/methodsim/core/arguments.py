"""Checks of a Python caller's arguments, worded alike in every package."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from methodsim.core.errors import InputError, suggest

Seed = int | np.random.Generator | None


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    usable = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    if not (usable and least <= float(value) <= most):
        limits = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def check_share(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}. {suggest(value, choices)}")
