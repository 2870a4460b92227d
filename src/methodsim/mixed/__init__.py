"""Linear mixed models: variance structures, their selection, small-sample tests and means."""

from methodsim.mixed.fitting import fit
from methodsim.mixed.inference.selection import Comparison, compare, lr_test
from methodsim.mixed.results import Fit, Means
from methodsim.stats.likelihood_ratio import LRTest

__all__ = ["Comparison", "Fit", "LRTest", "Means", "compare", "fit", "lr_test"]
