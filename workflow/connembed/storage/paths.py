"""Every path in the output directory. No other module builds an output path.

Paths are strings, so that a Snakemake wildcard such as `{cohort}` can stand for a name.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

# The entries of `outdir` that connembed may write. It reads and deletes no others.
TOP_LEVEL_ENTRIES = (
    "report.html",
    "tables",
    "figures",
    "predictions",
    "cohorts",
    "benchmarks",
    "simulated",
    "provenance",
    "logs",
)
METADATA_DIRECTORY = ".connembed"  # the output manifest and the input checksums
LOCK_FILE = ".lock"
# Path prefixes whose named groups identify the config entry that produces the file.
OUTPUT_OWNER_PATTERNS = (
    r"(?:cohorts/|simulated/|figures/cohort-)(?P<cohort>[^/]+)/",
    r"cohorts/(?P<cohort>[^/]+)/(?P<model>model)/",
    r"cohorts/(?P<cohort>[^/]+)/(?P<stage>scores/\w+|embeddings|explanation)/(?P<method>[^/]+)/",
    r"cohorts/(?P<cohort>[^/]+)/(?P<stage>permutations)/(?P<method>[^/]+)\.tsv",
    r"cohorts/(?P<cohort>[^/]+)/(?P<setting>edges|learning)\.tsv",
    r"benchmarks/(?P<benchmark>[^/]+)/",
    r"(?P<figure>figures/benchmark-[^/]+)\.\w+$",
    r"predictions/(?P<prediction>[^/]+)\.\w+$",
    r"tables/(?P<table>[^/]+)\.\w+$",
)
FIRST_RELEASE_OUTPUT_PATTERN = "|".join(
    (
        r"report\.html|logs/.+\.log|predictions/[^/]+\.tsv|simulated/.+",
        r"provenance/(config\.yaml|software\.json|(cohorts|benchmarks)/[^/]+\.tsv)",
        r"tables/(diagnosis|sites|comparisons|motion|permutations|curves|claims)\.(tsv|md|tex)",
        r"tables/benchmarks(-summary|-rounds)?\.(tsv|md|tex)",
        r"figures/benchmark-[^/]+_([\d.]+|ablations|convergence)\.(png|pdf)",
        r"figures/cohort-[^/]+/((matrices|connections)-[^/]+|motion|roc|sites|curves|embeddings)\.(png|pdf)",
        r"benchmarks/(claims\.tsv|[^/]+/((features|splits)\.npz|(embedding|labels|(scores|rounds)/[^/]+)\.tsv))",
        r"cohorts/(_claims|[^/]+/(people|exclusions|notes|predictions|settings))\.tsv",
        r"cohorts/[^/]+/(regions\.json|model/(model\.json|weights\.npz)|features/[^/]+/\w+\.npy)",
        r"cohorts/[^/]+/(timeseries|connectivity)/(batch-\d+\.json|[^/]+/[^/]+\.npz)",
        r"cohorts/[^/]+/(atlases|splits|embeddings|scores|permutations|curves|explanation|quality|work)/.+\.(tsv|npz)",
        r"cohorts/[^/]+/derivatives/(dataset_description\.json|sub-.+_desc-(denoised|confounds|quality)_\w+\.\w+)",
    )
)
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
ANALYSIS_KEY_PATTERN = f"{NAME_PATTERN}(?:/analyses/{NAME_PATTERN})?"
FIRST_KFOLD_SPLIT, SITE_SPLIT = "kfold-0", "site-0"
MODEL_CARD, MODEL_WEIGHTS = "model.json", "weights.npz"


def encode_file_name(participant_id: str) -> str:
    """Encode `participant_id` as one safe path component. Distinct ids give distinct names."""
    name = re.sub(r"^[.-]", lambda match: f"%{ord(match[0]):02X}", quote(participant_id, safe=""))
    return (
        name
        if len(name) <= 120
        else f"{name[:100]}~{hashlib.sha256(participant_id.encode()).hexdigest()[:16]}"
    )


class _RelativePath:
    """A descriptor for a file or directory at a fixed path inside a `_DirectoryPaths`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, directory: _DirectoryPaths, _: type) -> str:
        return directory.join(self.name)


