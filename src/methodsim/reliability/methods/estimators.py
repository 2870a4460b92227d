"""Any scikit-learn estimator as a method, named by its import path."""

import inspect
from functools import partial
from importlib import import_module
from typing import Any

from methodsim.core.errors import InputError, suggest
from methodsim.core.study import Method
from methodsim.reliability.cell import Cell
from methodsim.reliability.methods.outputs import (
    Data,
    Folds,
    Importance,
    Rng,
    check_folds,
    predictions,
    seed_from,
    training_rows,
)

Search = dict[str, list[Any]] | None


def by_import_path(path: str) -> Method | None:
    if "." not in path:
        return None
    _estimator_class(path)
    module = path.rpartition(".")[0]
    return Method(partial(estimator, path), check=partial(_check, path), uses=(module,))


def estimator(
    path: str,
    data: Data,
    cell: Cell,
    rng: Rng,
    /,
    search: Search = None,
    search_folds: Folds = 5,
    importance: Importance = 0,
    **options: Any,
) -> Data:
    """A regressor or classifier, on columns standardised by the rows that it learns from.

    `search` gives the values to try for some options. Cross-validation chooses among them, by the
    squared error or the Brier score.
    """
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = training_rows(data, cell)
    model = _estimator_class(path)(**options)
    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=seed_from(rng))
    model = Pipeline([("scale", StandardScaler()), ("model", model)])
    if search:
        grid = {f"model__{name}": values for name, values in search.items()}
        scoring = "neg_brier_score" if cell.binary else "neg_mean_squared_error"
        model = GridSearchCV(model, grid, scoring=scoring, cv=search_folds)
    model.fit(X, y)
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if cell.binary else model.predict
    return predictions(data, cell, rng, predict, importance)


def _check(
    path: str,
    cell: Cell,
    /,
    search: Search = None,
    search_folds: int = 5,
    importance: int = 0,
    **options: Any,
) -> None:
    from sklearn.base import ClassifierMixin
    from sklearn.model_selection import ParameterGrid

    kind, search = _estimator_class(path), search or {}
    if cell.binary and not issubclass(kind, ClassifierMixin):
        raise InputError(
            f"prevalence {cell.prevalence} makes the outcome binary; use a classifier."
        )
    if not cell.binary and issubclass(kind, ClassifierMixin):
        raise InputError(
            "it is not a scikit-learn regressor, and a classifier needs a `prevalence`."
        )
    # A class that passes **keywords on, as XGBoost's do, has its options spread over its bases.
    known = {
        name: None
        for base in kind.__mro__
        for name in inspect.signature(base.__init__).parameters  # type: ignore[misc]
    }
    for name in sorted({*options, *search} - known.keys()):
        hint = suggest(name, [*known, "search", "search_folds", "importance"])
        raise InputError(f"unknown option {name!r}. {hint}")
    for name in sorted(options.keys() & search.keys()):
        raise InputError(f"{name} is both fixed and in `search`; give it once.")
    if search:
        check_folds(cell, search_folds)
    for values in ParameterGrid(search):
        try:
            model = kind(**options, **values)
        except TypeError as error:
            raise InputError(str(error)) from None
        if hasattr(model, "_parameter_constraints"):
            model._validate_params()
        if cell.binary and not hasattr(model, "predict_proba"):
            raise InputError("with these options it predicts no probabilities, which scores need.")


def _estimator_class(path: str) -> type:
    module, _, name = path.rpartition(".")
    try:
        namespace = import_module(module)
    except (ImportError, TypeError) as error:
        raise InputError(f"cannot import {path!r}: {error}") from None
    found = getattr(namespace, name, None)
    if found is None:
        raise InputError(f"{module} has no {name!r}. {suggest(name, dir(namespace))}")
    from sklearn.base import ClassifierMixin, RegressorMixin

    if not (isinstance(found, type) and issubclass(found, RegressorMixin | ClassifierMixin)):
        raise InputError(f"{path!r} is not a scikit-learn regressor or classifier.")
    return found
