"""The study's methods. Each learns from the training rows alone and predicts the test rows."""

import inspect
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from methodsim.core.errors import FitError, InputError, suggest
from methodsim.core.study import Method
from methodsim.reliability import regression
from methodsim.reliability.model import Cell, Reliability, per_predictor, population

Data = dict[str, np.ndarray]
Rng = np.random.Generator
Share = Annotated[float, Field(gt=0, le=1)]


def ols(data: Data, cell: Cell, rng: Rng) -> Data:
    """Least squares."""
    X, y, X_test = _split(data, cell)
    return _linear(data, cell, regression.ols(X, y), X_test)


def sem(
    data: Data,
    cell: Cell,
    rng: Rng,
    reliability: Annotated[
        Reliability | tuple[Reliability, ...] | None,
        Field(description="The assumed reliability, or one for each; the true one unless given."),
    ] = None,
) -> Data:
    """The latent-variable correction. An inadmissible solution is a failed fit."""
    X, y, X_test = _split(data, cell)
    rho = per_predictor(reliability, X.shape[1]) if reliability else population(cell).reliability
    return _linear(data, cell, regression.sem(X, y, rho), X_test)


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
) -> Data:
    """Gradient-boosted trees."""
    import xgboost as xgb
    from xgboost.core import _LIB

    X, y, X_test = _split(data, cell)
    settings = {
        "learning_rate": learning_rate,
        "max_depth": max_depth,
        "subsample": subsample,
        "colsample_bytree": colsample_bytree,
        "min_child_weight": min_child_weight,
        "reg_lambda": reg_lambda,
        "reg_alpha": reg_alpha,
        "gamma": gamma,
        "seed": _seed(rng),
        "nthread": 1,
    }
    training = xgb.DMatrix(X, y, nthread=1)
    booster = xgb.Booster(settings, [training])
    # Through XGBoost's C interface: `xgb.train` and `update` check their input anew every round.
    for number in range(n_estimators):
        if _LIB.XGBoosterUpdateOneIter(booster.handle, number, training.handle):
            raise FitError(_LIB.XGBGetLastError().decode())
    return _predictions(data, cell, booster.inplace_predict(X_test))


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
    folds: Annotated[int, Field(ge=2, description="Cross-validation folds.")] = 5,
) -> Data:
    """An elastic net on standardised columns, tuned by cross-validation."""
    from sklearn.linear_model import ElasticNetCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    X, y, X_test = _split(data, cell)
    # The path stops at 1% of the largest penalty when columns outnumber rows, as in glmnet.
    wide = (X.shape[1] * (X.shape[1] + 1) // 2 if products else X.shape[1]) >= len(X)
    ratios = np.atleast_1d(l1_ratio).tolist()
    net = ElasticNetCV(
        l1_ratio=ratios, alphas=penalties, eps=1e-2 if wide else 1e-3, cv=folds, max_iter=10_000
    )
    expansion = [PolynomialFeatures(interaction_only=True, include_bias=False), StandardScaler()]
    model = make_pipeline(StandardScaler(), *(expansion if products else []), net).fit(X, y)
    output = _predictions(data, cell, model.predict(X_test))
    return output if products else output | {"slopes": net.coef_ / model[0].scale_}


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
) -> Data:
    """A random forest."""
    return regressor(
        "sklearn.ensemble.RandomForestRegressor",
        data,
        cell,
        rng,
        n_estimators=n_estimators,
        max_features=max_features,
        min_samples_leaf=min_samples_leaf,
        max_depth=max_depth,
    )


def regressor(path: str, data: Data, cell: Cell, rng: Rng, /, **options: Any) -> Data:
    """Any scikit-learn regressor, on columns standardised by the training rows."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y, X_test = _split(data, cell)
    model = _regressor_class(path)(**options)
    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=_seed(rng))
    return _predictions(
        data, cell, make_pipeline(StandardScaler(), model).fit(X, y).predict(X_test)
    )


def by_import_path(path: str) -> Method | None:
    if "." not in path:
        return None
    _regressor_class(path)
    module = path.rpartition(".")[0]
    return Method(partial(regressor, path), check=partial(_check_options, path), uses=(module,))


def check_rows(cell: Cell, reliability: float | tuple[float, ...] | None = None) -> None:
    k = cell.n_predictors
    if cell.n_train < k + 2:
        raise InputError(
            f"N {cell.N} leaves {cell.n_train} training rows, too few for {k} predictors. "
            f"It needs {k + 2}; raise N, or `exclude` such cells."
        )
    if isinstance(reliability, tuple) and len(reliability) not in (cell.p, k):
        raise InputError(f"reliability {list(reliability)} does not fit p, which is {cell.p}.")


def check_folds(cell: Cell, folds: int, **_: Any) -> None:
    if cell.n_train < folds:
        raise InputError(
            f"N {cell.N} leaves {cell.n_train} training rows, too few for {folds} folds."
        )


def _check_options(path: str, cell: Cell, /, **options: Any) -> None:
    # A class that passes **keywords on, as XGBoost's do, has its options spread over its bases.
    known = {
        name: None
        for base in _regressor_class(path).__mro__
        for name in inspect.signature(base.__init__).parameters  # type: ignore[misc]
    }
    for name in options.keys() - known:
        raise InputError(f"unknown option {name!r}. {suggest(name, known)}")
    try:
        model = _regressor_class(path)(**options)
    except TypeError as error:
        raise InputError(str(error)) from None
    if hasattr(model, "_parameter_constraints"):
        model._validate_params()


def _regressor_class(path: str) -> type:
    module, _, name = path.rpartition(".")
    try:
        namespace = import_module(module)
    except (ImportError, TypeError) as error:
        raise InputError(f"cannot import {path!r}: {error}") from None
    found = getattr(namespace, name, None)
    if found is None:
        raise InputError(f"{module} has no {name!r}. {suggest(name, dir(namespace))}")
    from sklearn.base import RegressorMixin

    if not (isinstance(found, type) and issubclass(found, RegressorMixin)):
        raise InputError(f"{path!r} is not a scikit-learn regressor.")
    return found


def _split(data: Data, cell: Cell) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows are drawn independently from the dataset's seed, so the first are a random sample."""
    n = cell.n_train
    return data["X"][:n], data["y"][:n], data["X"][n:]


def _predictions(data: Data, cell: Cell, y_hat: np.ndarray) -> Data:
    y_hat = np.asarray(y_hat, dtype=float).ravel()
    if not np.isfinite(y_hat).all():
        raise FitError("some predictions are missing or infinite")
    return {"y": data["y"][cell.n_train :], "y_hat": y_hat}


def _linear(data: Data, cell: Cell, fit: regression.LinearFit, X_test: np.ndarray) -> Data:
    slopes = {"slopes": fit.params, "se": fit.bse, "margin": fit.critical * fit.bse}
    return _predictions(data, cell, fit.predict(X_test)) | slopes


def _seed(rng: Rng) -> int:
    return int(rng.integers(2**31))
