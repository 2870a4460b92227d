"""Remove the datasets and predictions of every study that has run here, configured or not."""

from methodsim.engine.plan import Plan
from methodsim.engine.storage.cleanup import remove_all_bulk


def main(plan: Plan) -> None:
    remove_all_bulk()
