# Figures and pages, for studies and for analyses of users' own files.


rule stamp:
    output:
        stamp=paths.STAMP,
    log:
        "logs/{study}/stamp.{stamp}.log",
    wildcard_constraints:
        study="|".join(PLAN.names),
    priority: 4
    localrule: True
    run:
        RUN.stage("stamp", wildcards, log)


rule plot:
    input:
        tables=lambda wildcards: RUN.after(paths.PLAN.format(study=wildcards.study)),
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
        tables=lambda wildcards: RUN.after(paths.PLAN.format(study=wildcards.study)),
        figures=lambda wildcards: RUN.after(*PLAN.studies[wildcards.study].figure_files()),
    output:
        page=report(paths.REPORT, caption="../report/page.rst", category="{study}"),
        provenance=paths.PROVENANCE,
    log:
        "logs/{study}/report.log",
    localrule: True
    run:
        RUN.stage("report", wildcards, log)


# `update`: if a changed file turns out to be unusable, the last report is not lost.
rule analyse:
    input:
        stamp=lambda wildcards: RUN.after(RUN.plan.stamp(wildcards.analysis)),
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
    resources:
        **RUN.resources("analyse"),
    run:
        RUN.stage("analyse", wildcards, log)


rule index:
    input:
        reports=lambda wildcards: RUN.after(*expand(paths.REPORT, study=PLAN.names)),
    output:
        page=paths.INDEX,
    log:
        "logs/index.log",
    localrule: True
    run:
        RUN.stage("index", wildcards, log)
