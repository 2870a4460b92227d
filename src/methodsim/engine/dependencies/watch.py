"""The user's files that a study really reads, starts or imports, as Python's audit hook tells."""

import os
import shlex
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, NamedTuple

from methodsim.core.errors import StudyError
from methodsim.core.files import digest, file_digest, is_users, names_in, relative
from methodsim.engine.plan import Code
from methodsim.r import installation

OPENS = {"open", "sqlite3.connect", "ctypes.dlopen"}
LISTS = {"os.listdir", "os.scandir"}
STARTS = {"subprocess.Popen": 1, "os.system": 0, "os.posix_spawn": 1, "os.spawn": 2}
# R reports the files that it opens as "open" events, and the rest as this one.
LOADED = "methodsim.loaded"
EVENTS = OPENS | LISTS | STARTS.keys() | {LOADED}
NOT_TIMED = "not_timed"  # the function within which R starts, or loads a package
CLOCK_TICK = 0.02  # a file's time stamp may lag the clock by this much

Place = tuple[str, int]  # a line of a user's file


class Touch(NamedTuple):
    path: str  # absolute; a folder that was listed ends in a slash
    how: str  # "read", "import" or "write"
    by_relative_path: bool
    places: list[Place]


@dataclass
class Read:
    touch: Touch
    content: str | None
    calls: int = 0
    roles: set[str] = field(default_factory=set)


touched: list[Touch] | None = None  # by the call of the user's code that is under way, if any
_of_job: dict[tuple[int, str, str], Read] = {}
# What is read only once may sit in a cache, and serve later jobs without being read again.
_remembered: list[Read] = []
_written: set[str] = set()
# For each R that this job has used: what its file loaded, and the packages that came later.
_loaded: dict[int, tuple[dict[str, str | None], ...]] = {}


@cache
def install() -> None:
    sys.addaudithook(_hook)


def new_job() -> None:
    _remembered.extend(read for read in _of_job.values() if read.calls == 1)
    _of_job.clear()
    _loaded.clear()


def settle(stage: int, touches: list[Touch], began: float) -> None:
    """Sort what one call touched. What changed during the call is its own scratch, not an input."""
    for touch in {touch[:2]: touch for touch in touches}.values():
        try:
            changed = Path(touch.path).stat().st_ctime
        except (OSError, ValueError):
            continue
        if touch.how == "write":
            _written.add(touch.path)
        elif changed < began - CLOCK_TICK or touch.how == "import":
            key = (stage, touch.path, touch.how)
            read = _of_job.get(key) or _of_job.setdefault(key, Read(touch, content_of(touch.path)))
            read.calls += 1


def content_of(path: str) -> str | None:
    """A digest of a file or, if the path ends in a slash, of a folder's list of names.

    For the label of an R package, it is the release.
    """
    if path.startswith(installation.PACKAGE):
        return installation.release(path)
    if path.endswith("/"):
        return digest(
            [name for name in names_in(path) if not name.startswith((".", "__pycache__"))]
        )
    return file_digest(path)


def all_read() -> dict[str, str | None]:
    """Everything that this job has read."""
    in_r = {label: found for loaded, _ in _loaded.values() for label, found in loaded.items()}
    return in_r | {_label(read.touch, ()): read.content for read in _inputs(_of_job.values())}


def inputs_of(stage: int, role: str, code: Code, declared: Collection[str]) -> dict[str, Any]:
    """What the results of one stage of this job rest on, beyond its `code` and `declared` files.

    `role` names the function. It is also charged with what was read once only, in an earlier job
    or as the study was loaded, by itself or by lines that it reaches.
    """
    reads = []
    for (found, _, _), read in _of_job.items():
        if found == stage:
            read.roles.add(role)
            if _label(read.touch, code.texts) in declared:
                read.calls = 2  # whichever cell or method names it has it in its key
            reads.append(read)
    for read in [*_remembered, *(read for read in _of_job.values() if read.calls == 1)]:
        imported = read.touch.how == "import"
        if (
            role in read.roles
            or (imported and code.dynamic and read.touch.places)
            or _reaches(code, read)
        ):
            reads.append(read)
    found_in = {
        label: read.content
        for read in _inputs(reads)
        if (label := _label(read.touch, code.texts)) not in code.lines or read.touch.how != "import"
    }
    # Compiled code opens files unseen, but their names often stand in the code.
    folders = {"", *(str(Path(file).parent) for file in code.lines)}
    spelled = {str(Path(folder, text)) for folder in folders for text in code.texts}
    named = {text: str(Path(text).absolute()) for text in spelled if file_digest(text)}
    named = {os.path.normpath(text): path for text, path in named.items() if is_users(path)}
    written = {text for text, path in named.items() if path in _written}
    found_in = {text: file_digest(text) for text in named.keys() - written} | found_in
    if "R" in code.libraries:
        for _, late in _loaded.values():
            found_in |= {label: late[label] for label in late.keys() - code.libraries.keys()}
    read_now = {label: found_in[label] for label in sorted(found_in.keys() - set(declared))}
    return {"read": read_now, "written": sorted(written)}


