# What the rules of every stage share.
from connembed.analysis.explanation.columns import EXPLANATION_COLUMNS as EXPLANATIONS
from connembed.analysis.methods.registry import ONE_STAGE_FAMILY_PATTERN
from connembed.storage.code_hash import compute_script_hash
from connembed.storage.paths import ANALYSIS_KEY_PATTERN, NAME_PATTERN

CONDA = str(ROOT / "envs" / "environment.yaml")
DATASET, ANALYSIS = OUT.get_dataset_paths("{cohort}"), OUT.get_analysis_paths("{analysis}")
BENCHMARK = OUT.get_benchmark_paths("{benchmark}")
INPUTS = RUN.input_checksums


wildcard_constraints:
    cohort=NAME_PATTERN,
    analysis=ANALYSIS_KEY_PATTERN,
    benchmark=NAME_PATTERN,
    prediction=NAME_PATTERN,
    atlas=NAME_PATTERN,
    source=NAME_PATTERN,
    table=NAME_PATTERN,
    view=NAME_PATTERN,
    method=NAME_PATTERN,
    family=ONE_STAGE_FAMILY_PATTERN,
    split=r"(kfold|site)-\d+",
    batch=r"\d+",
