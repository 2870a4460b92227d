"""How well the first loading of a one-factor model is estimated."""

import pandas as pd

from methodsim import Study


def simulate(cell, rng):
    factor = rng.normal(size=(cell.N, 1))
    errors = rng.normal(scale=(1 - cell.loading**2) ** 0.5, size=(cell.N, 4))
    return pd.DataFrame(cell.loading * factor + errors, columns=["x1", "x2", "x3", "x4"])


study = Study(factors={"N": 200, "loading": 0.6}, simulate=simulate, methods={"cfa": "cfa.R:fit"})
