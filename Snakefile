# methodsim: simulate → train → validate → summarize → plot → report → cleanup.
#
# data/NAME/     a file per batch, under names that fingerprint what it was made from
# results/NAME/  tables, figures and report.html
#
# Each rule hands its job to the script of the same name in scripts/. What has to run is decided
# from the files' contents, never from their time stamps, and finished batches are left out.

import sys
from pathlib import Path

# A checkout runs its own copy of the library.
sys.path.insert(0, str(Path(workflow.current_basedir.get_path_or_uri(secret_free=True), "src")))

from methodsim.core import paths
from methodsim.snakemake.launch import launch

RUN = launch(workflow, config)
PLAN = RUN.plan


include: "workflow/rules/studies.smk"
include: "workflow/rules/reports.smk"


rule all:
    default_target: True
    input:
        lambda wildcards: RUN.targets(*PLAN.names),
        paths.INDEX,
    localrule: True


# `snakemake NAME` runs one study or analysis.
for target in PLAN.names:

    rule:
        name:
            target
        input:
            lambda wildcards, name=target: RUN.targets(name),
        localrule: True


onstart:
    RUN.begin()


onsuccess:
    RUN.end()
