"""Labels in any script: the system's fonts fill in the letters that matplotlib's own lacks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from methodsim.core.errors import InputError, suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.ft2font import FT2Font

EMPHATIC = ("bold", "italic", "oblique", "light", "thin", "black", "medium", "condensed", "mono")


def require(family: str, where: str) -> None:
    """Refuse a font that is not installed, since matplotlib would quietly take another."""
    from matplotlib.font_manager import fontManager

    known = [*fontManager.get_font_names(), "serif", "sans-serif", "monospace"]
    if family.lower() in map(str.lower, known):
        return
    # matplotlib's list dates from its first run, and misses what was installed since.
    files = [path for path, font in _system_fonts() if font.family_name.lower() == family.lower()]
    if not files:
        hint = suggest(family, sorted(known))
        raise InputError(f"{where}: the font {family!r} is not installed. {hint}")
    for path in files:
        fontManager.addfont(path)


def cover(figure: Figure) -> list[str]:
    """Give the figure's texts a font for each of their letters, and return the added fonts' files.

    The system's fonts are looked at only if some letter needs one.
    """
    from matplotlib.font_manager import FontProperties, findfont, get_font
    from matplotlib.text import Text

    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if axis.have_units():  # categories get their labels only when asked for them
                axis.get_majorticklabels()
    texts = figure.findobj(Text)
    letters = {letter for text in texts for letter in text.get_text() if not letter.isascii()}
    if not letters:
        return []
    usual = get_font(findfont(FontProperties()))
    lacking = frozenset(ord(x) for x in letters if not usual.get_char_index(ord(x)))
    found = _fonts_for(lacking) if lacking else {}
    for text in texts if found else ():
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *found])))
    return list(found.values())


@cache
def _fonts_for(lacking: frozenset[int]) -> dict[str, str]:
    """Few families that have these code points between them, each with its file."""
    from matplotlib.font_manager import fontManager

    offers = {
        (font.family_name, path): {code for code in lacking if font.get_char_index(code)}
        for path, font in _system_fonts()
    }
    found, left = {}, set(lacking)
    while offers and offers[best := max(offers, key=lambda key: len(offers[key] & left))] & left:
        family, path = best
        found[family] = path
        left -= offers.pop(best)
        # matplotlib's list dates from its first run, and misses what was installed since.
        if all(entry.fname != path for entry in fontManager.ttflist):
            fontManager.addfont(path)
    return found


def _system_fonts() -> Iterator[tuple[str, FT2Font]]:
    """Those that can be drawn at any size, with plain sans-serif ones first."""
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FaceFlags, FT2Font

    def plainness(path: str) -> tuple[bool, bool, str]:
        name = Path(path).name.lower()
        return any(word in name for word in EMPHATIC), "sans" not in name, name

    for path in sorted(findSystemFonts(), key=plainness):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):  # a format that matplotlib cannot draw
            continue
        # A last-resort font has a placeholder for every letter.
        placeholder = "lastresort" in font.family_name.lower().replace(" ", "")
        if font.scalable and FaceFlags.COLOR not in font.face_flags and not placeholder:
            yield path, font


def have_truetype_outlines(paths: list[str]) -> bool:
    """Whether these fonts can be embedded in a PDF as TrueType; Noto's CJK fonts cannot."""
    from fontTools.ttLib import TTFont

    for path in paths:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            if "glyf" not in font:
                return False
    return True
