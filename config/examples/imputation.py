"""The mean of an incomplete variable: complete cases against multiple imputation."""

import numpy as np

from methodsim import Estimate, NotConverged, Study, generate


def simulate(cell, rng):
    """Standard normal x and y. Under MAR, y is missing more often where x is high."""
    full = generate.nonnormal(rng, cell.N, [[1, cell.correlation], [cell.correlation, 1]])
    cause = {"by": 0} if cell.mechanism == "MAR" else {}
    return generate.missing(rng, full, cell.rate, cell.mechanism, columns=1, **cause)


def complete_cases(data, cell, rng):
    """The mean of the observed values, with a t interval."""
    y = data[~np.isnan(data[:, 1]), 1]
    return {"mean": Estimate(0, y.mean(), y.std(ddof=1) / len(y) ** 0.5, df=len(y) - 1)}


def imputation(data, cell, rng, m=20):
    """Bayesian linear imputation from x, pooled by Rubin's rules with Barnard and Rubin's df."""
    X, y = np.column_stack([np.ones(cell.N), data[:, 0]]), data[:, 1]
    gap = np.isnan(y)
    if (df := cell.N - gap.sum() - 2) < 3:
        raise NotConverged("too few complete cases for the imputation model")
    slopes, (squares,), *_ = np.linalg.lstsq(X[~gap], y[~gap])
    root = np.linalg.cholesky(np.linalg.inv(X[~gap].T @ X[~gap]))
    sigma = np.sqrt(squares / rng.chisquare(df, m))
    drawn = slopes[:, None] + sigma * (root @ rng.normal(size=(2, m)))
    filled = np.where(gap[:, None], X @ drawn + sigma * rng.normal(size=(cell.N, m)), y[:, None])
    within = filled.var(axis=0, ddof=1).mean() / cell.N
    between = (1 + 1 / m) * filled.mean(axis=0).var(ddof=1)
    lost = between / (within + between)
    observed_df = cell.N / (cell.N + 2) * (cell.N - 1) * (1 - lost)
    df = 1 / (lost**2 / (m - 1) + 1 / observed_df)
    return {"mean": Estimate(0, filled.mean(), (within + between) ** 0.5, df=df)}


study = Study(
    title="Complete cases against multiple imputation",
    aim="When does multiple imputation estimate a mean better than the complete cases do?",
    factors={"N": 100, "correlation": 0.6, "rate": 0.3, "mechanism": "MAR"},
    simulate=simulate,
    methods={"complete_cases": complete_cases, "imputation": imputation},
)
