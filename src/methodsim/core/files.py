"""Files: where the workflow lives, writing one whole or not at all, and digests of content."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parents[1]
# The folder of the Snakefile: inside the package in a wheel, the repository's root otherwise.
ROOT = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parents[1]
INSTALLED = ("bin", "etc", "lib", "lib64", "share")


@contextmanager
def whole(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once the block has succeeded."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with whole(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: str | Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, default=_fields) + "\n")


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_bytes())


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True, default=_fields)
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def _fields(value: Any) -> Any:
    """A data class as its fields, without the deep copy of `asdict`; anything else as text."""
    if is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return str(value)


def file_digest(path: str | Path) -> str | None:
    """A short hash of a file's bytes; None if there is no such file."""
    if not os.path.isfile(path):  # noqa: PTH113, since any text may be asked about
        return None
    found = Path(path).stat()
    return _hash(str(path), found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


@lru_cache(maxsize=4096)
def _hash(path: str, *version: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@cache
def own_code() -> str:
    """A digest of everything that methodsim itself is made of."""
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.jinja"), *(ROOT / "scripts").glob("*.py")]
    files += PACKAGE.glob("r/bridge/*.R")
    return digest(sorted(str(file_digest(file)) for file in set(files)))


def content_digest(path: str | Path) -> str | None:
    """Of a file, or of all the files in a folder."""
    if not Path(path).is_dir():
        return file_digest(path)
    inside = (file for file in Path(path).rglob("*") if "__pycache__" not in file.parts)
    return digest({file.relative_to(path).as_posix(): file_digest(file) for file in inside})


def read_record(path: str | Path) -> Any:
    """A JSON file of ours that can be made again; None if it is absent or damaged."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return None


def names_in(folder: str | Path) -> list[str]:
    """The names in a folder, which need not exist."""
    try:
        return sorted(entry.name for entry in os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


@lru_cache(maxsize=16384)
def is_users(path: str) -> bool:
    """Whether an absolute path is the user's own, as opposed to the installation's or system's."""
    if not path.startswith("/") or path.startswith(_not_users()):
        return False
    return not {"site-packages", "dist-packages", ".snakemake"} & set(path.split("/"))


@cache
def _not_users() -> tuple[str, ...]:
    system = "/proc /sys /etc /bin /sbin /lib /lib64 /System /Library /opt/homebrew /var/cache"
    below_usr = [f"/usr/{top}{part}" for top in ("", "local/") for part in ("bin", "lib", "share")]
    python = [Path(top, part) for top in {sys.prefix, sys.base_prefix} for part in INSTALLED]
    caches = [Path.home() / name for name in (".cache", ".config", ".matplotlib", ".fonts")]
    folders = [*system.split(), *below_usr, *python, *caches, PACKAGE]
    return tuple(f"{folder}/" for folder in folders)


def relative(path: str | Path) -> str:
    """A path as seen from the project, so that it holds wherever the project is moved."""
    return os.path.relpath(path)
