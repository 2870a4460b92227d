"""The one way to compile an inner loop."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba, cached on disk and without the GIL, so that a worker can be stopped.

    numba renews the cache only when the kernel's own file changes. Kernels that call each other
    must therefore share a file.
    """
    dispatcher: Any = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
        cache = dispatcher._cache
        # numba writes a cache's index and its code as two files. Without a lock, jobs that
        # compile at the same moment can pair one's index with another's code.
        cache.load_overload = _locked(cache.load_overload, Path(cache.cache_path))
        cache.save_overload = _locked(cache.save_overload, Path(cache.cache_path))
    return cast(F, dispatcher)


def _locked(action: Callable[..., Any], folder: Path) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        with (folder / "kernels.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError:
                # Some cluster file systems have no locks. There, each process compiles anew.
                return None
            return action(*arguments)

    return run
