"""What a study's report says."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from methodsim.core.errors import InputError, counted, listing
from methodsim.plotting import gallery, measures
from methodsim.reporting import comparisons, design, performance, planning
from methodsim.reporting.explorer import explorer
from methodsim.reporting.parts import Note, Part, Plot, Table
from methodsim.stats import sweep

if TYPE_CHECKING:
    from methodsim.engine.plan import StudyPlan
    from methodsim.engine.results import Results


def study_parts(results: Results) -> list[Part]:
    study, plan = results.study, results.plan
    sweep.check_targets(plan.target_mcse, results.by_cell.measures)
    opening = [
        *([Note(study.aim, "Aim")] if study.aim else []),
        *design.parts(results),
        *_accepted(plan),
        *_idle_labels(results),
        *performance.caveats(results),
        *performance.convergence(results),
        *planning.headline(results),
    ]
    if plan.solve:
        closing = [*planning.details(results), *planning.in_words(results), *_failures(results)]
        return [*opening, *_asked_for(results), *closing]
    first = measures.leading(results)[0]
    metrics = list(performance.metrics(results, study.metric(first).theory_label))
    estimates = list(performance.estimates(results, leads=not (metrics and study.figures)))
    return [
        *opening,
        *metrics,
        *([] if study.figures else estimates),
        Note("", "Figures"),
        *_figures(results),
        *_asked_for(results),
        *([explorer(results)] if plan.swept else []),
        *(study.findings(results) if study.findings else []),
        *(estimates if study.figures else []),
        *performance.further_estimates(results),
        *comparisons.common_datasets(results),
        *comparisons.parts(results),
        *comparisons.timings(results),
        *_failures(results),
    ]


def _figures(results: Results) -> Iterator[Plot]:
    for name in gallery.in_report(results):
        if name in results.plan.extra_figures:
            continue
        if name in results.plan.figures and results.study.figures:
            yield Plot(name, results.plan.figures[name])
            continue
        kind = gallery.KINDS[name]
        more = " The tables hold more measures." if len(kind.usual(results)) > kind.most else ""
        figure = None if name in results.plan.figures else results.plot(name)
        yield Plot(name, kind.caption + more, figure)


def _asked_for(results: Results) -> Iterator[Plot]:
    """The figures that the config lists."""
    for name, entry in results.plan.extra_figures.items():
        try:
            figure = results.plot(name)
        except InputError as error:
            raise InputError(f"studies.{results.plan.name}.figures.{name}: {error}") from None
        yield Plot(name, entry["caption"] or gallery.KINDS[entry["kind"] or name].caption, figure)


def _idle_labels(results: Results) -> Iterator[Note]:
    if problem := measures.unknown_label(results, results.plan.style.get("labels", {})):
        yield Note(f"style.labels: {problem}", warning=True)


def _accepted(plan: StudyPlan) -> Iterator[Part]:
    for record in plan.provenance.get("accepted", ()):
        yield Note(
            f"{counted(record['fits'], 'fit')} of {record['method']} were kept by "
            f"`methodsim accept` on {record['when'][:10]}, although {listing(record['despite'])}.",
            warning=True,
        )


def _failures(results: Results) -> Iterator[Part]:
    if results.failures.empty:
        yield Note("No fit failed or warned.", "Failures")
        return
    note = (
        "Failed fits, and warnings from fits that count as ok. No dataset is redrawn. To see one "
        f"again: methodsim replay {results.plan.name} EXAMPLE --method METHOD"
    )
    yield Table("failures", "Failures", results.failures, note)
