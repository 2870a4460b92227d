"""Bring a finished figure, whoever drew it, into line with the user's style."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from methodsim.plotting import fonts, style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LUMINANCE = [0.299, 0.587, 0.114]


def dress(figure: Figure) -> Figure:
    """Give it the width, labels and greys of the style that is in use."""
    chosen = style.chosen()
    if (width := style.width()) and not np.isclose(width, figure.get_figwidth()):
        figure.set_size_inches(figure.get_size_inches() * width / figure.get_figwidth())
    levels = {k: v for known in chosen.get("levels", {}).values() for k, v in known.items()}
    # A number on an axis need not be a level.
    words = {level: label for level, label in levels.items() if any(map(str.isalpha, level))}
    if (labels := words | chosen.get("labels", {})) and figure.get_gid() != style.LABELLED:
        _relabel(figure, labels)
        fonts.cover(figure)
    if chosen.get("greyscale"):
        _to_grey(figure)
    return figure


def _relabel(figure: Figure, labels: Mapping[str, str]) -> None:
    """Replace each text that is one of the names, whole."""
    from matplotlib.text import Text

    def new(text: Text) -> str:
        return labels.get(text.get_text().replace("\n", " "), text.get_text())

    every_axis = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    ticks = {axis: axis.get_majorticklabels() for axis in every_axis}
    wanted = {axis: list(map(new, texts)) for axis, texts in ticks.items()}
    changed = [axis for axis in ticks if wanted[axis] != [text.get_text() for text in ticks[axis]]]
    for text in figure.findobj(Text):
        text.set_text(new(text))
    for axis in changed:  # an axis writes its ticks anew whenever it is drawn
        axis.set_ticks(axis.get_majorticklocs(), wanted[axis])


def _to_grey(figure: Figure) -> None:
    from matplotlib.collections import Collection
    from matplotlib.colors import ListedColormap
    from matplotlib.image import AxesImage
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.text import Text

    properties = {
        Line2D: ["color", "markerfacecolor", "markeredgecolor"],
        Text: ["color"],
        Patch: ["facecolor", "edgecolor"],
        Collection: ["facecolor", "edgecolor"],
    }
    for artist in figure.findobj():
        if isinstance(artist, AxesImage | Collection) and (data := artist.get_array()) is not None:
            if data.ndim == 3:  # colours, not values
                artist.set_array(_grey(artist.to_rgba(data)))
            else:
                colours = artist.get_cmap()
                artist.set_cmap(ListedColormap(_grey(colours(np.arange(colours.N)))))
            continue
        for name in next((v for kind, v in properties.items() if isinstance(artist, kind)), []):
            _set_grey(artist, name, many=isinstance(artist, Collection))


def _set_grey(artist: Any, name: str, many: bool) -> None:
    from matplotlib.colors import to_rgba_array

    colours = to_rgba_array(getattr(artist, f"get_{name}")())
    if np.ptp(colours[:, :3], axis=1).any():
        getattr(artist, f"set_{name}")(_grey(colours) if many else tuple(_grey(colours)[0]))


def _grey(rgba: np.ndarray) -> np.ndarray:
    light = (rgba[..., :3] @ LUMINANCE).clip(0, 1)
    return np.stack([light, light, light, rgba[..., 3]], axis=-1)
