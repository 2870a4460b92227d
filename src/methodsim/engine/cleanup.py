"""Remove what the pipeline wrote and no longer needs, and nothing else."""

import re
from pathlib import Path

CELL = r"c[0-9a-f]{12}-[0-9a-f]{12}"
BULK = re.compile(
    rf"sim/{CELL}/\d+-\d+\.datasets\.parquet"
    rf"|pred/{CELL}/\w+-[0-9a-f]{{12}}\.\d+-\d+\.predictions\.parquet"
)
PARTIAL = re.compile(r"\..+\.[0-9a-f]{8}\.partial")


def remove_bulk(name: str) -> None:
    """Delete a study's datasets and predictions."""
    folder = Path("data", name)
    for file in list(folder.glob("*/c*/*")):
        if BULK.fullmatch(file.relative_to(folder).as_posix()):
            file.unlink()
    for cell in folder.glob("pred/c*"):
        if re.fullmatch(CELL, cell.name) and not any(cell.iterdir()):
            cell.rmdir()


def remove_partial(name: str) -> None:
    """Delete the half-written files of jobs that were killed."""
    found = [file for top in ("data", "results") for file in Path(top, name).rglob(".*.partial")]
    for file in found:
        if PARTIAL.fullmatch(file.name):
            file.unlink()


def remove_empty_logs(name: str) -> None:
    """Snakemake leaves one for every job, and the few with a message are lost among them."""
    for log in Path("logs", name).glob("*.*.log"):
        if log.name.startswith(("simulate.", "train.", "validate.")) and not log.stat().st_size:
            log.unlink()
