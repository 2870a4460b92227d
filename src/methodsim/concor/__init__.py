"""CONCOR blockmodels, and their reduced networks by density and by degree."""

from methodsim.concor.fitting import blockmodel, fit
from methodsim.concor.relations import PerRelation
from methodsim.concor.results import Blockmodel, Fit, Reduced

__all__ = ["Blockmodel", "Fit", "PerRelation", "Reduced", "blockmodel", "fit"]
