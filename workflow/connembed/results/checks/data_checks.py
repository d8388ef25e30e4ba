"""The checks on an analysis's design and data, which do not depend on its result."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc

from connembed.cohort.relatedness.link_files import Link, read_links
from connembed.core.formatting import format_list
from connembed.results.analysis_results import AnalysisResults
from connembed.results.checks.acquisition import describe_equalisation
from connembed.results.checks.verdicts import SIGNIFICANCE_LEVEL, Check
from connembed.results.wording import describe_routes, format_count, format_participant_count
from connembed.storage.formats import read_json, read_tsv

MIN_PARTICIPANT_COUNT = 100  # a smaller sample gets a caution
MAX_ROUTE_FRACTION_GAP = 0.25  # between two classes; a wider gap gets a caution
_MAX_LISTED_PAIR_COUNT = 10


def run_data_checks(results: AnalysisResults) -> Iterator[Check]:
    """Yield the checks that have something to report."""
    yield from (Check("design", "caution", text) for text in results.design.cautions)
    participant_count, scan_count = len({*results.primary.participant_indices}), len({*results.primary.rows})
    sample = format_participant_count(participant_count)
    if participant_count < MIN_PARTICIPANT_COUNT:
        yield Check(
            "size", "caution", f"With only {sample}, another sample could give a very different result."
        )
    links = read_links(results.context.paths)
    yield from _check_label_conflicts(results, links)
    yield from _check_solver_convergence(results)
    yield from _check_registration_routes(results)
    if links:
        pairs = format_count(len(links), "pair")
        text = f"In {pairs} of scans, both may be from one person, so they share a fold."
        if participant_count < scan_count:
            text += f" The confidence intervals count the {scan_count:,} scans as {sample}."
        text += " If your table says whose scan each is, name that column as `columns.subject`."
        yield Check("links", "note", text)
    if sentences := describe_equalisation(results.context.paths, results.participants):
        yield Check("acquisition", "note", " ".join(sentences))
    if results.context.has_supplied_matrices:
        text = "Ready-made matrices give no scan length. If it differs, list its column under `confounds`."
        yield Check("acquisition", "not tested", text)


def _check_label_conflicts(results: AnalysisResults, links: Sequence[Link]) -> Iterator[Check]:
    """Copies of a scan must share their label. So must repeat scans, unless the outcome is a number."""
    reasons = results.outcome.select_by_type(("copy", "connectivity"), ("copy",))
    labelled = {
        participant.id: participant for participant in results.participants if participant.label is not None
    }
    conflicts = [
        f"{first.id} ({first.group}) and {second.id} ({second.group})"
        for link in links
        if link.is_same_participant and link.reason in reasons
        if (first := labelled.get(link.id)) and (second := labelled.get(link.linked_id))
        if first.label != second.label
    ]
    if len(conflicts) > _MAX_LISTED_PAIR_COUNT:
        conflicts[_MAX_LISTED_PAIR_COUNT:] = [f"and {len(conflicts) - _MAX_LISTED_PAIR_COUNT:,} more"]
    if conflicts:
        yield Check(
            "copies",
            "caution",
            "Scans that appear to be from one person have different outcomes, so a label or a file may be "
            f"wrong: {'; '.join(conflicts)}.",
        )


def _check_solver_convergence(results: AnalysisResults) -> Iterator[Check]:
    rows = read_tsv(results.context.paths.settings, text=None)
    if methods := sorted({f"`{row['method']}`" for row in rows if row.get("unconverged_C")}):
        yield Check(
            "solver",
            "caution",
            f"The support vector machine of {format_list(methods)} did not converge at some values of C. "
            "The cohort's `settings.tsv` lists them.",
        )


def _check_registration_routes(results: AnalysisResults) -> Iterator[Check]:
    """Scans differ by their registration route, so a model can learn a route that follows the outcome."""
    record_paths = results.context.quality_record_paths
    participants = [
        participant
        for participant in results.participants
        if participant.label is not None and participant.id in record_paths
    ]
    used_t1 = np.array([_has_t1_route(record_paths[participant.id]) for participant in participants], bool)
    if used_t1.all() or not used_t1.any():
        return
    strata = results.outcome.assign_strata(np.array([participant.label for participant in participants]))
    _, strata, stratum_sizes = np.unique(strata, return_inverse=True, return_counts=True)
    fractions = np.bincount(strata, used_t1) / stratum_sizes
    chi_squared = stratum_sizes @ (fractions - used_t1.mean()) ** 2 / used_t1.var()
    # Between the quintiles of a number, a wide gap is common by chance.
    has_wide_gap = results.outcome.select_by_type(np.ptp(fractions) > MAX_ROUTE_FRACTION_GAP, False)
    text = describe_routes({"T1": used_t1.sum(), "direct": (~used_t1).sum()}, "person", "people")
    if has_wide_gap or chdtrc(len(fractions) - 1, chi_squared) < SIGNIFICANCE_LEVEL:
        yield Check(
            "routes",
            "caution",
            f"{text} The share through the T1 image varies with the outcome, from {fractions.min():.0%} to "
            f"{fractions.max():.0%}, so the model may have learnt the route. To register everyone alike, set "
            "`registration: {use_t1: false}`.",
        )
    else:
        yield Check("routes", "note", f"{text} The route shows no clear relation to the outcome.")


def _has_t1_route(record_paths: Sequence[str]) -> bool:
    return any(read_json(path).get("route") == "T1" for path in record_paths)
