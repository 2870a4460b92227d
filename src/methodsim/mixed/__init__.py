"""Linear mixed models: variance structures, their selection, small-sample tests and means."""

from methodsim.mixed.fitting import fit
from methodsim.mixed.inference.means import Means
from methodsim.mixed.inference.selection import Comparison, compare, lr_test
from methodsim.mixed.results import Fit
from methodsim.mixed.scales import compare_transforms
from methodsim.stats.likelihood_ratio import LRTest

__all__ = [
    "Comparison",
    "Fit",
    "LRTest",
    "Means",
    "compare",
    "compare_transforms",
    "fit",
    "lr_test",
]
