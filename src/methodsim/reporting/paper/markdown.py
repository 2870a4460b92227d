"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word marks nothing, and nor does a bracket or sign inside a line.
SPECIAL = re.compile(r"[\\`*\[\]<>|&~$^@]|(?<![^\W_])_|_(?![^\W_])|^[#+=:-]|^\d+(?=[.)] )")


def one_line(text: object) -> str:
    """Without line breaks, or the control characters that no format can hold."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())


def escaped(text: object) -> str:
    def escape(found: re.Match[str]) -> str:
        return f"{found[0]}\\" if found[0].isdigit() else f"\\{found[0]}"

    return SPECIAL.sub(escape, one_line(text))


def pipes(header: Sequence[str], rows: Iterable[Sequence[object]], left: int) -> str:
    """A table whose first `left` columns are set flush left, and the others flush right."""
    rule = "|" + "---|" * left + "--:|" * (len(header) - left)
    head, *body = (f"| {' | '.join(map(escaped, row))} |" for row in [header, *rows])
    return "\n".join([head, rule, *body])
