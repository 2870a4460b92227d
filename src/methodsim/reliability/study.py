"""The reliability study."""

import math
from typing import Any

import numpy as np
import pandas as pd

from methodsim.core.scores import Estimate
from methodsim.core.study import Dataset, Method, Metric, Study
from methodsim.reliability import figures, methods
from methodsim.reliability.model import Cell, draw, population, squared_correlation


def simulate(cell: Cell, rng: np.random.Generator) -> Dataset:
    X, y, checks = draw(cell, rng)
    return Dataset({"X": X, "y": y}, checks=checks)


def score(output: dict[str, np.ndarray], truth: None, cell: Cell) -> dict[str, Any]:
    y, y_hat = output["y"], output["y_hat"]
    errors, centred = y - y_hat, y - y.sum() / len(y)
    mse = float(errors @ errors) / len(y)
    scores: dict[str, Any] = {
        "R2": 1 - mse * (len(y) - 1) / float(centred @ centred),
        "RMSE": math.sqrt(mse),
        "R2_cor": squared_correlation(y, y_hat),
    }
    if "slopes" in output:
        slopes = output["slopes"]
        se, margin = (output[key] if key in output else slopes * np.nan for key in ("se", "margin"))
        columns = population(cell).slopes, slopes, se, slopes - margin, slopes + margin
        for j, row in enumerate(zip(*(column.tolist() for column in columns), strict=True), 1):
            scores[f"X{j}"] = Estimate(*row)
    return scores


def as_table(data: dict[str, np.ndarray], cell: Cell) -> pd.DataFrame:
    table = pd.DataFrame(data["X"], columns=[f"X{j + 1}" for j in range(cell.n_predictors)])
    return table.assign(y=data["y"], set=np.where(table.index < cell.n_train, "train", "test"))


study = Study(
    title="Measurement error in predictors",
    aim=(
        "How does measurement error in predictors limit what regression and machine learning can "
        "estimate and predict? Each method learns from the training rows of simulated data whose "
        "predictors have a known reliability. Its predictions are scored on the test rows, beside "
        "the ceiling that no method can beat, and its slopes against the latent ones."
    ),
    factors=Cell,
    x="rho_X",
    simulate=simulate,
    methods={
        "ols": Method(methods.ols, check=methods.check_rows),
        "sem": Method(methods.sem, check=methods.check_rows),
        "xgboost": methods.xgboost,
        "elastic_net": Method(methods.elastic_net, check=methods.check_folds),
        "random_forest": methods.random_forest,
    },
    default_methods=["ols", "sem", "xgboost"],
    find_method=methods.by_import_path,
    score=score,
    metrics={
        "R2": Metric("Test R²", lambda cell: population(cell).ceiling, "ceiling"),
        "RMSE": Metric("Test RMSE", lambda cell: population(cell).rmse_floor, "floor"),
        "R2_cor": Metric("Squared correlation", lambda cell: population(cell).ceiling, "ceiling"),
    },
    figures=figures.FIGURES,
    as_table=as_table,
)
