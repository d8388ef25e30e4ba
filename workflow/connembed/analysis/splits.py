"""The splits of an analysis's sample, and the reasons why they cannot be drawn."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from connembed.cohort.ingestion.inclusion import check_excluded_fraction, format_exclusions
from connembed.cohort.records import Exclusion, Participant
from connembed.cohort.relatedness.link_files import read_grouping
from connembed.cohort.store import read_exclusions, read_participants
from connembed.errors import StudyError, ValidationIssue
from connembed.evaluation.folds import assign_stratified_group_folds, get_group_indices, iterate_folds
from connembed.evaluation.outcomes import Outcome
from connembed.storage.formats import write_tsv
from connembed.storage.paths import SITE_SPLIT, AnalysisPaths

NO_SITE = "no site"
MAX_GROUP_SIZE = 10  # a larger group is refused if it is also over a quarter of the sample


def write_split(
    paths: AnalysisPaths, split: str, outcome: Outcome, fold_count: int, seed: int, max_excluded: float
) -> None:
    """Write the fold of each labelled participant. Raise StudyError if they cannot be cross-validated."""
    rows, exclusions = read_participants(paths), read_exclusions(paths)
    participants = [row for row in rows if row.label is not None]
    groups = read_grouping(paths).groups[[row.label is not None for row in rows]]
    issues = check_excluded_fraction(len(rows), exclusions, max_excluded)
    issues = issues or find_size_issues(participants, groups, outcome, fold_count)
    folds = [] if issues else draw_split(participants, groups, outcome, split, fold_count, seed)
    for issue in issues or find_fold_issues(participants, groups, outcome, folds):
        hint = f"{issue.hint} {_describe_exclusions(issue, exclusions)}".strip()
        raise StudyError.from_issues([replace(issue, scope=f"cohort {paths.name}", hint=hint)])
    write_tsv(
        paths.get_split_path(split),
        [{"id": row.id, "fold": fold} for row, fold in zip(participants, folds, strict=True)],
    )


def _describe_exclusions(issue: ValidationIssue, exclusions: Sequence[Exclusion]) -> str:
    """Return the exclusions that may have caused `issue`."""
    if shared_count := sum(exclusion.kind == "lender" for exclusion in exclusions):
        return (
            f"{shared_count} people were left out since they are in the lender's cohort too. Take them out "
            "of that one with `keep` or `exclude`."
        )
    if exclusions and issue.code == "too-few-participants":
        return f"Some were {'; '.join(islice(format_exclusions(exclusions, 3), 3))}."
    return ""


def draw_split(
    participants: Sequence[Participant],
    groups: np.ndarray,
    outcome: Outcome,
    split: str,
    fold_count: int,
    seed: int,
) -> list[str]:
    """Return each labelled participant's fold: a number in the split `kfold-R`, and the site in `site-0`."""
    sites = [participant.site for participant in participants]
    if split == SITE_SPLIT:
        return [site or NO_SITE for site in sites]
    strata, repeat = outcome.assign_strata(_get_labels(participants)), int(split.partition("-")[2])
    return list(
        map(str, assign_stratified_group_folds(strata, groups.tolist(), sites, fold_count, (seed, repeat)))
    )


def find_size_issues(
    participants: Sequence[Participant], groups: np.ndarray, outcome: Outcome, fold_count: int
) -> list[ValidationIssue]:
    """Return why `participants` cannot be cross-validated in any split."""
    if error := outcome.find_size_error(_get_labels(participants), fold_count):
        return [ValidationIssue("", "too-few-participants", str(error))]
    rows = max(get_group_indices(groups.tolist()), key=len)
    if len(rows) <= max(MAX_GROUP_SIZE, len(participants) / 4):
        return []
    message = f"{len(rows)} participants, such as {participants[rows[0]].id}, count as one family or person."
    hint = "Leave `family` blank or n/a for those who have no relative in the study."
    return [ValidationIssue("", "group-too-large", message, hint)]


def find_fold_issues(
    participants: Sequence[Participant], groups: np.ndarray, outcome: Outcome, folds: Sequence[str]
) -> list[ValidationIssue]:
    """Return an issue for the first of `folds` whose training rows do not suffice."""
    y = _get_labels(participants)
    for name, train, _ in iterate_folds(folds, groups):
        if not outcome.can_learn(y[train]) or len(set(groups[train])) < 2:
            message = f"Without fold {name!r}, too few people of one class are left to learn from."
            hint = "Leave `site` out of `schemes` if one site holds a class, or check the `family` column."
            return [ValidationIssue("", "training-fold-too-small", message, hint)]
    return []


def _get_labels(participants: Sequence[Participant]) -> np.ndarray:
    return np.array([participant.label for participant in participants], float)
