"""Monte Carlo studies of statistical methods."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from methodsim.errors import FitError, InputError
    from methodsim.pipeline.replaying import replay
    from methodsim.settings import Settings
    from methodsim.study import Dataset, Estimate, Figure, Method, Metric, Study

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
    "FitError": "errors",
    "InputError": "errors",
    "Settings": "settings",
    "replay": "pipeline.replaying",
}


def __getattr__(name: str) -> Any:
    # On demand, because Snakemake imports this package anew for every cluster job.
    if name not in __all__:
        raise AttributeError(f"module 'methodsim' has no attribute {name!r}")
    return getattr(import_module(f"methodsim.{_HOMES.get(name, 'study')}"), name)
