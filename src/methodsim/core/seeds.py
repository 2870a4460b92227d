"""Seeds derive from what a dataset is, never from when or where it is made."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from methodsim.core.settings import Settings


def cell_identity(kind: str, cell: Settings) -> str:
    """The kind and the factors off their defaults, so that a new factor changes no seed."""
    levels = cell.model_dump(mode="json", exclude_defaults=True)
    return json.dumps([Path(kind).stem, _canonical(levels)], sort_keys=True)


def dataset_seed(seed: int, identity: str, replicate: int) -> str:
    """64 bits in hexadecimal, behind a letter that stops R and spreadsheets reading a number."""
    return "s" + _hash(f"{seed}|{identity}|{replicate}")


def dataset_id(cell_key: str, replicate: int) -> str:
    return f"{cell_key.partition('-')[0]}-r{replicate}"


def dataset_rng(seed: str) -> np.random.Generator:
    return np.random.default_rng(int(seed[1:], 16))


def method_rng(seed: str, method: str) -> np.random.Generator:
    return np.random.default_rng(int(_hash(f"{seed}|{method}"), 16))


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _canonical(value: Any) -> Any:
    """1000.0 and 1000 are one level."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
