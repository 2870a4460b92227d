"""Call a rule's script, in a worker."""

import runpy
from functools import cache
from typing import Any

from methodsim.core.files import ROOT
from methodsim.engine.plan import Plan


def run(plan: Plan, script: str, **wildcards: Any) -> None:
    _main_of(script)(plan, **wildcards)


@cache
def _main_of(script: str) -> Any:
    return runpy.run_path(str(ROOT / "scripts" / f"{script}.py"))["main"]
