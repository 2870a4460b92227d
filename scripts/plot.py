"""Draw one figure of a study."""

from methodsim.engine.plan import Plan
from methodsim.engine.results import Results
from methodsim.plotting.defaults import figures_of
from methodsim.plotting.style import save


def main(plan: Plan, study: str, figure: str) -> None:
    results = Results(plan.studies[study])
    draw = next(known.draw for known in figures_of(results.study) if known.name == figure)
    save(draw(results), f"results/{study}/{figure}", results.plan.formats)
