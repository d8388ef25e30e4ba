"""Tiny simulated time-series studies, and two ways to run them: through Snakemake, or in this process."""

import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml

from connembed.analysis.data import AnalysisData
from connembed.analysis.jobs.scoring import write_scores
from connembed.analysis.saved_models.prediction import apply_saved_model
from connembed.analysis.saved_models.saving import save_method
from connembed.analysis.scores import concatenate_score_files
from connembed.analysis.splits import write_split
from connembed.cohort.anatomy import write_atlas_table
from connembed.cohort.dataset import include_scans
from connembed.cohort.ingestion.batches import store_batch
from connembed.cohort.ingestion.stacks import write_stack
from connembed.cohort.participants.feature_tables import store_feature_table
from connembed.cohort.relatedness.links import link_cohort
from connembed.cohort.sample import include_participants
from connembed.cohort.store import StoredCohort
from connembed.config.loader import load_config
from connembed.connectivity.views import TABLE_VIEW
from connembed.datasets.signals import simulate_region_signals
from connembed.errors import StudyError
from connembed.planning.jobs.analysis import AnalysisJobs
from connembed.planning.jobs.dataset import DatasetJobs
from connembed.planning.report_context import build_cohort_context
from connembed.planning.study_plan import StudyPlan
from connembed.results.tables.registry import list_analysis_tables
from connembed.runtime.data_provider import LocalDataProvider
from connembed.storage.formats import read_tsv, write_tsv
from connembed.storage.input_checksums import InputChecksums
from connembed.storage.paths import OutputPaths
from helpers.result_tables import write_tables

ROOT = Path(__file__).parents[2]
COLUMNS = {"site": "site", "age": "age", "sex": "sex", "motion": "motion"}
# The changes to `write_study`'s cohort that ask for each kind of outcome.
OUTCOMES = {
    "two": {},
    "classes": {"columns": COLUMNS | {"label": "subtype"}, "outcome": "classes", "positive": None},
    "number": {"columns": COLUMNS | {"label": "severity"}, "outcome": "number", "positive": None},
}


def simulate_signals(number, effect=1.0, volumes=60, regions=12):
    """Person `number`'s series. Even numbers are the affected ones."""
    return simulate_region_signals(
        np.random.default_rng(number), volumes, regions, effect * (number % 2 == 0)
    )


