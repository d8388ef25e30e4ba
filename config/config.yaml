# Defaults. Your own file adds `cohorts` or `benchmarks`; with neither, demo.yaml runs.
outdir: results
data_dir: resources
seed: 0
