"""The fits of a batch so far, on disk, so that a crash or an interruption loses none of them."""

import pickle
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from methodsim.engine.storage.records import Fitted

# A fit that is cheaper than this is done again sooner than it is written. Others are written
# several at a time, if they come quickly.
WORTH_KEEPING = 0.001
SECONDS_AT_RISK = 0.05


class Journal:
    def __init__(self, path: str, before_writing: Callable[[], None]) -> None:
        self.path, self.before_writing = Path(path), before_writing
        self.waiting: list[Fitted] = []
        self.due = time.monotonic() + SECONDS_AT_RISK

    def rows(self) -> Iterator[Fitted]:
        """Those of earlier attempts. An entry that was cut short is dropped from the file."""
        if not self.path.is_file():
            return
        with self.path.open("r+b") as file:
            while True:
                start = file.tell()
                try:
                    rows = pickle.load(file)
                except (EOFError, pickle.UnpicklingError, ValueError):
                    file.truncate(start)
                    return
                yield from map(Fitted._make, rows)

    def add(self, rows: list[Fitted], at_once: bool = False) -> None:
        if rows[0].seconds < WORTH_KEEPING and not at_once:
            return
        self.waiting += rows
        if at_once or time.monotonic() > self.due:
            self.before_writing()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                pickle.dump(list(map(tuple, self.waiting)), file, protocol=5)
            self.waiting, self.due = [], time.monotonic() + SECONDS_AT_RISK
