"""The figure of a study that names none of its own.

Planning imports this module, so the drawing code is imported only when it is needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from methodsim.core.study import Figure, Study

if TYPE_CHECKING:
    import matplotlib.figure

    from methodsim.engine.results import Results


def figures_of(study: Study) -> Sequence[Figure]:
    """Those that are known before the study runs. The others depend on the scores it gives."""
    return study.figures or (PERF_GRID,)


def perf_grid(results: Results) -> matplotlib.figure.Figure:
    from methodsim.plotting.gallery import KINDS

    return KINDS["perf_grid"].figure(results)


PERF_GRID = Figure("perf_grid", "Each measure by cell and method.", perf_grid)
