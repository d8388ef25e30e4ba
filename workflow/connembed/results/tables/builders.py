"""The functions that compute the rows of each table, and that list the job files that it needs.

The writer adds the columns that identify the analysis. Planning imports this module through the registry,
so everything that needs pandas or SciPy is imported lazily.
"""

import numpy as np
lazy import pandas as pd

from connembed.core.formatting import format_significant
from connembed.results.context import CohortReportContext
from connembed.results.wording import get_positive_class
lazy from connembed.analysis.splits import NO_SITE
lazy from connembed.cohort.records import get_non_missing_mask
lazy from connembed.cohort.store import read_exclusions
lazy from connembed.evaluation.uncertainty.intervals import build_claim_row
lazy from connembed.evaluation.uncertainty.out_of_fold import flatten_estimates
lazy from connembed.results.analysis_results import AnalysisResults, is_below_chance
lazy from connembed.results.checks.data_checks import run_data_checks
lazy from connembed.results.checks.result_checks import run_result_checks
lazy from connembed.results.demographics import count_participant_flow, summarise_characteristics
lazy from connembed.results.frames import concatenate_tables, read_result_table
lazy from connembed.results.pooled import PooledScores
lazy from connembed.results.validation import ExternalValidation

BASELINES = ("pearson-ridge", "tangent-ridge", "cpm", "confounds-only")
TRANSFER_BASELINES = ("extended", "lender")  # the further baselines of the method `borrowed`
# Each claim of the TSK paper, with the pairs of methods in which the first should be better.
CLAIMS = {
    "Fuzzy features beat linear ones": [
        ("paper", "paper-linear"),
        ("paper", "paper-pca"),
        ("paper", "paper-unreduced"),
    ],
    "High order adds to low order": [("paper", "paper-low"), ("paper-unreduced", "paper-low-unreduced")],
    "Two kernels beat one": [("paper", "paper-low"), ("paper", "paper-high")],
}
MIN_SUBGROUP_SIZE = 10


def list_permutation_files(context: CohortReportContext) -> list[str]:
    return [*map(context.paths.get_permutations_path, context.permuted_methods)]


def list_curve_files(context: CohortReportContext) -> list[str]:
    return [*map(context.paths.get_curve_path, context.curve_settings)]


def list_learning_curve_files(context: CohortReportContext) -> list[str]:
    return [context.paths.learning] if context.has_learning_curve else []


def build_metric_table(results: AnalysisResults, table_name: str) -> pd.DataFrame:
    """Return a row for each scheme and method, if `table_name` is the table of this type of outcome."""
    outcome = results.outcome
    if outcome.table != table_name:
        return pd.DataFrame()
    rows = []
    for (scheme, method), predictions in results.predictions.items():
        row = {
            "scheme": scheme,
            "method": method,
            "n": len(set(predictions.rows)),
            **predictions.summarise_metrics(),
            "n_people": len(set(predictions.participant_indices)),
            f"n_{results.metric}": len(predictions.select_contributing_entries(results.metric)),
        }
        if matched := results.matched_estimates[scheme, method]:
            row |= flatten_estimates({outcome.matched_metric: matched.estimate})
            row["n_matched"] = round(matched.size)
        if within_diagnosis := results.compute_r_within_diagnoses(predictions, results.diagnoses):
            row |= flatten_estimates({"r_within_diagnosis": within_diagnosis.estimate})
        rows.append(row | {"folds": len(predictions.fold_entries)})
    column, value = (
        ("positive", get_positive_class(outcome)) if outcome.classes else ("outcome", outcome.names[0])
    )
    return pd.DataFrame(rows).assign(**{column: value})


def build_site_table(results: AnalysisResults) -> pd.DataFrame:
    """Return a row for each method and left-out site."""
    return pd.DataFrame(
        {
            "method": method,
            "site": site,
            "n": len(entries),
            "n_positive": predictions.y[entries].sum() if get_positive_class(results.outcome) else None,
            **predictions.fold_metrics[repeat, site],
        }
        for (scheme, method), predictions in results.predictions.items()
        if scheme == "site"
        for (repeat, site), entries in predictions.fold_entries.items()
    )


def build_comparison_table(results: AnalysisResults) -> pd.DataFrame:
    """Return the paired difference between each method and each of its baselines, in two metrics."""
    rows = []
    for (scheme, method), predictions in results.predictions.items():
        for name in _list_baselines(method, results.design.primary_method):
            baseline = results.predictions.get((scheme, name))
            if baseline is None or name == method:
                continue
            note = f"{name} is under chance, which inflates the gain" if is_below_chance(baseline) else None
            for metric in (results.metric, results.outcome.secondary_metric):
                difference, low, high, p = predictions.estimate_difference(baseline, metric)
                rows.append(
                    {"scheme": scheme, "method": method, "against": name, "metric": metric}
                    | {"difference": difference, "low": low, "high": high, "p": p, "note": note}
                )
    return pd.DataFrame(rows)


def _list_baselines(method: str, primary_method: str) -> list[str]:
    """Return the baselines of `method`, and `primary_method` unless its rows hold that comparison."""
    baselines = [*(TRANSFER_BASELINES if method == "borrowed" else ()), *BASELINES]
    if primary_method in (method, *baselines) or method in _list_baselines(primary_method, primary_method):
        return baselines
    return [*baselines, primary_method]


