# methodsim: simulate → train → validate → summarize → plot → report → cleanup.
#
# data/NAME/     a file per batch, under names that fingerprint what it was made from
# results/NAME/  tables, figures and report.html
#
# Each rule hands its job to the script of the same name in scripts/.

import sys
from pathlib import Path

# A checkout runs its own copy of the library.
sys.path.insert(0, str(Path(workflow.basedir, "src")))

from methodsim.engine import plan as paths
from methodsim.snakemake.launch import launch

RUN = launch(workflow)
PLAN = RUN.plan
STAMP_INPUTS = {name: RUN.stamp_inputs(name) for name in PLAN.stamps}


include: "workflow/rules/studies.smk"
include: "workflow/rules/reports.smk"


localrules:
    all,


rule all:
    default_target: True
    input:
        [PLAN.targets(name) for name in PLAN.stamps],
        "results/index.html",


# `snakemake NAME` runs one study or analysis.
for target in PLAN.stamps:

    rule:
        name:
            target
        input:
            PLAN.targets(target),
        localrule: True


onstart:
    RUN.begin()


onsuccess:
    RUN.end()