def write_series(path, values, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = range(1, values.shape[1] + 1) if names is None else names
    np.savetxt(path, values, "%.9g", "\t", header="\t".join(f"#{name}" for name in names), comments="")


def build_participant_row(number):
    return {
        "participant_id": f"s{number:02d}",
        "group": "control" if number % 2 else "ASD",
        "subtype": "control" if number % 2 else ("ASD-1", "ASD-2")[number // 2 % 2],
        "severity": 10 * (number % 2 == 0) + number * 3 % 7,
        "site": "ABC"[number // 2 % 3],
        "age": 8 + number * 7 % 23,
        "sex": "FM"[number // 3 % 2],
        "motion": 0.05 + number * 5 % 17 / 100,
    }


def write_study(directory, participants=24, effect=1.0, regions=12, first=0, **changes):
    """Write `participants.tsv` and `rois/s00.1D`... into `directory`, and return the cohort's config."""
    numbers = range(first, first + participants)
    for number in numbers:
        write_series(
            directory / "rois" / f"s{number:02d}.1D", simulate_signals(number, effect, regions=regions)
        )
    write_tsv(directory / "participants.tsv", map(build_participant_row, numbers))
    cohort = {
        "participants": str(directory / "participants.tsv"),
        "columns": dict(COLUMNS),
        "positive": "ASD",
        "timeseries": {"toy": str(directory / "rois" / "{id}.1D")},
        "folds": 3,
        "repeats": 1,
    }
    return {key: value for key, value in (cohort | changes).items() if value is not None}


def plan_study(directory, cohort, target="tables", others=None, **config):
    """The Study of a config with this cohort, named `toy`, once the target is planned."""
    outdir = str(directory / "results")
    settings = load_config({"outdir": outdir, "cohorts": {"toy": cohort} | (others or {})} | config)
    study = StudyPlan(settings, OutputPaths(outdir), LocalDataProvider())
    study.selection = study.select_targets([target])
    return study


class InProcess:
    """The rules' work for the cohort `toy`, without the seconds that Snakemake takes to start each job.

    Making one reads the series, and leaves the cohort in `stored`.
    """

    def __init__(self, directory, cohort, target="tables", **config):
        self.study = study = plan_study(directory, cohort, target, **config)
        if study.issues:
            raise StudyError.from_issues(study.issues)
        self.cohort, dataset = study.samples["toy"], study.datasets["toy"]
        self.paths, self._stacked = self.cohort.paths, set()
        checksums = InputChecksums(directory / "checksums")
        dataset_jobs, analysis_jobs = DatasetJobs(study, checksums), AnalysisJobs(study, checksums)
        for batch in dataset.batches:
            _run_job(store_batch, dataset_jobs.build_series_arguments, batch=batch)
        for table in dataset.tables:
            _run_job(store_feature_table, dataset_jobs.build_feature_table_arguments, table=table)
        _run_job(include_scans, dataset_jobs.build_inclusion_arguments)
        _run_job(include_participants, analysis_jobs.build_sample_arguments)
        for atlas in dataset.layouts:
            write_atlas_table(dataset.paths, atlas)
        self.stored = StoredCohort.read(self.paths)
        self._write_stacks([(table, TABLE_VIEW) for table in dataset.tables])
        if study.selection.analyses:
            self.plan = study.analyses["toy"]
            self._write_stacks([(atlas, "log") for atlas in dataset.layouts])
            _run_job(link_cohort, analysis_jobs.build_link_arguments)
            for split in {split for splits in self.plan.splits.values() for split in splits}:
                _run_job(write_split, analysis_jobs.build_split_arguments, split=split)

    def get_method_job(self, name):
        self._write_stacks(self.plan.method_configs[name].stored_blocks)
        return self.plan.get_method_job(self.plan.method_configs[name])

    def load_data(self, name):
        return AnalysisData(self.get_method_job(name))

    def score(self):
        """Cross-validate every method, and write `predictions.tsv` and `settings.tsv`."""
        files = []
        for name, splits in self.plan.splits.items():
            paths = [self.paths.get_scores_path("all", name, "all", part) for part in ("scores", "settings")]
            write_scores(self.get_method_job(name), splits, *paths)
            files.append([(name, path) for path in paths])
        concatenate_score_files([scores for scores, _ in files], self.paths.predictions)
        concatenate_score_files([settings for _, settings in files], self.paths.settings)
        return self

    def tables(self):
        """Cross-validate every method, and return each table's lines."""
        self.score()
        names = list_analysis_tables(self.study.config)
        write_tables(build_cohort_context(self.study, "toy"), names, self.study.paths)
        return {name: read_tsv(self.study.paths.get_table_path(name)) for name in names}

    def save(self, name=None, denoising=None):
        """Save a method, by default the headline one, and return the model's directory."""
        name = name or self.plan.primary_method
        save_method(name, self.get_method_job(name), False, denoising or {})
        return self.paths.model

    def predict(self, model, denoising=None):
        """Each person's line of `predictions/NAME.tsv`, and the record beside it."""
        return apply_saved_model(str(model), self.paths, denoising or {})

    def _write_stacks(self, blocks):
        for block in set(blocks) - self._stacked:
            write_stack(self.paths.dataset, *block)
        self._stacked |= set(blocks)


def _run_job(function, build_arguments, **wildcards):
    function(**build_arguments(SimpleNamespace(cohort="toy", analysis="toy", **wildcards)))


def copy_workflow(directory):
    for part in ("workflow", "config", "envs"):
        shutil.copytree(ROOT / part, directory / part)
    shutil.copy(ROOT / "Snakefile", directory)


def build_workflow_command(directory, config, *arguments, cores=1, root=ROOT):
    """Save `config` in `directory`, and return what `subprocess` needs to run the workflow there."""
    (directory / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    words = [sys.executable, "-m", "snakemake", *arguments, "-s", str(root / "Snakefile")]
    environment = os.environ | {"SNAKEMAKE_PROFILE": str(root / "workflow" / "profiles" / "local")}
    return {
        "args": [*words, "--cores", str(cores), "--configfile", "study.yaml"],
        "cwd": directory,
        "env": environment,
    }


def run_workflow(directory, config, *arguments, succeeds=True, **options):
    """Run the workflow, and return all that it printed."""
    start_time = time.time()
    done = subprocess.run(
        **build_workflow_command(directory, config, *arguments, **options), capture_output=True, text=True
    )
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == succeeds, output
    assert find_logged_warnings(directory / config.get("outdir", "results"), start_time) == []
    return output


def find_logged_warnings(output_directory, start_time=0):
    """Return the Python warnings in the job logs since `start_time`, except those that pytest ignores."""
    options = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]
    ignored = [entry.split(":")[1] for entry in options["filterwarnings"] if entry.startswith("ignore:")]
    logs = [log for log in output_directory.glob("logs/**/*.log") if log.stat().st_mtime >= start_time]
    return [
        f"{log}: {line}"
        for log in logs
        for line in re.findall(r".*:\d+: \w*Warning: .*", log.read_text())
        if not any(re.search(message, line) for message in ignored)
    ]


def list_rules(output):
    """The rules of the jobs that a run started or, in a dry run, would start. Targets are left out."""
    targets = {"all", "report", "tables", "diagnosis", "connectivity", "timeseries", "embeddings", "predict"}
    return sorted(
        rule for rule in re.findall(r"^ *(?:local)?rule (\S+):$", output, re.M) if rule not in targets
    )
