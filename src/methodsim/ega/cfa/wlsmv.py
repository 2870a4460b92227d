"""CFA by WLSMV: diagonally weighted least squares with a scaled and shifted test statistic.

Thresholds, means and variances are fitted exactly, so only the pairs' covariances count.
"""

import numpy as np

from methodsim.core.errors import FitError, InputError
from methodsim.ega.cfa.influence import Margin, influences
from methodsim.ega.cfa.model import Model, Slope, Solution, invert, minimise
from methodsim.ega.correlations import pairs_of

MOST_INFLUENCES = 100_000_000  # rows × pairs of items
BLOCK = 500


def fit_wlsmv(model: Model, margins: list[Margin], pearson: np.ndarray) -> Solution:
    p, n = len(margins), len(margins[0].values)
    i, j = pairs_of(p)
    if n * len(i) > MOST_INFLUENCES:
        raise InputError(
            f"WLSMV allows {MOST_INFLUENCES:,} rows × pairs of items, and {n:,} rows of {p} items "
            'are more. Set the estimator to "ML".'
        )
    observed, Z = influences(margins, pearson)
    errors = np.sqrt(np.einsum("ij,ij->i", Z, Z))
    if not (np.isfinite(errors) & (errors > 0)).all():
        raise FitError("WLSMV has no weight for a pair of items that is correlated ±1.")
    Z /= errors[:, None]
    weights = 1 / (errors * np.sqrt(n))

    def jacobian(x: np.ndarray) -> np.ndarray:
        U, V = (matrix[:, : model.size] for matrix in model.derivatives(x))
        return (U[i] * V[j] + U[j] * V[i]) * weights[:, None]

    def evaluate(x: np.ndarray) -> tuple[float, Slope]:
        misfit = (model.common(x)[i, j] - observed) * weights

        def slope() -> tuple[np.ndarray, np.ndarray]:
            delta = jacobian(x)
            return 2 * misfit @ delta, 2 * delta.T @ delta

        return float(misfit @ misfit), slope

    matrix = np.eye(p)
    matrix[i, j] = matrix[j, i] = observed
    x, discrepancy, information = minimise(evaluate, model.start(matrix))
    bread, delta = invert(information / 2), jacobian(x)

    # With weights folded in, Γ = ZZ′ and U = I − ΔBΔ′; no matrix of pairs × pairs is formed.
    projected = delta.T @ Z
    on_parameters = bread @ projected
    fitted, whole = on_parameters @ projected.T, _squared_gram(Z)
    trace = len(i) - fitted.trace()
    squares = whole - 2 * np.vdot(Z @ projected.T, Z @ on_parameters.T) + np.vdot(fitted, fitted.T)
    chisq = (n - 1) * discrepancy, (n - 1) * float(((observed * weights) ** 2).sum())
    scaled = (
        _scaled(chisq[0], len(i) - model.size, trace, squares),
        _scaled(chisq[1], len(i), len(i), whole),
    )

    on_loadings = on_parameters[:p] / np.sqrt(n)
    for item, margin in enumerate(margins):
        if margin.cuts is None:  # standardising divides by an estimate
            on_loadings[item] -= x[item] / 2 * margin.influence[:, 1]
    bse = np.sqrt((on_loadings**2).sum(axis=1) * n / (n - 1))
    residuals = np.append(observed - model.common(x)[i, j], np.zeros(p))
    return Solution(x, x[:p], bse, residuals, chisq, scaled)


def _scaled(chisq: float, df: int, trace: float, squares: float) -> float:
    """Asparouhov and Muthén's (2010) correction, from the traces of UΓ and its square."""
    return float(np.sqrt(df / squares) * (chisq - trace) + df) if df else chisq


def _squared_gram(Z: np.ndarray) -> float:
    """‖ZZ′‖², from blocks of the smaller of ZZ′ and Z′Z."""
    Z, total = min(Z, Z.T, key=len), 0.0
    for at in range(0, len(Z), BLOCK):
        block = Z[at : at + BLOCK]
        total += ((block @ block.T) ** 2).sum() + 2 * ((block @ Z[:at].T) ** 2).sum()
    return total
