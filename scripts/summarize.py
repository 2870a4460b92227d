"""Write a study's manifest, index and four result tables, and their copies for the figures."""

from methodsim.core.files import whole, write_json
from methodsim.engine.plan import COPIES, CSV, SUMMARY, TIMINGS, Plan
from methodsim.engine.results import Results
from methodsim.engine.summary import published, summarize
from methodsim.reporting.csv import write_pieces


def main(plan: Plan, study: str) -> None:
    results = Results(plan.studies[study])
    summary = summarize(results)
    for name, table in summary.tables.items():
        write_pieces(results.plan.path(CSV[name]), published(results, table))
        if name in COPIES:
            with whole(results.plan.path(SUMMARY, table=name)) as scratch:
                table.to_parquet(scratch, index=False, use_dictionary=False, compression=None)
    write_json(results.plan.path(TIMINGS), summary.seconds)