def build_motion_table(results: AnalysisResults) -> pd.DataFrame:
    return pd.DataFrame(
        {"scheme": scheme, "method": method, **correlations}
        for (scheme, method), predictions in results.predictions.items()
        if (correlations := results.compute_motion_correlations(predictions))
    )


def build_subgroup_table(results: AnalysisResults) -> pd.DataFrame:
    """Return the primary method's metrics by sex, by age tertile and, for a number, by diagnosis.

    The baseline of R squared is the subgroup's mean. Against the cohort's mean, a model would score in the
    youngest tertile merely by predicting a low age.
    """
    pooled = PooledScores.from_first_repeat(results.primary)
    sexes, ages = results.covariates["sex"][pooled.rows], results.covariates["age"][pooled.rows]
    diagnoses = np.array([results.participants[row].diagnosis for row in pooled.rows], object)
    masks = {
        "sex": {sex: sexes == sex for sex in sorted(set(sexes[get_non_missing_mask(sexes)]))},
        "age": _compute_tertile_masks(ages),
        "diagnosis": {name: diagnoses == name for name in results.diagnoses},
    }
    return pd.DataFrame(
        {"method": results.design.primary_method, "by": variable, "subgroup": name}
        | pooled[mask].estimate_metrics(baseline=pooled.y[mask].mean())
        for variable, subgroup_masks in masks.items()
        for name, mask in subgroup_masks.items()
        if mask.sum() >= MIN_SUBGROUP_SIZE
    )


def _compute_tertile_masks(ages: np.ndarray) -> dict[str, np.ndarray]:
    """Return a mask for each tertile of the non-missing `ages`, keyed by its range. Ties merge tertiles."""
    has_age = get_non_missing_mask(ages)
    if not has_age.any():
        return {}
    tertiles = np.searchsorted(np.quantile(ages[has_age], [1 / 3, 2 / 3]), ages)
    return {
        f"{format_significant(ages[mask].min())} to {format_significant(ages[mask].max())}": mask
        for mask in (has_age & (tertiles == tertile) for tertile in np.unique(tertiles[has_age]))
    }


def build_confusion_table(results: AnalysisResults) -> pd.DataFrame:
    classes = results.outcome.classes
    return pd.DataFrame(
        {"scheme": scheme, "method": method, "observed": classes[i], "predicted": classes[j], "count": count}
        for (scheme, method), predictions in results.predictions.items()
        for (i, j), count in np.ndenumerate(PooledScores.from_first_repeat(predictions).count_confusion())
    )


def build_calibration_table(results: AnalysisResults) -> pd.DataFrame:
    return concatenate_tables(
        PooledScores.from_first_repeat(predictions).compute_calibration().assign(scheme=scheme, method=method)
        for (scheme, method), predictions in results.predictions.items()
        if method == results.design.primary_method
    )


def build_flow_table(results: AnalysisResults) -> pd.DataFrame:
    exclusions = read_exclusions(results.context.paths)
    return count_participant_flow(results.participants, exclusions, results.context.unselected_count)


def build_characteristics_table(results: AnalysisResults) -> pd.DataFrame:
    return summarise_characteristics(results.participants, results.outcome)


def build_check_table(results: AnalysisResults) -> pd.DataFrame:
    permutations = concatenate_tables(map(read_result_table, list_permutation_files(results.context)))
    return pd.DataFrame([*run_result_checks(results, permutations), *run_data_checks(results)])


def build_claim_table(results: AnalysisResults) -> pd.DataFrame:
    """Return a row for each comparison in `CLAIMS` whose two methods both ran."""
    data_name = results.context.analysis_name + (" (simulated)" if results.context.simulated else "")
    kfold = {method: scores for (scheme, method), scores in results.predictions.items() if scheme == "kfold"}
    return pd.DataFrame(
        build_claim_row(
            "TSK",
            data_name,
            claim,
            f"{method} - {baseline}",
            results.metric,
            kfold[method].estimate_difference(kfold[baseline], results.metric),
        )
        for claim, pairs in CLAIMS.items()
        for method, baseline in pairs
        if method in kfold and baseline in kfold
    )


def build_validation_table(validation: ExternalValidation) -> pd.DataFrame:
    """Return one row, with the saved model's metrics on the whole cohort."""
    record, pooled = validation.record, validation.pooled
    row = validation.metrics | {
        "n_people": len(set(pooled.participant_indices)),
        "method": record.method,
        "model_predicts": record.outcome.description,
        "cohort_has": pooled.outcome.description,
        "in_training": record.overlap_count,
        "summary": validation.describe_result(),
    }
    return pd.DataFrame([row | validation.compute_confound_test()])


def build_validation_site_table(validation: ExternalValidation) -> pd.DataFrame:
    """Return a row for each site, if there are several."""
    pooled = validation.pooled
    sites = np.array([validation.participants[row].site or NO_SITE for row in pooled.rows])
    return pd.DataFrame(
        {"site": site} | pooled[sites == site].estimate_metrics(validation.record.training_mean)
        for site in sorted(set(sites))
        if (sites != site).any()
    )
