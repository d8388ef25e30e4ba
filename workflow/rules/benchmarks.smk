# Feature sets -> Sr-SSDR and its baselines -> 1-NN accuracy with few labels.

from connembed.benchmark.plan import TABLES, list_figure_outputs
from connembed.benchmark.rule_inputs import (
    BenchmarkRuleInputs,
    estimate_fitting_memory_mb,
    estimate_splitting_memory_mb,
    estimate_table_memory_mb,
)

BENCHMARK_INPUTS = BenchmarkRuleInputs(BENCHMARKS, STUDY.benchmarks, OUT, INPUTS)


rule benchmark_features:
    output:
        BENCHMARK.features,
    log:
        OUT.get_log_path("benchmarks", "{benchmark}", "features"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=BENCHMARK_INPUTS.estimate_reading_memory_mb,
    params:
        path=BENCHMARK_INPUTS.identify_source,
        arguments=BENCHMARK_INPUTS.get_reader_arguments,
        code=compute_script_hash("benchmark_features"),
    script:
        "../scripts/benchmark_features.py"


rule benchmark_splits:
    input:
        rules.benchmark_features.output,
    output:
        BENCHMARK.splits,
    log:
        OUT.get_log_path("benchmarks", "{benchmark}", "splits"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=estimate_splitting_memory_mb,
    params:
        arguments=BENCHMARK_INPUTS.get_split_arguments,
        seed=SETTINGS.seed,
        code=compute_script_hash("benchmark_splits"),
    script:
        "../scripts/benchmark_splits.py"


rule benchmark_score:
    input:
        features=rules.benchmark_features.output[0],
        splits=rules.benchmark_splits.output[0],
    output:
        scores=BENCHMARK.get_scores_path("{job}"),
        rounds=BENCHMARK.get_rounds_path("{job}"),
    log:
        OUT.get_log_path("benchmarks", "{benchmark}", "score-{job}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=estimate_fitting_memory_mb,
    params:
        arguments=BENCHMARK_INPUTS.get_scoring_arguments,
        code=compute_script_hash("benchmark_score"),
    script:
        "../scripts/benchmark_score.py"


rule benchmark_embed:
    input:
        rules.benchmark_features.output,
    output:
        embedding=BENCHMARK.embedding,
        labels=BENCHMARK.labels,
    log:
        OUT.get_log_path("benchmarks", "{benchmark}", "embed"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=estimate_fitting_memory_mb,
    params:
        arguments=BENCHMARK_INPUTS.get_embedding_arguments,
        code=compute_script_hash("benchmark_embed"),
    script:
        "../scripts/benchmark_embed.py"


rule benchmark_tables:
    input:
        unpack(BENCHMARK_INPUTS.list_score_files),
    output:
        curves=OUT.get_table_path(TABLES[0]),
        summary=OUT.get_table_path(TABLES[1]),
        rounds=OUT.get_table_path(TABLES[2]),
        claims=OUT.benchmark_claims,
    log:
        OUT.get_log_path("benchmarks", "tables"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=estimate_table_memory_mb,
    params:
        fixed_dims=BENCHMARK_INPUTS.get_fixed_dims,
        code=compute_script_hash("benchmark_tables"),
    script:
        "../scripts/benchmark_tables.py"


rule benchmark_figures:
    input:
        curves=rules.benchmark_tables.output.curves,
        summary=rules.benchmark_tables.output.summary,
        rounds=rules.benchmark_tables.output.rounds,
    output:
        list_figure_outputs(BENCHMARKS, OUT),
    log:
        OUT.get_log_path("benchmarks", "figures"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=1000,
    params:
        figures=BENCHMARK_INPUTS.plan_figures,
        code=compute_script_hash("benchmark_figures"),
    script:
        "../scripts/benchmark_figures.py"
