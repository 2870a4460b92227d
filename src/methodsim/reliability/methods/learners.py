"""The learners. Each predicts a mean or, for a binary outcome, a probability."""

from importlib.util import find_spec
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from methodsim.core.errors import FitError, InputError
from methodsim.reliability.cell import Cell
from methodsim.reliability.methods.estimators import estimator
from methodsim.reliability.methods.outputs import (
    Data,
    Folds,
    Importance,
    Predict,
    Rng,
    predictions,
    seed_from,
    training_rows,
)

Share = Annotated[float, Field(gt=0, le=1)]
Depth = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]


def xgboost(
    data: Data,
    cell: Cell,
    rng: Rng,
    n_estimators: Annotated[int, Field(ge=1, description="Boosting rounds.")] = 300,
    learning_rate: Annotated[Share, Field(description="Shrinkage of each tree.")] = 0.05,
    max_depth: Annotated[int, Field(ge=1, description="Depth of each tree.")] = 4,
    subsample: Annotated[Share, Field(description="Share of rows for each tree.")] = 0.8,
    colsample_bytree: Annotated[Share, Field(description="Share of columns for each tree.")] = 0.8,
    min_child_weight: Annotated[float, Field(ge=0, description="Fewest rows in a leaf.")] = 1.0,
    reg_lambda: Annotated[float, Field(ge=0, description="L2 penalty on leaves.")] = 1.0,
    reg_alpha: Annotated[float, Field(ge=0, description="L1 penalty on leaves.")] = 0.0,
    gamma: Annotated[float, Field(ge=0, description="Least gain of a split.")] = 0.0,
    importance: Importance = 0,
) -> Data:
    """Gradient-boosted trees."""
    settings = {
        "learning_rate": learning_rate,
        "max_depth": max_depth,
        "subsample": subsample,
        "colsample_bytree": colsample_bytree,
        "min_child_weight": min_child_weight,
        "reg_lambda": reg_lambda,
        "reg_alpha": reg_alpha,
        "gamma": gamma,
    }
    X, y = training_rows(data, cell)
    predict = _boost(X, y, settings | _common_settings(cell, rng), n_estimators)
    return predictions(data, cell, rng, predict, importance)


def xgboost_tuned(
    data: Data,
    cell: Cell,
    rng: Rng,
    max_depth: Annotated[
        tuple[Depth, ...], Field(min_length=1, description="The depths to try.")
    ] = (1, 2, 4),
    learning_rate: Annotated[
        tuple[Share, ...], Field(min_length=1, description="The shrinkages to try.")
    ] = (0.1,),
    min_child_weight: Annotated[
        tuple[Weight, ...], Field(min_length=1, description="The fewest rows in a leaf to try.")
    ] = (1.0,),
    subsample: Annotated[Share, Field(description="Share of rows for each tree.")] = 0.8,
    colsample_bytree: Annotated[Share, Field(description="Share of columns for each tree.")] = 0.8,
    max_rounds: Annotated[int, Field(ge=1, description="The most boosting rounds.")] = 2000,
    patience: Annotated[int, Field(ge=1, description="Rounds without gain before it stops.")] = 20,
    folds: Folds = 5,
    importance: Importance = 0,
) -> Data:
    """Gradient-boosted trees, with their settings and rounds chosen by cross-validation."""
    import xgboost as xgb
    from sklearn.model_selection import KFold

    X, y = training_rows(data, cell)
    fixed = {"subsample": subsample, "colsample_bytree": colsample_bytree}
    fixed |= _common_settings(cell, rng)
    rows, parts = xgb.DMatrix(X, y, nthread=1), list(KFold(folds).split(X))
    metric, tried = "logloss" if cell.binary else "rmse", []
    for depth, rate, weight in product(max_depth, learning_rate, min_child_weight):
        settings = fixed | {"max_depth": depth, "learning_rate": rate, "min_child_weight": weight}
        history: Any = xgb.cv(
            settings,
            rows,
            max_rounds,
            folds=parts,
            metrics=[metric],
            early_stopping_rounds=patience,
            as_pandas=False,
        )
        losses = history[f"test-{metric}-mean"]
        tried.append((min(losses), int(np.argmin(losses)) + 1, settings))
    _, rounds, settings = min(tried, key=lambda found: found[0])
    output = predictions(data, cell, rng, _boost(X, y, settings, rounds), importance)
    return output | {"rounds": np.array(rounds), "max_depth": np.array(settings["max_depth"])}


