"""Record the plan that a name's results now follow, and drop what the last one left behind."""

from dataclasses import asdict
from pathlib import Path

from methodsim.core.files import read_json, write_json
from methodsim.engine.plan import Plan, StudyPlan


def main(plan: Plan, study: str, stamp: str) -> None:
    path = Path(plan.stamps[study])
    wanted = plan.studies[study].figure_files() if study in plan.studies else []
    # With the other stamps gone, a return to an earlier config makes its stamp anew, and so
    # its tables.
    for old in path.parent.glob("[0-9a-f]" * len(stamp)):
        if "figures" in (before := read_json(old)):
            for file in set(StudyPlan.from_json(before).figure_files()) - set(wanted):
                Path(file).unlink(missing_ok=True)
        old.unlink()
    write_json(path, asdict(plan.studies.get(study) or plan.analyses[study]))
