"""Linear mixed models: variance structures, their selection, small-sample tests and means."""

from methodsim.likelihood_ratio import LRTest
from methodsim.mixed.fitting import fit
from methodsim.mixed.results import Fit, Means
from methodsim.mixed.selection import Comparison, compare, lr_test

__all__ = ["Comparison", "Fit", "LRTest", "Means", "compare", "fit", "lr_test"]
