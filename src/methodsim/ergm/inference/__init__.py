"""The exact MLE, its bootstrap, comparisons of models, and goodness of fit."""
