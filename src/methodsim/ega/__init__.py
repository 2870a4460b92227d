"""Exploratory Graph Analysis: how many dimensions a questionnaire has, and what is in each."""

from methodsim.ega.confirmatory import cfa
from methodsim.ega.fitting import fit
from methodsim.ega.parallel import parallel_analysis
from methodsim.ega.results import CFA, Bootstrap, Fit, ParallelAnalysis, Structure
from methodsim.ega.rules import retention
from methodsim.ega.stability import bootstrap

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
