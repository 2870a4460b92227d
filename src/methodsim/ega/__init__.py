"""Exploratory Graph Analysis: how many dimensions a questionnaire has, and what is in each."""

from methodsim.ega.cfa.fitting import cfa
from methodsim.ega.network.fitting import fit
from methodsim.ega.network.stability import bootstrap
from methodsim.ega.results import CFA, Bootstrap, Fit, ParallelAnalysis, Structure
from methodsim.ega.retention.parallel import parallel_analysis
from methodsim.ega.retention.rules import retention

__all__ = [
    "CFA",
    "Bootstrap",
    "Fit",
    "ParallelAnalysis",
    "Structure",
    "bootstrap",
    "cfa",
    "fit",
    "parallel_analysis",
    "retention",
]
