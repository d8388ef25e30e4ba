"""Join the participants table to the files, by id and never by order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from connembed.cohort.discovery.patterns import find_files
from connembed.cohort.discovery.runs import check_single_kind
from connembed.cohort.ids import get_natural_sort_key, match_ids
from connembed.cohort.ingestion.records import ParticipantFiles
from connembed.cohort.records import Exclusion, ScanRecord
from connembed.errors import StudyError
from connembed.imaging.scans import ScanDefect, find_dangling_link


class DiscoveredFiles(NamedTuple):
    """Both dictionaries are keyed by the id as it is spelt on disk."""

    sources: dict[str, ParticipantFiles]
    unusable: dict[str, ScanDefect]


class JoinResult(NamedTuple):
    participants: list[ScanRecord]
    exclusions: list[Exclusion]
    sources: dict[str, ParticipantFiles]  # by the table's id


def find_series(
    patterns: Mapping[str, str],
    ids: Sequence[str],
    pool_matches: bool,
    stack_ids: Mapping[str, Sequence[str]],
) -> DiscoveredFiles:
    """Find each participant's files for all atlases. Raise StudyError.

    `stack_ids` has the ids of each atlas whose pattern is one file with all participants.
    """
    sources: dict[str, ParticipantFiles] = {}
    for atlas, pattern in patterns.items():
        if atlas in stack_ids:
            matches = {stack_id: {pattern: pattern} for stack_id in stack_ids[atlas]}
        elif not (matches := find_files(pattern, ids)):
            raise StudyError(
                f"No file matches {pattern}.",
                code="no-matching-files",
                hint="Paths are relative to the working directory.",
            )
        if not pool_matches:
            check_single_kind(pattern, matches)
        known_ids = {file_id: known_id for known_id, file_id in match_ids(sources, matches).items()}
        for index, (file_id, paths) in enumerate(matches.items()):
            known_id = known_ids.get(file_id, file_id)
            source = sources.setdefault(known_id, ParticipantFiles(known_id, {}, []))
            source.files[atlas] = list(paths)
            if atlas in stack_ids:
                sources[known_id] = source._replace(stack_indices={**source.stack_indices, atlas: index})
    defects = {key: defect for key, source in sources.items() if (defect := _find_defect(source, patterns))}
    return DiscoveredFiles({key: source for key, source in sources.items() if key not in defects}, defects)


def _find_defect(source: ParticipantFiles, atlases: Iterable[str]) -> ScanDefect | None:
    if missing_atlases := [atlas for atlas in atlases if atlas not in source.files]:
        return ScanDefect("missing-file", f"no file for the atlas {missing_atlases[0]}")
    return find_dangling_link(path for paths in source.files.values() for path in paths)


def join_table_to_files(
    participants: Sequence[ScanRecord],
    unselected_ids: Sequence[str],
    files: DiscoveredFiles | None,
    exclude: Mapping[str, str],
) -> JoinResult:
    """`unselected_ids` are those that `keep` rejects. If `files` is None, no participant needs a file."""
    if not (ids := [participant.id for participant in participants]):
        raise StudyError(
            "The table leaves nobody.",
            code="no-participants",
            hint="Check that it has rows, and that `keep` selects some.",
        )
    sources, defects = files or ({}, {})
    disk_ids = sorted({*sources, *defects} if files else ids, key=get_natural_sort_key)
    disk_id_by_id = match_ids([*ids, *unselected_ids], disk_ids)
    if disk_id_by_id.keys().isdisjoint(ids):
        raise StudyError(
            f"No id in the table matches a file. The table has {ids[:3]}, and the files have {disk_ids[:3]}.",
            code="no-matching-ids",
            hint="Check `columns: {id: ...}`, `keep` and the path.",
        )
    unlisted_ids = sorted(set(disk_ids) - set(disk_id_by_id.values()), key=get_natural_sort_key)
    reason_by_id = _resolve_exclude_setting(exclude, [*ids, *unselected_ids, *unlisted_ids])

    result = JoinResult([], [], {})
    for participant in participants:
        if participant.id in reason_by_id:
            result.exclusions.append(Exclusion(participant.id, reason_by_id[participant.id], "choice"))
        elif (disk_id := disk_id_by_id.get(participant.id)) is None:
            result.exclusions.append(Exclusion(participant.id, "no file was found for this id", "absent"))
        elif defect := defects.get(disk_id):
            result.exclusions.append(
                Exclusion(participant.id, defect.message, "absent" if defect.code == "no-run" else "scan")
            )
        else:
            result.participants.append(participant)
            if files:
                result.sources[participant.id] = sources[disk_id]._replace(id=participant.id)
    result.exclusions.extend(
        Exclusion(disk_id, "has a file, but no row in the table", "absent") for disk_id in unlisted_ids
    )
    if not result.participants:
        first_id, reason, _ = result.exclusions[0]
        raise StudyError(
            f"Nobody is left. The first to be excluded is {first_id}: {reason}.", code="no-participants"
        )
    return result


def _resolve_exclude_setting(exclude: Mapping[str, str], ids: Sequence[str]) -> dict[str, str]:
    """Return `exclude` with each id spelt as in `ids`."""
    matches = match_ids(exclude, ids)
    if unknown_ids := sorted(exclude.keys() - matches.keys()):
        raise StudyError(
            f"`exclude` names {', '.join(unknown_ids)}, but no participant has that id.",
            code="unknown-id",
            hint="Correct or remove it.",
        )
    return {matches[excluded_id]: reason for excluded_id, reason in exclude.items()}
