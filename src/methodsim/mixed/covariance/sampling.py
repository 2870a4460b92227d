"""Draws from N(0, V), without forming V."""

import numpy as np
from scipy import sparse

from methodsim.mixed.covariance.parameters import Covariance
from methodsim.mixed.covariance.residuals import pairs_within


def root_of(covariance: Covariance, theta: np.ndarray) -> sparse.csr_array:
    """A matrix F with FF′ = V, so that F times standard normal values has the covariance V."""
    parts = [_residual_root(covariance, theta[: covariance.n_residual])]
    for term, positions in zip(covariance.terms, covariance.positions, strict=True):
        parts.append(term.spread(term.z @ _roots(theta[positions])))
    return sparse.hstack(parts, format="csr")


def _residual_root(covariance: Covariance, theta: np.ndarray) -> sparse.csr_array:
    residuals = covariance.residuals
    subject = residuals.subject.codes if residuals.subject else np.arange(len(residuals.cell))
    i, j = pairs_within(subject)
    values = residuals.derivatives(theta).value[residuals.kind_of(i, j)[0]]
    sizes = np.bincount(subject)[subject[i]]
    for size in np.unique(sizes):
        chosen = sizes == size
        values[chosen] = _roots(values[chosen].reshape(-1, size, size)).ravel()
    return sparse.csr_array((values, (i, j)))


def _roots(matrices: np.ndarray) -> np.ndarray:
    """Symmetric square roots. Singular matrices have them too, and no sign in them is arbitrary."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.swapaxes(-1, -2)
