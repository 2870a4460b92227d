"""Splines, with the arguments and the columns that they have in R."""

from typing import Any

import numpy as np
from formulaic.transforms import basis_spline
from formulaic.utils.stateful_transforms import stateful_transform


@stateful_transform
def bs(
    x: Any, *arguments: Any, Boundary_dot_knots: Any = None, _state: Any = None, **options: Any
) -> Any:
    """formulaic's B-splines, which also answer to R's names for their options."""
    if Boundary_dot_knots is not None:
        options["lower_bound"], options["upper_bound"] = sorted(Boundary_dot_knots)
    if "intercept" in options:
        options["include_intercept"] = options.pop("intercept")
    return basis_spline(x, *arguments, _state=_state, **options)


@stateful_transform
def ns(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_dot_knots: Any = None,
    _state: Any = None,
) -> np.ndarray:
    """Natural cubic splines: the B-splines' combinations that are straight beyond the boundary."""
    from scipy.interpolate import BSpline

    x, first = np.asarray(x, float), 0 if intercept else 1
    if not _state:
        low, high = (x.min(), x.max()) if Boundary_dot_knots is None else sorted(Boundary_dot_knots)
        if knots is None:
            shares = np.linspace(0, 1, (df or 1) + first)[1:-1]
            knots = np.quantile(x[(x >= low) & (x <= high)], shares)
        knots = np.sort(np.ravel(knots))
        if not (low < high and ((low < knots) & (knots < high)).all()):
            raise ValueError("its knots must lie inside the range; give fewer df, or `knots`")
        _state["knots"] = np.concatenate([[low] * 4, knots, [high] * 4])
    knots = _state["knots"]
    splines = BSpline(knots, np.eye(len(knots) - 4)[:, first:], 3)
    inside = np.clip(x, knots[0], knots[-1])
    columns = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
    curvature = splines(knots[[0, -1]], 2)
    return columns @ np.linalg.qr(curvature.T, "complete").Q[:, 2:]
