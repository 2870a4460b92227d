"""Seeds derive from what a dataset is, never from when or where it is made."""

import hashlib
import json
import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from methodsim.core.settings import Settings


def cell_identity(stem: str, cell: Settings, ignored: Collection[str] = ()) -> str:
    """The study's name and the factors off their defaults, so that a new factor changes no seed."""
    levels = cell.model_dump(mode="json", exclude_defaults=True, exclude=set(ignored))
    return json.dumps([stem, _canonical(levels)], sort_keys=True)


def dataset_seed(seed: int, identity: str, replicate: int) -> str:
    """64 bits in hexadecimal, behind a letter that stops R and spreadsheets reading a number."""
    return "s" + _hash(f"{seed}|{identity}|{replicate}")


def streams(seeds: Sequence[str], name: str | None = None) -> list["Stream"]:
    """For each dataset's seed, the stream that draws it or, given its `name`, a method's."""
    numbers = [int(_hash(f"{seed}|{name}") if name else seed[1:], 16) for seed in seeds]
    return list(map(Stream, numbers, _states(numbers)))


def seed_for_scoring(seed: str) -> None:
    """`score` has no `rng`, but a library that it calls may draw."""
    seed_globals(int(seed[1:], 16) ^ 0x5C08E5C08E5C08E5)


def seed_globals(number: int) -> None:
    """Seed numpy's and Python's global generators, from which many libraries draw."""
    np.random.seed(number & 0xFFFFFFFF)
    random.seed(number)


@contextmanager
def leaving_globals() -> Iterator[None]:
    """Afterwards, the caller's global generators go on as if we had never seeded them."""
    states = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])


class Stream(ISpawnableSeedSequence):
    """Stands for `SeedSequence(number)`, whose hashing takes as long as a cheap fit."""

    def __init__(self, number: int, state: np.ndarray) -> None:
        self.entropy, self._state = number, state

    def start(self) -> np.random.Generator:
        """Seed the global generators, and return the equal of `default_rng(number)`."""
        seed_globals(self.entropy)
        return np.random.Generator(np.random.PCG64(self))  # type: ignore[arg-type]

    @cached_property
    def _sequence(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.entropy)

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> np.ndarray:
        if n_words == 4 and dtype is np.uint64:
            return self._state
        return self._sequence.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._sequence.spawn(n_children)


def _states(numbers: Sequence[int]) -> np.ndarray:
    """`SeedSequence(number).generate_state(4, uint64)` for many 64-bit numbers at once.

    This is O'Neill's seed_seq_fe with a pool of four words. A test holds it to numpy's.
    """

    def hasher(constant: int, multiplier: int) -> Any:
        def hashed(words: np.ndarray) -> np.ndarray:
            nonlocal constant
            before, constant = constant, constant * multiplier & 0xFFFFFFFF
            words = (words ^ before) * constant
            return words ^ words >> 16

        return hashed

    entropy = np.zeros((len(numbers), 2), "<u8")
    entropy[:, 0] = np.array(numbers, np.uint64)
    stir = hasher(0x43B0D7E5, 0x931E8875)
    pool = [stir(words) for words in entropy.view("<u4").T]
    for source in range(4):
        for target in range(4):
            if source != target:
                mixed = pool[target] * 0xCA01F9DD - stir(pool[source]) * 0x4973F715
                pool[target] = mixed ^ mixed >> 16
    draw = hasher(0x8B51F9DD, 0x58F38DED)
    return np.column_stack([draw(words) for words in pool * 2]).view(np.uint64)


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _canonical(value: Any) -> Any:
    """1000.0 and 1000 are one level."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
