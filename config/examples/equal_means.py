"""Tests of two equal means, under unequal variances and skew."""

import math

from scipy import special

from methodsim import Metric, PValue, Study, generate


def simulate(cell, rng):
    """Two groups. The second has the SD `sd_ratio`, and a mean that is `effect` higher."""
    errors = generate.nonnormal(rng, cell.n1 + cell.n2, skew=cell.skew)
    return {"x": errors[: cell.n1], "y": cell.effect + cell.sd_ratio * errors[cell.n1 :]}


def t_test(data, cell, rng, pooled=False):
    x, y = data["x"], data["y"]
    n, m, var_x, var_y = len(x), len(y), x.var(ddof=1), y.var(ddof=1)
    if pooled:
        df = n + m - 2
        variance = ((n - 1) * var_x + (m - 1) * var_y) / df * (1 / n + 1 / m)
    else:
        variance = var_x / n + var_y / m
        df = variance**2 / ((var_x / n) ** 2 / (n - 1) + (var_y / m) ** 2 / (m - 1))
    t = (y.mean() - x.mean()) / math.sqrt(variance)
    return {"reject": PValue(2 * special.stdtr(df, -abs(t)))}


def student(data, cell, rng):
    """Student's t test, which pools the two variances."""
    return t_test(data, cell, rng, pooled=True)


def welch(data, cell, rng):
    """Welch's t test, with Satterthwaite's degrees of freedom."""
    return t_test(data, cell, rng)


study = Study(
    title="Tests of equal means",
    aim="Do Student's and Welch's t tests keep their level under unequal variances and skew?",
    factors={"n1": 20, "n2": 20, "sd_ratio": 1.0, "skew": 0.0, "effect": 0.0},
    simulate=simulate,
    methods={"student": student, "welch": welch},
    metrics={"reject": Metric("Rejection rate", null_is_true=lambda cell: cell.effect == 0)},
)
