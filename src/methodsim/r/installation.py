"""Which R is installed, and which releases of its packages. Every start of a run may ask."""

import os
import re
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path

from methodsim.core.errors import InputError

# Before a package's name, it makes a label that is noted and compared like a file's path.
PACKAGE = "R package "


def is_script(path: str) -> bool:
    return path.endswith((".R", ".r"))


def rscript(needed_by: str) -> str:
    """The program that runs R, or an InputError that says how to get it."""
    if found := shutil.which("Rscript"):
        return found
    raise InputError(
        f"{needed_by} needs R, but there is no Rscript on the PATH. Install R 4.1 or later, or "
        "load its module."
    )


def release(label: str) -> str | None:
    """Of the package that R would load now; None if it, or R, is not installed."""
    libraries = _libraries(Path.cwd(), frozenset(os.environ.items()))
    for library in libraries:
        description = Path(library, label.removeprefix(PACKAGE), "DESCRIPTION")
        if description.is_file():
            found = re.search(rb"^Version:\s*(\S+)", description.read_bytes(), re.MULTILINE)
            return found[1].decode() if found else None
    return None


@lru_cache(maxsize=1)
def _libraries(*setting: object) -> list[str]:
    """Only R can tell, since a profile, as renv writes one, may set them."""
    if not (program := shutil.which("Rscript")):
        return []
    command = [program, "--default-packages=NULL", "-e", 'cat("", .libPaths(), sep = "\\n")']
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    return [line for line in os.fsdecode(done.stdout).splitlines() if line.startswith("/")]
