"""The look of every figure."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from methodsim.core.files import whole

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure

# Colour-blind safe: Okabe and Ito's, then more from Paul Tol's muted scheme.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#44AA99", "#DDCC77", "#117733"),
)
MARKERS = "os^DvPX<>p*"
GREY = "#555555"
DPI = 200
RC: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "figure.labelsize": 9,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals ask for embedded TrueType
    "text.parse_math": False,  # a user's "$" is a dollar
}

P = ParamSpec("P")
R = TypeVar("R")


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Draw in our style, leaving the user's own matplotlib settings as they were."""

    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        import matplotlib

        with matplotlib.rc_context(RC):
            return draw(*args, **kwargs)

    return wrapper


def subplots(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.5, 3.8), **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its 2-D array of axes; `size` is one panel's, in inches."""
    from matplotlib import pyplot

    figsize = (size[0] * columns, size[1] * rows)
    return pyplot.subplots(
        rows, columns, figsize=figsize, squeeze=False, layout="constrained", **options
    )


def colours(keys: Iterable[Hashable]) -> dict[Any, str]:
    return {key: COLOURS[position % len(COLOURS)] for position, key in enumerate(keys)}


def short(label: object, width: int = 16) -> str:
    """A user's label, cut in the middle, since labels often share a stem."""
    text, half = " ".join(str(label).split()), width // 2
    return text if len(text) <= width else f"{text[: half - 1]}…{text[-half:]}"


def legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """One legend above all panels, in as many columns as fit."""
    widest = 0.6 + 0.075 * max(map(len, labels))
    columns = max(1, min(len(labels), int(figure.get_figwidth() / widest)))
    figure.set_figheight(figure.get_figheight() + 0.22 * -(-len(labels) // columns))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns)


def footnote(figure: Figure, text: str) -> None:
    """Small print below the panels: what the figure leaves out must travel with it."""
    if lines := textwrap.wrap(text, int(figure.get_figwidth() * 16.5)):
        figure.set_figheight(figure.get_figheight() + 0.14 * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=7.5, color=GREY)


@styled
def save(figure: Figure, stem: str, formats: Iterable[str]) -> None:
    from matplotlib import pyplot

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for ending in formats:
            with whole(f"{stem}.{ending}") as scratch:
                figure.savefig(scratch, format=ending, dpi=DPI)
    pyplot.close(figure)
