"""What a report is made of, in the order in which it is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Note:
    """A paragraph of plain text, under a heading if it has a `title`.

    A `closing` note among a study's findings comes last in its report.
    """

    text: str
    title: str = ""
    warning: bool = False
    closing: bool = False


@dataclass(frozen=True)
class Table:
    """With a `name`, also written to NAME.csv. A named index becomes leading columns.

    The page shows a column `x_se` in brackets after `x`. The terminal shows a `headline` table.
    With `shown=False`, the page only names the file; `hidden` columns are only in the file.
    An `excerpt` takes the frame's place on the page. The `key` says what the columns mean, also at
    the terminal, which leaves the `note` out.
    """

    name: str | None
    title: str
    frame: pd.DataFrame
    note: str = ""
    headline: bool = False
    shown: bool = True
    hidden: Sequence[str] = ()
    excerpt: pd.DataFrame | None = None
    key: str = ""

    @property
    def visible(self) -> pd.DataFrame:
        frame = self.frame if self.excerpt is None else self.excerpt
        return frame.drop(columns=list(self.hidden))


@dataclass(frozen=True)
class Plot:
    """Written to NAME.png; without a `figure`, that file is there already."""

    name: str
    caption: str
    figure: Figure | None = None


@dataclass(frozen=True)
class Explorer:
    """A sweep's measures, for the reader to plot. `data` is as the page's script takes it."""

    data: dict[str, Any]
    note: str


Part = Note | Table | Plot | Explorer
