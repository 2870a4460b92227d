"""Coefficients that a user gives: in the order of a model's terms, or by their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.errors import InputError, listing, suggest
from methodsim.ergm.terms.model import Model

MAX_PARAMETER = 1e100
# Stands for an infinite coefficient of a count: it leaves the other counts no probability that a
# float can hold, and the rest of the log weight its precision.
OVERWHELMING = 1e5


def in_order(params: Any, labels: list[str]) -> list[Any]:
    """A parameter for each label, from a sequence or a mapping."""
    if isinstance(params, Mapping | pd.Series):
        # An offset may go by its term's own label.
        given = {f"offset({x})" if f"offset({x})" in labels else x: v for x, v in params.items()}
        if unknown := [name for name in given if name not in labels]:
            raise InputError(f"the model has no term {unknown[0]!r}. {suggest(unknown[0], labels)}")
        if absent := [label for label in labels if label not in given]:
            raise InputError(f"there is no parameter for {listing(absent)}.")
        return [given[label] for label in labels]
    if len(values := np.ravel(params).tolist()) != len(labels):
        raise InputError(f"there are {len(values)} parameters for the terms {listing(labels)}.")
    return values


def coefficients(model: Model, params: Any, positions: list[int]) -> np.ndarray:
    """Those of the terms at these positions. Only an offset that counts may be infinite."""
    try:
        values = np.array(in_order(params, [model.labels[j] for j in positions]), dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError):
        values = np.full(len(positions), np.nan)
    for j, value in zip(positions, values, strict=True):
        if np.isinf(value) and model.terms[j].offset:
            if not _counts(model, j):
                raise InputError(
                    f"{model.labels[j]} can have an infinite coefficient only if it takes whole "
                    "numbers, as with a covariate of 0 and 1."
                )
        elif not abs(value) < MAX_PARAMETER:
            raise InputError(f"the parameters must be finite numbers, not {params!r:.80}.")
    return values


def as_theta(model: Model, params: Any) -> np.ndarray:
    """A finite coefficient for every term, from which to find the graphs' probabilities."""
    theta = coefficients(model, params, list(range(len(model.terms))))
    return np.nan_to_num(theta, posinf=OVERWHELMING, neginf=-OVERWHELMING)


def _counts(model: Model, j: int) -> bool:
    term = model.terms[j]
    if term.definition.takes == "decay" or term.by_size == "log(size)":
        return False
    read = [model.values[:, j], getattr(term.argument, "power", 1), *model.covariates.get(j, ())]
    return not any(np.any(values % 1) for values in read)
