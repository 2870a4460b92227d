"""How measurement error in predictors limits regression and machine learning."""

from methodsim.reliability.cell import Cell
from methodsim.reliability.corrections import calibration, simex
from methodsim.reliability.items import Estimated, alpha, omega, sem_items
from methodsim.reliability.model import Population, false_positive_rate, population
from methodsim.reliability.regression import LinearFit, logistic, ols, sem

__all__ = [
    "Cell",
    "Estimated",
    "LinearFit",
    "Population",
    "alpha",
    "calibration",
    "false_positive_rate",
    "logistic",
    "ols",
    "omega",
    "population",
    "sem",
    "sem_items",
    "simex",
]
