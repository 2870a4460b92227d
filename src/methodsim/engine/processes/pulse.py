"""What a worker is doing, in a few numbers that its supervisor can read even after it has died."""

import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from methodsim.engine.dependencies import watch

# The stages, each of which calls a user's code. A trial is a fit whose result is not kept.
LOAD, SIMULATE, FIT, SCORE, TRIAL, SHOW = range(1, 7)
# The places on the board.
STAGE, REPLICATE, BEGAN, EXCUSED, FITS, KILLED_ITSELF = range(6)
BYTES = 6 * 8

_board: Any = [0.0] * 6  # outside a worker, nobody reads it


def board_in(file: int) -> Any:
    """The board that lives in an open file."""
    return memoryview(mmap.mmap(file, BYTES)).cast("d")


def share(board: Any) -> None:
    global _board
    _board = board


def begin(stage: int, replicate: int = 0) -> None:
    """A call of the user's code begins."""
    _board[REPLICATE], _board[EXCUSED], _board[BEGAN] = replicate, 0, time.monotonic()
    _board[STAGE] = stage
    watch.touched = []


@contextmanager
def during(stage: int, replicate: int = 0) -> Iterator[None]:
    begin(stage, replicate)
    try:
        yield
    finally:
        end()


@contextmanager
def paused() -> Iterator[None]:
    """Leave the present call, for work that makes calls of its own."""
    stage = int(_board[STAGE])
    end()
    try:
        yield
    finally:
        begin(stage)


def count_fits(more: int) -> None:
    """The last call has made this many fits beyond its one."""
    _board[FITS] += more


def end() -> float:
    """It has ended. Return its seconds, less those spent on importing and compiling."""
    seconds, stage = time.monotonic() - _board[BEGAN], _board[STAGE]
    _board[STAGE] = 0
    touched, watch.touched = watch.touched, None
    if touched:
        watch.settle(int(stage), touched, time.time() - seconds)
    if stage == FIT:
        _board[FITS] += 1
    return max(seconds - _board[EXCUSED], 0.0)
