"""Remove the datasets and predictions of every study that has run here, configured or not."""

from pathlib import Path

from methodsim.engine.cleanup import remove_bulk, remove_partial
from methodsim.engine.plan import Plan


def main(plan: Plan) -> None:
    for folder in Path("data").glob("*/sim"):
        remove_bulk(folder.parent.name)
        remove_partial(folder.parent.name)
