"""Remove the datasets and predictions of every study that has run here, configured or not."""

from methodsim.engine.cleanup import remove_all_bulk
from methodsim.engine.plan import Plan


def main(plan: Plan) -> None:
    remove_all_bulk()
