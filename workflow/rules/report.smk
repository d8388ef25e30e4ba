# Cohort overviews, figures, tables for a manuscript, and the page.
from connembed.planning.jobs.report import ReportJobs

REPORT_JOBS = ReportJobs(STUDY, INPUTS, RUN.list_outputs)


rule cohort_overview:
    input:
        ANALYSIS.participants,
        REPORT_JOBS.list_overview_inputs,
    output:
        ANALYSIS.scan_quality,
        ANALYSIS.motion,
        ANALYSIS.motion_connectivity,
        ANALYSIS.means,
    log:
        OUT.get_log_path("cohort_overview", "{analysis}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=REPORT_JOBS.estimate_overview_memory,
    params:
        arguments=REPORT_JOBS.build_overview_arguments,
        code=compute_script_hash("cohort_overview"),
    script:
        "../scripts/cohort_overview.py"


rule cohort_figures:
    input:
        REPORT_JOBS.list_figure_inputs,
    output:
        OUT.get_figure_index_path("{cohort}"),
    log:
        OUT.get_log_path("cohort_figures", "{cohort}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=REPORT_JOBS.estimate_figure_memory,
    params:
        arguments=REPORT_JOBS.build_figure_arguments,
        code=compute_script_hash("cohort_figures"),
    script:
        "../scripts/cohort_figures.py"


rule manuscript_tables:
    input:
        REPORT_JOBS.list_table_files("tsv"),
    output:
        REPORT_JOBS.list_table_files("md", "tex"),
    log:
        OUT.get_log_path("manuscript_tables"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=400,
    params:
        code=compute_script_hash("manuscript_tables"),
    script:
        "../scripts/manuscript_tables.py"


rule page:
    input:
        REPORT_JOBS.list_page_inputs,
    output:
        OUT.report,
    log:
        OUT.get_log_path("page"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=1000,
    params:
        arguments=REPORT_JOBS.build_page_arguments,
        code=compute_script_hash("page"),
    script:
        "../scripts/page.py"
