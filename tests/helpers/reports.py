"""Cohorts with synthetic held-out scores, and the jobs of the report, run in this process."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from connembed.analysis.explanation.patterns import explain_scores
from connembed.analysis.group_tests import build_edge_table
from connembed.analysis.methods.registry import METHODS
from connembed.analysis.stored_predictions import read_predictions
from connembed.cohort.dataset import write_dataset
from connembed.cohort.ingestion.inclusion import InclusionResult
from connembed.cohort.records import Participant
from connembed.cohort.relatedness.link_files import Grouping, write_links
from connembed.cohort.sample import write_sample
from connembed.evaluation.outcomes import BinaryOutcome, ContinuousOutcome, MulticlassOutcome
from connembed.planning.report_context import build_cohort_context
from connembed.report.figures.cohort_figures import write_cohort_figures
from connembed.report.html.page import write_report
from connembed.results.context import AnalysisDesign, CohortReportContext, ValidationContext
from connembed.results.frames import read_result_table
from connembed.results.overview import write_overview
from connembed.results.tables.registry import list_analysis_tables, list_configured_tables, list_validations
from connembed.results.tables.writer import write_validation_tables
from connembed.storage.formats import write_frame, write_json, write_text, write_tsv
from connembed.storage.paths import OutputPaths
from helpers.result_tables import write_tables
from helpers.template_coverage import instrument_template

BINARY_OUTCOME, MULTICLASS_OUTCOME, CONTINUOUS_OUTCOME = (
    BinaryOutcome(("control", "ASD")),
    MulticlassOutcome(("low", "mid", "high")),
    ContinuousOutcome(("iq",)),
)
TABLE_NAMES = [
    *("diagnosis", "regression", "sites", "comparisons", "motion", "permutations", "subgroups"),
    *("confusion", "calibration", "flow", "characteristics", "checks", "claims"),
]


def build_participants(outcome, y, **columns):
    """`columns` maps a field of Participant to one value for each element of `y`."""
    participants = []
    for i, label in enumerate(np.asarray(y).tolist()):
        group = outcome.classes[label] if outcome.classes else str(label)
        fields = {name: np.asarray(values, object)[i] for name, values in columns.items()}
        participants.append(Participant(f"p{i:05d}", group, label, **fields))
    return participants


def compute_probabilities(outcome, scores):
    if not outcome.classes:
        return np.full(scores.shape, np.nan)
    return expit(scores) if outcome.n_outputs == 1 else softmax(scores, axis=1)


class ScoredCohort:
    """A cohort's output directory, in which each method has the given `scores` under every scheme.

    Under `kfold`, participant i is in fold (i // 6) mod 5. The first method is the primary one.
    """

    def __init__(
        self,
        directory,
        outcome,
        participants,
        scores,
        schemes=("kfold",),
        links=(),
        exclusions=(),
        **overrides,
    ):
        self.paths = OutputPaths(str(directory))
        analysis_paths = self.paths.get_analysis_paths("toy")
        write_dataset(analysis_paths.dataset, InclusionResult(participants))
        write_sample(analysis_paths, InclusionResult(participants, list(exclusions)))
        ids = [participant.id for participant in participants]
        participant_indices = np.arange(len(participants))
        for link in links:
            if link.is_same_participant:
                participant_indices[ids.index(link.linked_id)] = participant_indices[ids.index(link.id)]
        write_links(analysis_paths, participants, links, Grouping(participant_indices, participant_indices))
        kfold_indices = np.arange(len(participants)) // 6 % 5
        rows = []
        for scheme in schemes:
            folds = kfold_indices if scheme == "kfold" else [participant.site for participant in participants]
            for method, values in scores.items():
                keys = {"scheme": scheme, "method": method, "repeat": 0}
                rows += [keys | row for row in _build_score_rows(outcome, ids, folds, values)]
        write_tsv(analysis_paths.predictions, rows)
        write_tsv(analysis_paths.settings, [], ["method"])
        method_configs = {name: replace(METHODS[name], atlases=("toy",)) for name in scores}
        for name in method_configs.keys() & {"confounds-only", "combined"}:
            method_configs[name] = replace(method_configs[name], covariates=("site", "age", "sex", "motion"))
        design = AnalysisDesign(next(iter(scores)), method_configs, {}, [], [], [], [], None, 0, 5, 1, False)
        self.context = CohortReportContext(
            analysis_paths, False, outcome, [], 0, False, {}, [], {}, [], design
        )._replace(**overrides)

    def build_tables(self):
        write_tables(self.context, TABLE_NAMES, self.paths)
        return {name: read_result_table(self.paths.get_table_path(name)) for name in TABLE_NAMES}

    def build_checks(self):
        return self.build_tables()["checks"].set_index("check")

    def build_page(self):
        self.build_tables()
        return write_page(self.paths, self.context, TABLE_NAMES, {})


def _build_score_rows(outcome, ids, folds, values):
    scores = np.asarray(values, float).reshape(len(ids), -1)
    columns = {"id": ids, "fold": folds} | outcome.build_prediction_columns(
        scores, compute_probabilities(outcome, scores)
    )
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def build_explanation_tables(run, method):
    """Return the explanation tables of `method`, for an InProcess run that has been scored."""
    run._write_stacks([(atlas, "low") for atlas in run.stored.regions])
    predictions = read_predictions(
        run.paths, run.stored.participants, run.plan.outcome, run.plan.method_configs
    )
    return explain_scores(run.get_method_job(method), predictions["kfold", method])


def write_run_report(run):
    """Run the remaining jobs of an InProcess `run`, and return the path of `report.html`."""
    paths, config = run.study.paths, run.study.config
    context = build_cohort_context(run.study, "toy")
    if design := context.design:
        run.score()
        for method in design.explained_methods:
            for name, table in build_explanation_tables(run, method).items():
                write_frame(run.paths.get_explanation_path(method, name), table)
        if design.group_tests:
            write_frame(
                run.paths.edges, build_edge_table(run.stored, context.outcome, design.covariates, 99, 0)
            )
        write_tables(context, list_analysis_tables(config), paths)
    else:
        write_tsv(paths.get_table_path("claims"), [], ["claim"])
    for name, entry in config.predict.items():
        rows, record = run.predict(entry.model)
        write_tsv(paths.get_prediction_path(name), rows)
        write_json(paths.get_prediction_path(name, "json"), record.to_json())
    if names := list_validations(config):
        write_validation_tables(
            [ValidationContext(name, context.paths, context.outcome) for name in names], paths
        )
    return write_page(paths, context, list_configured_tables(config), dict.fromkeys(config.predict, "toy"))


def write_page(paths, context, table_names, prediction_cohorts, benchmarks=(), commit=None):
    write_overview(context.paths, context.outcome, context.quality_record_paths)
    write_cohort_figures(paths, context, table_names, list(prediction_cohorts))
    write_json(paths.software, {"commit": commit, "versions": {"numpy": "2.0", "scipy": "1.0"}})
    write_text(paths.config, "")
    write_report(paths, [context], benchmarks, prediction_cohorts, table_names, instrument_template()[0])
    return Path(paths.report)
