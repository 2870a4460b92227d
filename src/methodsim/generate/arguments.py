"""Arguments as hashable values, so that equal requests share one solution."""

import reprlib
from typing import Any

import numpy as np

from methodsim.core.errors import InputError

# The shape and the bytes of an array of floats.
Packed = tuple[tuple[int, ...], bytes]


def pack(value: Any, name: str) -> Packed:
    """A number, list, array or frame as a key. The checks that cost time wait for `unpack`."""
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"`{name}` must be numbers, in rows of equal length, not {reprlib.repr(value)}."
        ) from None
    return array.shape, array.tobytes()


def pack_optional(value: Any, name: str) -> Packed | None:
    return None if value is None else pack(value, name)


def unpack(packed: Packed, name: str) -> np.ndarray:
    shape, content = packed
    array = np.frombuffer(content).reshape(shape)
    if array.size == 0:
        raise InputError(f"`{name}` is empty.")
    if not np.isfinite(array).all():
        raise InputError(f"`{name}` holds a missing or infinite value.")
    return array


def per_variable(packed: Packed, name: str) -> float | list[float]:
    """One number for all variables, or a list with one for each."""
    array = unpack(packed, name)
    if array.ndim > 1:
        raise InputError(f"`{name}` must be one number, or one for each variable.")
    return array.tolist()


def spread(size: int | None, **given: Any) -> tuple[int | None, list[tuple]]:
    """The number of variables, and for each a tuple of its values of the `given` arguments.

    A list has a value for each variable, and anything else serves all of them. The number is
    None, with one tuple, if neither `size` nor a list settles it.
    """
    for name, value in given.items():
        if isinstance(value, list):
            if size is not None and len(value) != size:
                raise InputError(f"`{name}` has a length of {len(value)}, for {size} variables.")
            size = len(value)
    lists = [v if isinstance(v, list) else [v] * (size or 1) for v in given.values()]
    return size, list(zip(*lists, strict=True))


def check_generator(rng: Any) -> None:
    if not isinstance(rng, np.random.Generator | np.random.RandomState):
        raise InputError(
            "The first argument must be a random generator, such as the `rng` of `simulate` or "
            f"`numpy.random.default_rng(1)`, not {reprlib.repr(rng)}."
        )