def elastic_net(
    data: Data,
    cell: Cell,
    rng: Rng,
    products: Annotated[bool, Field(description="Add all two-way products.")] = False,
    l1_ratio: Annotated[
        Share | tuple[Share, ...],
        Field(description="The lasso's share of the penalty, or several."),
    ] = (0.5, 1.0),
    penalties: Annotated[int, Field(ge=2, description="How many penalties to try.")] = 50,
    folds: Folds = 5,
    importance: Importance = 0,
) -> Data:
    """An elastic net on standardised columns, tuned by cross-validation."""
    from sklearn.linear_model import ElasticNet, ElasticNetCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    from methodsim.reliability.methods import paths

    X, y = training_rows(data, cell)
    expansion = [PolynomialFeatures(interaction_only=True, include_bias=False), StandardScaler()]
    prepare = make_pipeline(StandardScaler(), *(expansion if products else []))
    columns, ratios = prepare.fit_transform(X), np.atleast_1d(l1_ratio).tolist()
    chosen: Data = {}
    if cell.binary:
        intercept, slopes = np.split(paths.logistic(columns, y, ratios, penalties, folds), [1])
    else:
        if products:
            penalty, ratio = paths.choose(columns, y, ratios, penalties, folds)
            net = ElasticNet(alpha=penalty, l1_ratio=ratio, max_iter=10_000).fit(columns, y)
        else:  # with few columns, the whole path is quick
            grid = {"l1_ratio": ratios, "alphas": penalties, "eps": paths.depth(columns)}
            net = ElasticNetCV(**grid, cv=folds, max_iter=10_000).fit(columns, y)
            penalty, ratio = net.alpha_, net.l1_ratio_
        intercept, slopes = net.intercept_, net.coef_
        chosen = {"penalty": np.array(penalty), "l1_ratio": np.array(ratio)}

    def predict(rows: np.ndarray) -> np.ndarray:
        linear = prepare.transform(rows) @ slopes + intercept
        return expit(linear) if cell.binary else linear

    output = predictions(data, cell, rng, predict, importance) | chosen
    return output if products else output | {"slopes": slopes / prepare[0].scale_}


def random_forest(
    data: Data,
    cell: Cell,
    rng: Rng,
    n_estimators: Annotated[int, Field(ge=1, description="Trees.")] = 200,
    max_features: Annotated[Share, Field(description="Share of columns tried per split.")] = 0.5,
    min_samples_leaf: Annotated[int, Field(ge=1, description="Fewest rows in a leaf.")] = 5,
    max_depth: Annotated[
        int | None, Field(ge=1, description="Depth; unlimited unless given.")
    ] = None,
    library: Annotated[
        Literal["ydf", "scikit-learn"],
        Field(description="`ydf`, or the slower `scikit-learn`, which runs on every platform."),
    ] = "ydf",
    importance: Importance = 0,
) -> Data:
    """A random forest."""
    # ydf tries one column more than it is told to, and so cannot try just one.
    tried = int(max_features * cell.n_predictors)
    if library == "scikit-learn" or tried < 2:
        return estimator(
            f"sklearn.ensemble.RandomForest{'Classifier' if cell.binary else 'Regressor'}",
            data,
            cell,
            rng,
            importance=importance,
            n_estimators=n_estimators,
            max_features=max_features,
            min_samples_leaf=min_samples_leaf,
            max_depth=max_depth,
        )
    import ydf

    def named(rows: np.ndarray) -> Data:
        return {f"X{j + 1}": column for j, column in enumerate(rows.T)}

    X, y = training_rows(data, cell)
    # On outcomes of 0 and 1, squared error is the Gini index and a leaf's mean is a probability.
    forest = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.REGRESSION,
        num_trees=n_estimators,
        max_depth=max_depth + 1 if max_depth else -1,  # it counts the root
        min_examples=min_samples_leaf,
        num_candidate_attributes=tried - 1,
        winner_take_all=False,
        compute_oob_performances=False,
        sorting_strategy="IN_NODE",
        random_seed=seed_from(rng),
        num_threads=1,
    ).train(named(X) | {"y": y}, verbose=0)
    return predictions(
        data, cell, rng, lambda rows: forest.predict(named(rows), num_threads=1), importance
    )


def check_forest(cell: Cell, library: str, **_: Any) -> None:
    if library == "ydf" and not find_spec("ydf"):
        raise InputError(
            "ydf is not installed; it exists for Linux on x86-64 and macOS on Apple silicon. "
            "Elsewhere, give `options: {library: scikit-learn}`."
        )


def _common_settings(cell: Cell, rng: Rng) -> dict[str, Any]:
    objective = "binary:logistic" if cell.binary else "reg:squarederror"
    return {"objective": objective, "seed": seed_from(rng), "nthread": 1}


def _boost(X: np.ndarray, y: np.ndarray, settings: dict[str, Any], rounds: int) -> Predict:
    import xgboost as xgb
    from xgboost.core import _LIB

    training = xgb.DMatrix(X, y, nthread=1)
    booster = xgb.Booster(settings, [training])
    # Through XGBoost's C interface: `xgb.train` and `update` check their input anew every round.
    for number in range(rounds):
        if _LIB.XGBoosterUpdateOneIter(booster.handle, number, training.handle):
            raise FitError(_LIB.XGBGetLastError().decode())
    return booster.inplace_predict
