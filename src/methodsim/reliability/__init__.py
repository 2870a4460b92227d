"""How measurement error in predictors limits regression and machine learning."""

from methodsim.reliability.model import Cell, Population, population
from methodsim.reliability.regression import LinearFit, ols, sem

__all__ = ["Cell", "LinearFit", "Population", "ols", "population", "sem"]
