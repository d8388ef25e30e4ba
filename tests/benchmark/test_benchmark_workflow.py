"""The benchmark's rules, on a partly labelled table."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import yaml

from connembed.storage.formats import read_tsv
from helpers.feature_sets import hide_labels, simulate_blobs

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"


def test_a_partly_labelled_table_is_scored_embedded_and_labelled(tmp_path):
    values, labels = simulate_blobs(gap=4)
    names, visible_labels = np.array(["=1+1", "<b>", "cat", ""]), hide_labels(labels, 0.5)
    rows = [f"{n:03},{names[visible_labels[n]]},{','.join(map(str, row))}" for n, row in enumerate(values)]
    (tmp_path / "my set.csv").write_text("\n".join(["id,label,a,b,c,d,e,f", *rows]))

    def run_benchmark(*methods):
        benchmark = {
            "path": "my set.csv",
            "methods": list(methods),
            "labelled": [0.2, 1],
            "count_methods": ["sr-ssdr"],
            "repeats": 2,
            "dims": [1],
            "fixed_dim": 2,
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump({"benchmarks": {"2024": benchmark}}))
        command = [
            "-m",
            "snakemake",
            "benchmarks",
            "-s",
            SNAKEFILE,
            "--cores",
            "1",
            "--configfile",
            "study.yaml",
        ]
        process = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return read_tsv(output_directory / "tables/benchmarks.tsv")

    output_directory = tmp_path / "results"
    table = run_benchmark("pca", "sr-ssdr")
    assert [(row["labelled"], row["method"], row["dim"]) for row in table] == [
        (*key, dim) for key in [(1, "sr-ssdr"), (0.2, "sr-ssdr"), (0.2, "pca")] for dim in (1, 2)
    ]
    assert table[3]["accuracy"] == 1
    summary = read_tsv(output_directory / "tables/benchmarks-summary.tsv")
    assert [row["labels_per_class"] for row in summary] == [1, 2, 2]
    inferred = read_tsv(output_directory / "benchmarks/2024/labels.tsv")
    assert [row["label"] for row in inferred] == names[labels].tolist()
    assert [row["source"] for row in inferred] == np.where(visible_labels < 0, "sr-ssdr", "given").tolist()
    embedding = read_tsv(output_directory / "benchmarks/2024/embedding.tsv")
    assert (len(embedding), embedding[7]["id"], list(embedding[7])) == (60, "007", ["id", "dim1", "dim2"])
    for suffix in ("20", "labels"):
        assert (output_directory / f"figures/benchmark-2024_{suffix}.pdf").stat().st_size > 5000

    scores = output_directory / "benchmarks/2024/scores/sr-ssdr.tsv"
    modification_time = scores.stat().st_mtime_ns
    assert run_benchmark("sr-ssdr") == table[:4]
    assert scores.stat().st_mtime_ns == modification_time
