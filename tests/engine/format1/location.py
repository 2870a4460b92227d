"""Estimates of a location: a frame as data, methods that draw, share their work and fail."""

import numpy as np
import pandas as pd
from trimming import trimmed

from methodsim import Dataset, Estimate, Figure, Method, Study


def simulate(cell, rng):
    mu = rng.normal()
    frame = pd.DataFrame({"y": mu + rng.standard_t(cell.df, cell.size)})
    return Dataset(frame, truth=mu, checks={"spread": frame.y.std()})


def mean(data, cell, rng):
    return {"estimate": data.y.mean(), "se": data.y.sem()}


def resampled(data, cell, rng):
    draws = rng.choice(data.y, (20, len(data)))
    found = {"median": np.median(draws, axis=1), "trimmed": trimmed(draws)}
    return {name: {"estimate": x.mean(), "se": x.std()} for name, x in found.items()}


def first(data, cell, rng):
    if data.y[0] > 0.5:
        raise ArithmeticError("too large")
    return {"estimate": data.y[0], "se": 1.0}


def score(output, truth, cell):
    error = output["estimate"] - truth
    mu = Estimate(truth, output["estimate"], output["se"])
    return {"squared_error": error**2, "too_high": error > 0, "mu": mu}


def draw(results):
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(0.5, 0.5))
    table = results.with_factors(results.perf_agg)
    figure.gca().plot(table["size"], table["squared_error"])
    return figure


study = Study(
    factors={"size": 5, "df": 3.0},
    simulate=simulate,
    methods={
        "mean": mean,
        "first": first,
        **dict.fromkeys(["median", "trimmed"], Method(resampled, shared=True)),
    },
    score=score,
    figures=[Figure("small", "A small figure.", draw)],
)
