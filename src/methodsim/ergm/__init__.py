"""Exact exponential random graph models for small networks, alone or pooled."""

from methodsim.ergm.fitting import fit, statistics
from methodsim.ergm.inference.comparison import compare, lr_test
from methodsim.ergm.inference.goodness import gof
from methodsim.ergm.inference.resampling import bootstrap
from methodsim.ergm.results import Bootstrap, Comparison, Fit, GoodnessOfFit
from methodsim.ergm.simulation import simulate
from methodsim.ergm.terms.sample import Sample
from methodsim.ergm.terms.waves import waves
from methodsim.stats.likelihood_ratio import LRTest

__all__ = [
    "Bootstrap",
    "Comparison",
    "Fit",
    "GoodnessOfFit",
    "LRTest",
    "Sample",
    "bootstrap",
    "compare",
    "fit",
    "gof",
    "lr_test",
    "simulate",
    "statistics",
    "waves",
]
