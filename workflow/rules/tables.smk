# The tables, and the provenance of the run.
from connembed.planning.jobs.tables import TableRuleInputs, estimate_table_job_memory_mb
from connembed.results.tables.registry import CLAIMS_TABLE_NAME, list_analysis_tables, list_validation_tables
from connembed.runtime.provenance_inputs import ProvenanceRuleInputs

TABLE_INPUTS = TableRuleInputs(STUDY)
PROVENANCE_INPUTS = ProvenanceRuleInputs(RUN)


rule collect_scores:
    input:
        TABLE_INPUTS.list_score_files,
    output:
        predictions=ANALYSIS.predictions,
        settings=ANALYSIS.settings,
    log:
        OUT.get_log_path("collect_scores", "{analysis}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=estimate_table_job_memory_mb,
    params:
        method_files_by_output=TABLE_INPUTS.get_score_files_by_output,
        code=compute_script_hash("collect_scores"),
    script:
        "../scripts/collect_scores.py"


rule diagnosis_tables:
    input:
        TABLE_INPUTS.list_analysis_files,
    output:
        list(map(OUT.get_table_path, list_analysis_tables(SETTINGS))),
        OUT.cohort_claims,
    log:
        OUT.get_log_path("diagnosis_tables"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=estimate_table_job_memory_mb,
    params:
        arguments=TABLE_INPUTS.get_analysis_arguments,
        code=compute_script_hash("diagnosis_tables"),
    script:
        "../scripts/diagnosis_tables.py"


rule validation_tables:
    input:
        TABLE_INPUTS.list_prediction_files,
    output:
        list(map(OUT.get_table_path, list_validation_tables(SETTINGS))),
    log:
        OUT.get_log_path("validation_tables"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=800,
    params:
        arguments=TABLE_INPUTS.get_validation_arguments,
        code=compute_script_hash("validation_tables"),
    script:
        "../scripts/validation_tables.py"


rule claims_table:
    input:
        TABLE_INPUTS.list_claim_files,
    output:
        OUT.get_table_path(CLAIMS_TABLE_NAME),
    log:
        OUT.get_log_path("claims_table"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=400,
    params:
        obsolete_files=TABLE_INPUTS.list_obsolete_files,
        code=compute_script_hash("claims_table"),
    script:
        "../scripts/claims_table.py"


rule record_run:
    output:
        config=OUT.config,
        software=OUT.software,
    log:
        OUT.get_log_path("record_run"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=400,
    params:
        arguments=PROVENANCE_INPUTS.get_run_arguments,
        code=compute_script_hash("record_run"),
    script:
        "../scripts/record_run.py"


rule cohort_checksums:
    output:
        table=OUT.get_checksums_path("cohorts", "{cohort}"),
        provenance=OUT.get_checksums_path("cohorts", "{cohort}", "json"),
    log:
        OUT.get_log_path("cohort_checksums", "{cohort}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=400,
    params:
        arguments=PROVENANCE_INPUTS.get_cohort_arguments,
        code=compute_script_hash("checksums"),
    script:
        "../scripts/checksums.py"


rule benchmark_checksums:
    output:
        table=OUT.get_checksums_path("benchmarks", "{benchmark}"),
        provenance=OUT.get_checksums_path("benchmarks", "{benchmark}", "json"),
    log:
        OUT.get_log_path("benchmark_checksums", "{benchmark}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=400,
    params:
        arguments=PROVENANCE_INPUTS.get_benchmark_arguments,
        code=compute_script_hash("checksums"),
    script:
        "../scripts/checksums.py"
