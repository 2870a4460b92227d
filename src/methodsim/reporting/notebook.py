"""A study's headline tables, at a prompt and in a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from methodsim.reporting import pages, performance, planning
from methodsim.reporting.design import size
from methodsim.reporting.parts import Note, Part

if TYPE_CHECKING:
    from methodsim.engine.results import Results

NOTEBOOK_ROWS = 40


def headline(results: Results) -> list[Part]:
    """The tables that a study leads with."""
    parts = [*performance.caveats(results), *planning.headline(results)]
    if results.plan.solve:
        return parts
    return [*parts, *performance.metrics(results), *performance.estimates(results, leads=True)]


def as_text(results: Results, title: bool = True) -> str:
    """As much as fits a terminal."""
    heading = f"{results.plan.name}: {size(results.plan)}" if title else ""
    return pages.terminal_text(heading, headline(results), "The tables have").strip("\n")


def as_html(results: Results) -> str:
    parts: list[Part] = [Note(f"{results.plan.name}: {size(results.plan)}"), *headline(results)]
    return pages.fragment(parts, NOTEBOOK_ROWS)
