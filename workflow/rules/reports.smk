# Figures and pages, for studies and for analyses of users' own files.


rule stamp:
    output:
        stamp=paths.STAMP,
    log:
        "logs/{study}/stamp.{stamp}.log",
    wildcard_constraints:
        study="|".join(PLAN.stamps),
    priority: 4
    localrule: True
    run:
        RUN.stage("stamp", wildcards, log)


rule plot:
    input:
        tables=rules.summarize.output.copies,
    output:
        png=report(
            "results/{study}/{figure}.png",
            caption="../report/figure.rst",
            category="{study}",
            labels={"figure": "{figure}"},
        ),
        pdf=["results/{study}/{figure}.pdf"] if PLAN.pdf else [],
    log:
        "logs/{study}/plot.{figure}.log",
    localrule: True
    params:
        caption=lambda wildcards: PLAN.studies[wildcards.study].figures[wildcards.figure],
    run:
        RUN.stage("plot", wildcards, log)


rule report:
    input:
        tables=rules.summarize.output.copies,
        timings=paths.TIMINGS,
        figures=lambda wildcards: PLAN.studies[wildcards.study].figure_files(),
    output:
        page=report("results/{study}/report.html", caption="../report/page.rst", category="{study}"),
        provenance="results/{study}/provenance.json",
    log:
        "logs/{study}/report.log",
    localrule: True
    run:
        RUN.stage("report", wildcards, log)


# `update`: if a changed file turns out to be unusable, the last report is not lost.
# The marker is, so that the report does not pass for the new file's.
rule analyse:
    input:
        stamp=lambda wildcards: STAMP_INPUTS[wildcards.analysis],
    output:
        page=report(
            update("results/{analysis}/report.html"),
            caption="../report/page.rst",
            category="{analysis}",
        ),
        provenance=update("results/{analysis}/provenance.json"),
        marker=touch(paths.FINISHED.format(study="{analysis}")),
    log:
        "logs/{analysis}/analyse.log",
    wildcard_constraints:
        analysis="|".join(PLAN.analyses) or "/",
    run:
        RUN.stage("analyse", wildcards, log)


rule index:
    input:
        reports=expand("results/{name}/report.html", name=PLAN.stamps),
    output:
        page="results/index.html",
    log:
        "logs/index.log",
    localrule: True
    run:
        RUN.stage("index", wildcards, log)
