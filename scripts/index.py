"""Write the page that links every report."""

from methodsim.engine.plan import Plan
from methodsim.reporting.pages import write_index


def main(plan: Plan) -> None:
    write_index()
