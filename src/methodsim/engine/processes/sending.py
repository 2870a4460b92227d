"""Send a study that exists only in this process, as in a notebook, to the workers."""

import dataclasses
import functools
import io
import marshal
import pickle
import sys
from importlib import metadata
from types import CodeType
from typing import Any

import cloudpickle

from methodsim.core.errors import InputError
from methodsim.core.study import Method, Study
from methodsim.engine.modules import users_modules


def pickled(value: Any) -> bytes:
    """The user's own modules go as they are in memory, which need not be as they are on disk."""
    own = [module for name, module in users_modules().items() if not _is_installed(name)]
    own = [
        m
        for m in own
        if m.__name__ in sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(file := io.BytesIO()).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"the study cannot be sent to its worker processes: {error}. One of its functions uses "
            "a global such as an open file or a connection; open that inside the function."
        ) from error
    finally:
        for name in {module.__name__ for module in own}:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Study | Method):  # without the models that they have cached
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return functools.partial(type(value), **fields), ()
        if isinstance(value, CodeType):  # with its file's name, for messages and tracebacks
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, functools._lru_cache_wrapper) and _goes_by_value(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _goes_by_value(module: str) -> bool:
    return module not in sys.modules or module in {
        "__main__",
        *cloudpickle.list_registry_pickle_by_value(),
    }


def _is_installed(module: str) -> bool:
    """As an editable package is, which may well hold compiled code."""
    return any(metadata.distributions(name=module.partition(".")[0]))
