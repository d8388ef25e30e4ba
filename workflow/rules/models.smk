# Models fitted on a whole sample: saved, explained, and applied to other cohorts.
from connembed.planning.jobs.models import ModelJobs

MODEL_JOBS = ModelJobs(STUDY, INPUTS)


rule save_model:
    input:
        MODEL_JOBS.list_saving_inputs,
    output:
        ANALYSIS.model_status,  # in place of model/, which stays empty if the weights would reveal scans
    log:
        OUT.get_log_path("save_model", "{analysis}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=MODEL_JOBS.estimate_method_memory,
    params:
        arguments=MODEL_JOBS.build_saving_arguments,
        code=compute_script_hash("save_model"),
    script:
        "../scripts/save_model.py"


rule explain:
    input:
        MODEL_JOBS.list_explanation_inputs,
        ANALYSIS.predictions,
    output:
        [ANALYSIS.get_explanation_path("{method}", table) for table in EXPLANATIONS],
    log:
        OUT.get_log_path("explain", "{analysis}", "{method}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=MODEL_JOBS.estimate_explanation_memory,
    params:
        arguments=MODEL_JOBS.build_method_arguments,
        code=compute_script_hash("explain"),
    script:
        "../scripts/explain.py"


rule apply_model:
    input:
        MODEL_JOBS.list_prediction_inputs,
    output:
        scores_path=OUT.get_prediction_path("{prediction}"),
        record_path=OUT.get_prediction_path("{prediction}", "json"),
    log:
        OUT.get_log_path("apply_model", "{prediction}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=MODEL_JOBS.estimate_prediction_memory,
    params:
        arguments=MODEL_JOBS.build_prediction_arguments,
        code=compute_script_hash("apply_model"),
    script:
        "../scripts/apply_model.py"