@dataclass(frozen=True)
class _DirectoryPaths:
    path: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    def join(self, relative_path: str) -> str:
        return f"{self.path}/{relative_path}" if self.path else relative_path


class DatasetPaths(_DirectoryPaths):
    """`cohorts/NAME`: the files that depend on no outcome."""

    scans = _RelativePath("scans.tsv")
    scan_exclusions = _RelativePath("scan-exclusions.tsv")
    scan_notes = _RelativePath("scan-notes.tsv")
    regions = _RelativePath("regions.json")
    derivatives = _RelativePath("derivatives")
    derivatives_ignored = _RelativePath("derivatives/.bidsignore")
    derivatives_description = _RelativePath("derivatives/dataset_description.json")

    def get_series_path(self, atlas: str, participant_id: str) -> str:
        return self.join(f"timeseries/{atlas}/{encode_file_name(participant_id)}.npz")

    def get_matrices_path(self, atlas: str, participant_id: str) -> str:
        return self.join(f"connectivity/{atlas}/{encode_file_name(participant_id)}.npz")

    def get_batch_records_path(self, batch: str) -> str:
        """The scan records of a batch: the rule's declared output for the series in the same directory."""
        return self.join(f"timeseries/batch-{batch}.json")

    def get_batch_signatures_path(self, batch: str) -> str:
        """The signatures for duplicate detection: the rule's declared output for the batch's matrices."""
        return self.join(f"connectivity/batch-{batch}.npz")

    def get_feature_table_path(self, table: str) -> str:
        """A table of features as the user provided it."""
        return self.join(f"features/{table}/given.npz")

    def get_atlas_table_path(self, atlas: str) -> str:
        return self.join(f"atlases/{atlas}.tsv")

    def get_features_path(self, source: str, view: str) -> str:
        return self.join(f"features/{source}/{view}.npy")

    def get_derivative_path(self, stem: str, suffix: str) -> str:
        """A file of one run. `stem` is the run's BIDS path, up to its last entity."""
        return self.join(f"derivatives/{stem}_{suffix}")

    def get_run_series_path(self, stem: str, atlas: str, extension: str = "tsv") -> str:
        """The denoised series: volumes by regions with label ids as header; empty if the run is excluded."""
        return self.get_derivative_path(stem, f"seg-{atlas}_desc-denoised_timeseries.{extension}")

    def get_run_record_path(self, stem: str) -> str:
        """The run's quality measures, and the reason if it is excluded."""
        return self.get_derivative_path(stem, "desc-quality_bold.json")

    def get_run_picture_path(self, stem: str) -> str:
        return self.get_derivative_path(stem, "desc-quality_bold.png")

    def get_run_confounds_path(self, stem: str, extension: str = "tsv") -> str:
        return self.get_derivative_path(stem, f"desc-confounds_timeseries.{extension}")

    def list_scan_files(self) -> list[Path]:
        """List the existing batch files, and then each participant's series and matrix files."""
        stages = [Path(self.join(stage)) for stage in ("timeseries", "connectivity")]
        return [
            file for pattern in ("batch-*", "*/*.npz") for stage in stages for file in stage.glob(pattern)
        ]

    def get_intermediate_path(self, stem: str, step: str) -> str:
        """The intermediate arrays that one imaging step passes to the next."""
        return self.join(f"work/{stem}_{step}.npz")


