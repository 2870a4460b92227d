"""End a study's chain: remove whatever bulk an interrupted run or a dropped method left."""

from methodsim.engine.cleanup import remove_bulk, remove_empty_logs, remove_partial
from methodsim.engine.plan import Plan


def main(plan: Plan, study: str) -> None:
    remove_partial(study)
    remove_empty_logs(study)
    if not plan.keep_intermediates:
        remove_bulk(study)
