# From a design to its tables. The first three rules run per cell and batch of replicates.


wildcard_constraints:
    study="|".join(PLAN.studies) or "/",
    cell=r"[\w-]+",
    fit=r"[\w-]+",
    batch=r"\d+-\d+",


# Priority rises down the chain, so a batch is scored and removed before the next is drawn.
# The datasets are no declared output: if they were, a new method would refit the finished ones.
rule simulate:
    output:
        manifest=paths.MANIFEST,
    log:
        "logs/{study}/simulate.{cell}.{batch}.log",
    priority: RUN.earliest_first
    group:
        RUN.group
    resources:
        **RUN.resources("simulate"),
    run:
        RUN.stage("simulate", wildcards, log)


rule train:
    input:
        manifest=lambda wildcards: RUN.after(paths.MANIFEST.format(**wildcards)),
    output:
        predictions=paths.PREDICTIONS if PLAN.keep_intermediates else temp(paths.PREDICTIONS),
    log:
        "logs/{study}/train.{cell}.{fit}.{batch}.log",
    priority: 1
    group:
        RUN.group
    resources:
        **RUN.resources("train"),
    run:
        RUN.stage("train", wildcards, log)


rule validate:
    input:
        predictions=paths.PREDICTIONS,
    output:
        scores=paths.SCORES,
    log:
        "logs/{study}/validate.{cell}.{fit}.{batch}.log",
    priority: 2
    group:
        RUN.group
    resources:
        **RUN.resources("validate"),
    run:
        RUN.stage("validate", wildcards, log)


rule summarize:
    input:
        stamp=lambda wildcards: RUN.after(RUN.plan.stamp(wildcards.study)),
        batches=lambda wildcards: RUN.unfinished(wildcards.study),
    output:
        tables=[path for name, path in paths.CSV.items() if name != "perf_agg"],
        headline=report(paths.CSV["perf_agg"], caption="../report/table.rst", category="{study}"),
        plan=paths.PLAN,
    log:
        "logs/{study}/summarize.log",
    priority: 3
    resources:
        **RUN.resources("summarize"),
    run:
        RUN.stage("summarize", wildcards, log)


rule finish:
    input:
        report=lambda wildcards: RUN.after(paths.REPORT.format(study=wildcards.study)),
    output:
        marker=touch(paths.FINISHED),
    log:
        "logs/{study}/finish.log",
    localrule: True
    run:
        RUN.stage("finish", wildcards, log)


rule cleanup:
    log:
        "logs/cleanup.log",
    localrule: True
    run:
        RUN.stage("cleanup", wildcards, log)