class AnalysisPaths(_DirectoryPaths):
    """`cohorts/KEY`, where the analysis key is `COHORT` or `COHORT/analyses/ANALYSIS`.

    >>> paths = AnalysisPaths("results/cohorts/abide/analyses/srs")
    >>> paths.name, paths.dataset.scans
    ('srs', 'results/cohorts/abide/scans.tsv')
    """

    participants = _RelativePath("people.tsv")
    exclusions = _RelativePath("exclusions.tsv")
    notes = _RelativePath("notes.tsv")
    links = _RelativePath("links.tsv")
    groups = _RelativePath("groups.tsv")
    predictions = _RelativePath("predictions.tsv")
    settings = _RelativePath("settings.tsv")
    edges = _RelativePath("edges.tsv")
    learning = _RelativePath("learning.tsv")
    scan_quality = _RelativePath("quality/scans.tsv")
    motion = _RelativePath("quality/motion.tsv")
    motion_connectivity = _RelativePath("quality/motion-connectivity.tsv")
    means = _RelativePath("quality/means.npz")
    model = _RelativePath("model")
    model_status = _RelativePath("model-status.json")
    model_card = _RelativePath(f"model/{MODEL_CARD}")
    model_weights = _RelativePath(f"model/{MODEL_WEIGHTS}")

    @property
    def dataset(self) -> DatasetPaths:
        return DatasetPaths(re.sub(r"(\bcohorts/[^/]+)/analyses/[^/]+$", r"\1", self.path))

    def get_split_path(self, split: str) -> str:
        return self.join(f"splits/{split}.tsv")

    def get_embeddings_path(
        self, method: str, source: str, view: str, split: str, suffix: str = "npz"
    ) -> str:
        return self.join(f"embeddings/{method}/{source}/{view}/{split}.{suffix}")

    def get_scores_path(self, kind: str, method: str, job: str, part: str = "scores") -> str:
        """`part` is `scores` or `settings`."""
        return self.join(f"scores/{kind}/{method}/{job}_{part}.tsv")

    def get_permutations_path(self, method: str) -> str:
        return self.join(f"permutations/{method}.tsv")

    def get_curve_path(self, setting: str) -> str:
        return self.join(f"curves/{setting}.tsv")

    def get_explanation_path(self, method: str, table: str) -> str:
        return self.join(f"explanation/{method}/{table}.tsv")


class BenchmarkPaths(_DirectoryPaths):
    """`benchmarks/NAME`."""

    features = _RelativePath("features.npz")
    splits = _RelativePath("splits.npz")
    embedding = _RelativePath("embedding.tsv")
    labels = _RelativePath("labels.tsv")

    def get_scores_path(self, job: str) -> str:
        return self.join(f"scores/{job}.tsv")

    def get_rounds_path(self, job: str) -> str:
        return self.join(f"rounds/{job}.tsv")


class OutputPaths(_DirectoryPaths):
    """`outdir`. Its path is empty when it is the working directory."""

    report = _RelativePath("report.html")
    config = _RelativePath("provenance/config.yaml")
    software = _RelativePath("provenance/software.json")
    benchmark_claims = _RelativePath("benchmarks/claims.tsv")
    cohort_claims = _RelativePath("cohorts/_claims.tsv")

    def get_dataset_paths(self, cohort: str) -> DatasetPaths:
        return DatasetPaths(self.join(f"cohorts/{cohort}"))

    def get_analysis_paths(self, key: str) -> AnalysisPaths:
        return AnalysisPaths(self.join(f"cohorts/{key}"))

    def get_benchmark_paths(self, name: str) -> BenchmarkPaths:
        return BenchmarkPaths(self.join(f"benchmarks/{name}"))

    def get_simulation_directory(self, cohort: str) -> str:
        return self.join(f"simulated/{cohort}")

    def get_table_path(self, name: str, suffix: str = "tsv") -> str:
        return self.join(f"tables/{name}.{suffix}")

    def get_prediction_path(self, name: str, suffix: str = "tsv") -> str:
        return self.join(f"predictions/{name}.{suffix}")

    def get_figure_index_path(self, cohort: str) -> str:
        """The index of a cohort's figures, which are in the same directory."""
        return self.join(f"figures/cohort-{cohort}/figures.json")

    def get_cohort_figure_path(self, cohort: str, name: str) -> str:
        """The path without a file extension."""
        return self.join(f"figures/cohort-{cohort}/{name}")

    def get_benchmark_figure_path(self, benchmark: str, part: str) -> str:
        """The path without a file extension."""
        return self.join(f"figures/benchmark-{benchmark}_{part}")

    def get_checksums_path(self, kind: str, name: str, suffix: str = "tsv") -> str:
        """`kind` is `cohorts` or `benchmarks`. The JSON file beside the table names its config."""
        return self.join(f"provenance/{kind}/{name}.{suffix}")

    def get_log_path(self, *parts: str) -> str:
        return self.join(f"logs/{'/'.join(parts)}.log")
