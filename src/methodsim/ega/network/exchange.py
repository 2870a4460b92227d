"""Rows that two groups can swap although their items differ in mean and spread.

If raw rows were swapped, a difference in means would raise every permuted group's correlations,
and the test of equal loadings would reject too often.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from methodsim.ega.correlation_kernels import FAR
from methodsim.ega.correlations import cuts_of, positive_definite
from methodsim.ega.items import Items
from methodsim.ega.network.replicates import answers_by_code
from methodsim.ega.sufficiency.kernels import look_up
from methodsim.ega.sufficiency.margins import margins_of

SWEEPS = 20  # of the Gibbs sampler, which starts from the answers' normal scores
RIDGE = 0.01  # keeps it moving where the correlations had to be repaired


class Group:
    """A group's answers. `coarse` marks the items of few values, which are steps of normal ones."""

    def __init__(self, items: Items, coarse: np.ndarray, rng: np.random.Generator) -> None:
        self.coarse, self.gaps = coarse, np.isnan(items.values)
        centred = items.values - np.nanmean(items.values, axis=1, keepdims=True)
        standard = centred / np.nanstd(centred, axis=1, keepdims=True)
        self.values = np.where(coarse[:, None], items.values, standard)
        if coarse.any():
            margins, codes = margins_of(items)
            self.cuts = cuts_of(margins.counts)
            self.answers = answers_by_code(np.sort(items.values), margins)
            latent = positive_definite(margins.latent_correlations(margins.correlations(codes)))
            start = np.nan_to_num(look_up(margins.scores, codes))
            self.normal = _normal_values(start, codes, self.cuts, latent, rng)

    def values_in(self, other: "Group") -> np.ndarray:
        """What these people would have answered under the `other` group's thresholds."""
        values = self.values.copy()
        for item in np.flatnonzero(self.coarse):
            codes = 1 + other.cuts[item, 1:-1].searchsorted(self.normal[item])
            values[item] = other.answers[item, codes]
        return np.where(self.gaps, np.nan, values)


def _normal_values(
    z: np.ndarray, codes: np.ndarray, cuts: np.ndarray, latent: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A draw of the correlated normal values behind each row's `codes`, which are 0 in the gaps."""
    precision = np.linalg.inv((1 - RIDGE) * latent + RIDGE * np.eye(len(z)))
    lower = np.where(codes > 0, np.take_along_axis(cuts, np.maximum(codes, 1) - 1, axis=1), -FAR)
    upper = np.where(codes > 0, np.take_along_axis(cuts, codes, axis=1), FAR)
    for _ in range(SWEEPS):
        for item, row in enumerate(precision):
            mean, sd = z[item] - row @ z / row[item], row[item] ** -0.5
            low, high = ndtr((lower[item] - mean) / sd), ndtr((upper[item] - mean) / sd)
            share = (low + (high - low) * rng.random(len(low))).clip(1e-15, 1 - 1e-15)
            z[item] = (mean + sd * ndtri(share)).clip(lower[item], upper[item])
    return z
