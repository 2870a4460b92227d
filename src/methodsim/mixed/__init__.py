"""Linear mixed models: variance structures, their selection, small-sample tests and means."""

from methodsim.mixed.fitting import fit
from methodsim.mixed.results import Means, MixedFit
from methodsim.mixed.selection import Comparison, LikelihoodRatio, compare, lrt

__all__ = ["Comparison", "LikelihoodRatio", "Means", "MixedFit", "compare", "fit", "lrt"]
