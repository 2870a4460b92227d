"""Write a study's report, with its further tables, its provenance and its headline."""

from methodsim.core.files import read_json
from methodsim.engine.plan import TIMINGS, Plan
from methodsim.engine.results import Results
from methodsim.reporting import pages
from methodsim.reporting.study import resolved_config, study_parts


def main(plan: Plan, study: str) -> None:
    results = Results(plan.studies[study])
    pages.publish(
        results.plan,
        results.study.title or study,
        study_parts(results),
        config=resolved_config(results),
        seconds=read_json(results.plan.path(TIMINGS)),
    )
