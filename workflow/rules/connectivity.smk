# A dataset: from region series to each scan's matrices, the included scans and their features.
from connembed.planning.jobs.dataset import DatasetJobs

DATASET_JOBS = DatasetJobs(STUDY, INPUTS)


rule read_series:
    input:
        DATASET_JOBS.list_series_inputs,
    output:
        DATASET.get_batch_records_path("{batch}"),
        DATASET.get_batch_signatures_path("{batch}"),
    log:
        OUT.get_log_path("read_series", "{cohort}", "{batch}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=DATASET_JOBS.estimate_series_memory,
    params:
        arguments=DATASET_JOBS.build_series_arguments,
        code=compute_script_hash("read_series"),
    script:
        "../scripts/read_series.py"


rule read_features:
    output:
        DATASET.get_feature_table_path("{table}"),
    log:
        OUT.get_log_path("read_features", "{cohort}", "{table}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=DATASET_JOBS.estimate_feature_table_memory,
    params:
        arguments=DATASET_JOBS.build_feature_table_arguments,
        code=compute_script_hash("read_features"),
    script:
        "../scripts/read_features.py"


rule include_scans:
    input:
        DATASET_JOBS.list_inclusion_inputs,
    output:
        DATASET.scans,
        DATASET.scan_exclusions,
        DATASET.scan_notes,
        DATASET.regions,
    log:
        OUT.get_log_path("include_scans", "{cohort}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=DATASET_JOBS.estimate_inclusion_memory,
    params:
        arguments=DATASET_JOBS.build_inclusion_arguments,
        code=compute_script_hash("include_scans"),
    script:
        "../scripts/include_scans.py"


rule stack_view:
    input:
        DATASET_JOBS.list_stack_inputs,
    output:
        DATASET.get_features_path("{source}", "{view}"),
    log:
        OUT.get_log_path("stack_view", "{cohort}", "{source}", "{view}"),
    conda:
        CONDA
    threads: DATASET_JOBS.count_stack_threads
    resources:
        mem_mb=DATASET_JOBS.estimate_stack_memory,
    params:
        arguments=DATASET_JOBS.build_stack_arguments,
        code=compute_script_hash("stack_view"),
    script:
        "../scripts/stack_view.py"


rule atlas_table:
    input:
        DATASET.regions,
    output:
        DATASET.get_atlas_table_path("{atlas}"),
    log:
        OUT.get_log_path("atlas_table", "{cohort}", "{atlas}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=800,
    params:
        arguments=DATASET_JOBS.build_atlas_table_arguments,
        code=compute_script_hash("atlas_table"),
    script:
        "../scripts/atlas_table.py"
