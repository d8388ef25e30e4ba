# An analysis: its sample, links and splits, and then embeddings, scores, permutations and curves.
from connembed.planning.jobs.analysis import AnalysisJobs
from connembed.storage.paths import FIRST_KFOLD_SPLIT

ANALYSIS_JOBS = AnalysisJobs(STUDY, INPUTS)


rule include_people:
    input:
        ANALYSIS_JOBS.list_sample_inputs,
    output:
        ANALYSIS.participants,
        ANALYSIS.exclusions,
        ANALYSIS.notes,
    log:
        OUT.get_log_path("include_people", "{analysis}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_sample_memory,
    params:
        arguments=ANALYSIS_JOBS.build_sample_arguments,
        code=compute_script_hash("include_people"),
    script:
        "../scripts/include_people.py"


rule link_people:
    input:
        ANALYSIS.participants,
        ANALYSIS.notes,
        ANALYSIS_JOBS.list_link_inputs,
    output:
        ANALYSIS.links,
        ANALYSIS.groups,
    log:
        OUT.get_log_path("link_people", "{analysis}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_link_memory,
    params:
        arguments=ANALYSIS_JOBS.build_link_arguments,
        code=compute_script_hash("link_people"),
    script:
        "../scripts/link_people.py"


rule draw_splits:
    input:
        ANALYSIS.participants,
        ANALYSIS.exclusions,
        ANALYSIS.groups,
    output:
        ANALYSIS.get_split_path("{split}"),
    log:
        OUT.get_log_path("draw_splits", "{analysis}", "{split}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=400,
    params:
        arguments=ANALYSIS_JOBS.build_split_arguments,
        code=compute_script_hash("draw_splits"),
    script:
        "../scripts/draw_splits.py"


rule embed:
    input:
        ANALYSIS_JOBS.list_embedding_inputs,
        ANALYSIS.get_split_path("{split}"),
    output:
        arrays_path=ANALYSIS.get_embeddings_path("{method}", "{source}", "{view}", "{split}"),
        settings_path=ANALYSIS.get_embeddings_path("{method}", "{source}", "{view}", "{split}", "tsv"),
    log:
        OUT.get_log_path("embed", "{analysis}", "{method}", "{source}", "{view}", "{split}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_embedding_memory,
    params:
        arguments=ANALYSIS_JOBS.build_embedding_arguments,
        code=compute_script_hash("embed"),
    script:
        "../scripts/embed.py"


rule svm:
    input:
        ANALYSIS_JOBS.list_svm_inputs,
        ANALYSIS_JOBS.list_split_files,
    output:
        scores_path=ANALYSIS.get_scores_path("svm", "{method}", "{split}"),
        settings_path=ANALYSIS.get_scores_path("svm", "{method}", "{split}", "settings"),
    log:
        OUT.get_log_path("svm", "{analysis}", "{method}", "{split}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_svm_memory,
    params:
        arguments=ANALYSIS_JOBS.build_svm_arguments,
        code=compute_script_hash("svm"),
    script:
        "../scripts/svm.py"


rule cross_validate:
    input:
        ANALYSIS_JOBS.list_method_inputs,
        ANALYSIS_JOBS.list_split_files,
    output:
        scores_path=ANALYSIS.get_scores_path("{family}", "{method}", "{split}"),
        settings_path=ANALYSIS.get_scores_path("{family}", "{method}", "{split}", "settings"),
    log:
        OUT.get_log_path("cross_validate", "{analysis}", "{family}", "{method}", "{split}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_method_memory,
    params:
        arguments=ANALYSIS_JOBS.build_scoring_arguments,
        code=compute_script_hash("cross_validate"),
    script:
        "../scripts/cross_validate.py"


rule permute:
    input:
        ANALYSIS_JOBS.list_method_inputs,
        ANALYSIS.get_split_path(FIRST_KFOLD_SPLIT),
    output:
        ANALYSIS.get_permutations_path("{method}"),
    log:
        OUT.get_log_path("permute", "{analysis}", "{method}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_permutation_memory,
    params:
        arguments=ANALYSIS_JOBS.build_permutation_arguments,
        code=compute_script_hash("permute"),
    script:
        "../scripts/permute.py"


rule trace_curve:
    input:
        ANALYSIS_JOBS.list_curve_inputs,
        ANALYSIS.get_split_path(FIRST_KFOLD_SPLIT),
    output:
        ANALYSIS.get_curve_path("{setting}"),
    log:
        OUT.get_log_path("trace_curve", "{analysis}", "{setting}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_curve_memory,
    params:
        arguments=ANALYSIS_JOBS.build_curve_arguments,
        code=compute_script_hash("trace_curve"),
    script:
        "../scripts/trace_curve.py"


rule learning_curve:
    input:
        ANALYSIS_JOBS.list_method_inputs,
        ANALYSIS.get_split_path(FIRST_KFOLD_SPLIT),
    output:
        ANALYSIS.learning,
    log:
        OUT.get_log_path("learning_curve", "{analysis}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_method_memory,
    params:
        arguments=ANALYSIS_JOBS.build_method_arguments,
        code=compute_script_hash("learning_curve"),
    script:
        "../scripts/learning_curve.py"


rule test_connections:
    input:
        ANALYSIS.participants,
        ANALYSIS.groups,
        ANALYSIS_JOBS.list_group_test_inputs,
    output:
        ANALYSIS.edges,
    log:
        OUT.get_log_path("test_connections", "{analysis}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=ANALYSIS_JOBS.estimate_group_test_memory,
    params:
        arguments=ANALYSIS_JOBS.build_group_test_arguments,
        code=compute_script_hash("test_connections"),
    script:
        "../scripts/test_connections.py"
