"""A quick study for the pipeline's tests. Files named in `fault` make it misbehave."""

import os
import resource
import signal
import time
from pathlib import Path

import numpy as np

from methodsim import Dataset, Estimate, Figure, Study

SHIFT = 0.0


def fault(name):
    return Path(f"fault-{name}").exists()


def simulate(cell, rng):
    if fault("disk"):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, resource.RLIM_INFINITY))
    mu = rng.normal()
    return Dataset(rng.normal(mu, cell.sd, cell.size) + SHIFT, truth=mu)


def mean(x, cell, rng):
    with Path("calls").open("a") as calls:
        calls.write(".")
    if fault("hang") and cell.size > 5:
        Path(f"worker-{os.getpid()}").touch()
        time.sleep(60)
    return {"estimate": x.mean(), "se": x.std(ddof=1) / len(x) ** 0.5}


def quantile(x, cell, rng, q=0.5):
    return {"estimate": np.quantile(x, q) + rng.normal(0, 0.01)}


def picky(x, cell, rng, above=0.0):
    if x[0] > above:
        raise ArithmeticError("<b>too large</b>")
    return {"estimate": x[0]}


def score(output, truth, cell):
    error = output["estimate"] - truth
    mu = Estimate(truth, output["estimate"], output.get("se", np.nan))
    return {"squared_error": error**2, "too_high": error > 0, "mu": mu}


def draw(results):
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(1, 1))
    figure.suptitle("first")
    return figure


study = Study(
    factors={"size": 5, "sd": 1.0},
    simulate=simulate,
    methods={"mean": mean, "quantile": quantile, "picky": picky},
    default_methods=["mean"],
    score=score,
    figures=[Figure("small", "A small figure.", draw)],
)
