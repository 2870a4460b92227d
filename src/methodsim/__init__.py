"""Monte Carlo studies of statistical methods."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from methodsim.core.errors import FitError, InputError
    from methodsim.core.settings import Settings
    from methodsim.core.study import Dataset, Estimate, Figure, Method, Metric, Study
    from methodsim.engine.replaying import replay

__all__ = [
    "Dataset",
    "Estimate",
    "Figure",
    "FitError",
    "InputError",
    "Method",
    "Metric",
    "Settings",
    "Study",
    "replay",
]

_HOMES = {
    "FitError": "core.errors",
    "InputError": "core.errors",
    "Settings": "core.settings",
    "replay": "engine.replaying",
}


def __getattr__(name: str) -> Any:
    # On demand, because Snakemake imports this package anew for every cluster job.
    if name not in __all__:
        raise AttributeError(f"module 'methodsim' has no attribute {name!r}")
    return getattr(import_module(f"methodsim.{_HOMES.get(name, 'core.study')}"), name)
