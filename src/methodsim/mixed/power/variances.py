"""From variance components by name, as a fit reports them, to a square root of V."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize, sparse

from methodsim.core.errors import InputError, listing
from methodsim.mixed.covariance.parameters import Covariance
from methodsim.mixed.covariance.sampling import root_of
from methodsim.mixed.covariance.structures import symmetric

ROUNDING = 1e-6


def component_names(space: Covariance) -> list[str]:
    residual = space.residuals.components(space.start[: space.n_residual], 1.0)
    return [*(name for term in space.terms for name in term.names), *residual]


def noise_of(space: Covariance, given: Mapping[str, float]) -> sparse.csr_array:
    """F, where FF′ is the responses' covariance. `given` has each of `component_names`."""
    if negative := [name for name in given if name.startswith("var") and given[name] < 0]:
        raise InputError(f"`parameters`: {listing(negative)} cannot be negative.")
    variances = [value for name, value in given.items() if name.startswith("var")]
    if not any(variances):
        raise InputError("`parameters`: every variance is 0.")
    residual = [value for name, value in given.items() if name.startswith("var(residual")]
    unit = float(np.mean(residual) or np.mean(variances))
    theta = space.start.copy()
    theta[: space.n_residual] = _residual_parameters(space, given, unit)
    for term, positions in zip(space.terms, space.positions, strict=True):
        G = np.array([given[name] for name in term.names])[symmetric(len(term.effects))[0]]
        inverse = np.linalg.inv(term.scaling)
        theta[positions] = inverse @ G @ inverse.T / unit
        values = np.linalg.eigvalsh(theta[positions])
        if values[0] < -ROUNDING * values[-1]:
            raise InputError(
                f"the covariances of {term.title} are too large for its variances; set "
                f"{listing(term.names[len(G) :])} under `parameters`."
            )
    root = root_of(space, theta)
    # A root exists only for a covariance matrix; of any other, it has other variances.
    rows = np.arange(root.shape[0])
    values = space.residuals.derivatives(theta[: space.n_residual]).value
    wanted = values[space.residuals.kind_of(rows, rows)[0]]
    if not np.allclose(root[:, : len(rows)].power(2).sum(axis=1), wanted, 1e-4, 1e-4):
        raise InputError("`parameters`: the residuals' correlations are not possible together.")
    return unit**0.5 * root


def _residual_parameters(space: Covariance, given: Mapping[str, float], unit: float) -> np.ndarray:
    """The inverse of `components`. It is found numerically, and so for any structure."""
    k = space.n_residual
    names = list(space.residuals.components(space.start[:k], unit))
    wanted = np.array([given[name] for name in names])
    in_units = np.array([name.startswith(("var", "cov")) for name in names])
    size = np.maximum(np.abs(wanted), np.where(in_units, unit, 1) / 10)

    def errors(own: np.ndarray) -> np.ndarray:
        found = space.residuals.components(own, unit)
        return (np.array(list(found.values())) - wanted) / size

    best = optimize.least_squares(errors, space.start[:k], xtol=1e-14, gtol=1e-14).x
    best = space.project(np.concatenate([best, space.start[k:]]))[:k]
    if (wrong := ~(np.abs(errors(best)) < 100 * ROUNDING)).any():
        raise InputError(
            f"`parameters`: the residual structure cannot have these values of "
            f"{listing(np.array(names)[wrong], 4)}."
        )
    return best