def refuse_edits(known: Mapping[str, str | None]) -> None:
    """Stop if this job has read a file in another state than the run was planned with."""
    for label, content in all_read().items():
        if known.get(label, content) != content:
            raise StudyError(f"{label} was edited after this run began. Run again.")


def _inputs(reads: Collection[Read]) -> Iterator[Read]:
    scratch = {f"{Path(path).parent}/" for path in _written}
    for read in reads:
        path = read.touch.path
        if read.content and path not in _written and path not in scratch:
            yield read


def _reaches(code: Code, read: Read) -> bool:
    return any(
        first <= line <= last
        for file, line in read.touch.places
        for first, last in code.lines.get(relative(file), ())
    )


def _label(touch: Touch, texts: Collection[str]) -> str:
    """Relative to the project, unless the file would stay behind if the project moved."""
    here = Path.cwd()
    fixed = any(len(text) > 4 and touch.path.startswith(text) for text in texts)
    shared = Path(os.path.commonpath([here, touch.path]))
    if not touch.by_relative_path and (fixed or (shared != here and len(shared.parts) < 3)):
        return touch.path
    return relative(touch.path) + ("/" if touch.path.endswith("/") else "")


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if touched is None or event not in EVENTS:
        return
    caller = sys._getframe(1)
    if event == LOADED:
        _loaded[id(arguments[0])] = arguments
    elif event in STARTS:
        folder = arguments[2] if event == "subprocess.Popen" else None
        for word in _words(arguments[STARTS[event]]):
            _note(Path(os.fsdecode(folder or ""), word), "read", caller)
    elif isinstance(arguments[0], str | bytes | os.PathLike):
        path, by_import = Path(os.fsdecode(arguments[0])), "importlib" in caller.f_code.co_filename
        if event in LISTS:
            if not by_import and _is_data_folder(path):
                _note(path, "read", caller, "/")
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            _note(path, "write", caller)
        elif by_import and path.parent.name == "__pycache__":
            with suppress(ValueError):
                _note(Path(source_from_cache(str(path))), "import", caller)
        else:
            _note(path, "import" if by_import else "read", caller)


def _note(path: Path, how: str, frame: Any, ending: str = "") -> None:
    absolute = os.path.abspath(path)  # noqa: PTH100, since it must not follow links
    if touched is None or not is_users(absolute) or "__pycache__" in absolute:
        return
    places = []
    while frame:
        if frame.f_code.co_name == NOT_TIMED:
            return
        if is_users(frame.f_code.co_filename):
            places.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    touched.append(Touch(absolute + ending, how, not path.is_absolute(), places))


def _is_data_folder(path: Path) -> bool:
    """The project's own folders change as it runs, and libraries look through the search path."""
    parts = Path(relative(path)).parts
    if not parts or parts[0] in ("results", "logs") or set(parts) == {".."}:
        return False
    if parts[0] == "data" and (len(parts) == 1 or Path(*parts[:2], "sim").exists()):
        return False
    return str(path.absolute()) not in sys.path and len(path.absolute().parts) > 2


def _words(command: Any) -> list[str]:
    """Whatever in a command may be a path."""
    given = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = [os.fsdecode(word) for word in given]
    for word in list(words):
        with suppress(ValueError):
            lexer = shlex.shlex(word, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words += lexer
    return [found for word in words for found in {word, word.rpartition("=")[2]} if found]
