"""The record types that describe a study to the tables and the report.

Planning builds them, so this module imports neither pandas nor SciPy.
"""

from typing import NamedTuple

from connembed.analysis.methods.method_config import MethodConfig
from connembed.evaluation.outcomes import Outcome
from connembed.storage.paths import AnalysisPaths


class AnalysisDesign(NamedTuple):
    """The methods of an analysis, and its cross-validation settings."""

    primary_method: str
    methods: dict[str, MethodConfig]
    ablations: dict[str, MethodConfig]
    explained_methods: list[str]
    embedding_paths: list[str]  # the files of one split, for the figure
    cautions: list[str]
    covariates: list[str]
    source_model_description: str | None  # such as "the model of the cohort abide"
    seed: int
    fold_count: int
    repeat_count: int
    group_tests: bool
    collinear_covariates: tuple[str, ...] = ()  # the covariates that nearly determine the outcome

    @property
    def method_configs(self) -> dict[str, MethodConfig]:
        return self.methods | self.ablations


class CohortReportContext(NamedTuple):
    """A cohort and its analysis. `design` is None if the cohort trains no model."""

    paths: AnalysisPaths
    simulated: bool
    outcome: Outcome | None
    atlases: list[str]
    unselected_count: int  # the participants that the setting `keep` filters out
    has_supplied_matrices: bool  # the input is connectivity matrices, not time series
    abide_strategies: dict[str, str]  # the denoising strategy of each atlas, for the built-in ABIDE data
    imaging_sentences: list[str]  # the methods text on image preprocessing
    quality_record_paths: dict[str, list[str]]  # by participant id; empty unless the input is images
    notes: list[str]
    design: AnalysisDesign | None
    # The optional jobs of the analysis, whose files the tables read.
    permuted_methods: tuple[str, ...] = ()
    curve_settings: tuple[str, ...] = ()
    has_learning_curve: bool = False

    @property
    def name(self) -> str:
        return self.paths.dataset.name

    @property
    def analysis_name(self) -> str:
        return self.paths.name

    @property
    def uses_transfer(self) -> bool:
        return bool(self.design and self.design.source_model_description)


class ValidationContext(NamedTuple):
    """The `predict` entry `name`, and the labelled cohort that it scores."""

    name: str
    paths: AnalysisPaths
    outcome: Outcome
    simulated: bool = False


class BenchmarkReportContext(NamedTuple):
    name: str
    methods_paragraph: str
    figure_stems: list[str]  # paths without a suffix
