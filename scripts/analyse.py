"""Analyse a user's files, and write the tables, figures and report."""

import time
import warnings

from methodsim.engine import registry
from methodsim.engine.plan import Plan
from methodsim.reporting import pages
from methodsim.reporting.parts import Note


def main(plan: Plan, analysis: str) -> None:
    began, planned = time.perf_counter(), plan.analyses[analysis]
    kind = registry.load_analysis(planned.kind)
    options = kind.options.model_validate(planned.options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        parts = kind.run(options, planned.seed)
    warned = dict.fromkeys(str(found.message) for found in caught if found.category is UserWarning)
    pages.publish(
        planned,
        kind.title,
        [*(Note(text, warning=True) for text in warned), *parts],
        config={"kind": planned.kind, "seed": planned.seed, **options.model_dump(mode="json")},
        seconds={"analyse": time.perf_counter() - began},
    )
