"""Indexing the runs of a BIDS-like directory, and filtering them with a reason for each dropped subject."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from connembed.config.imaging import RunFilters
from connembed.errors import StudyError
from connembed.imaging.bids.filenames import (
    BidsFile,
    are_labels_equal,
    get_directory_subject,
    have_same_leading_bytes,
    walk_bids_directory,
)
from connembed.imaging.bids.generators import explain_unsupported_output
from connembed.imaging.scans import DiscoveredScans, Scan, ScanDefect
from connembed.imaging.spaces import format_space

FILTER_ENTITIES = {
    "task": "task",
    "session": "ses",
    "run": "run",
    "acquisition": "acq",
    "direction": "dir",
    "reconstruction": "rec",
    "echo": "echo",
    "space": "space",
    "resolution": "res",
    "density": "den",
}


class RunVersion(NamedTuple):
    """One file of a run, with the other files of its directory and the sidecars that it inherits."""

    file: BidsFile
    exists: bool  # False for a dangling link
    siblings: list[BidsFile]
    sidecars: tuple[str, ...]

    def get_entity(self, entity: str) -> str:
        return self.file.entities.get(entity, "")

    @property
    def subject(self) -> str:
        return self.get_entity("sub")

    @property
    def space(self) -> str:
        return format_space(self.get_entity("space"), self.get_entity("cohort"))

    @property
    def run_name(self) -> str:
        return "_".join(f"{key}-{value}" for key, value in self.file.run_entities.items())

    @property
    def stem(self) -> str:
        session = f"ses-{self.get_entity('ses')}/" if self.get_entity("ses") else ""
        return f"sub-{self.subject}/{session}func/{self.run_name}"

    def find_sibling(
        self, predicate: Callable[[BidsFile], bool], shared_entities: Iterable[str] = ()
    ) -> str | None:
        """Return the path of the sibling that satisfies `predicate`, with this run and `shared_entities`."""
        required = self.file.run_entities.keys() | (self.file.entities.keys() & set(shared_entities))
        matches = [
            file
            for file in self.siblings
            if predicate(file)
            and required <= file.entities.keys()
            and file.drop_entity("desc").applies_to(self.file)
        ]
        # fMRIPrep's current suffix, `_timeseries`, sorts after its older one, `_regressors`.
        return max(matches, key=lambda file: (len(file.entities), file.path)).path if matches else None

    def find_conflict(self, versions: Sequence[RunVersion]) -> ScanDefect | None:
        """Return a defect if one of `versions` has the same entities as this file but different content."""
        for version in versions:
            is_duplicate = (
                version is not self
                and version.file.applies_to(self.file)
                and self.file.applies_to(version.file)
            )
            if is_duplicate and version.exists and not have_same_leading_bytes(self.file, version.file):
                return ScanDefect(
                    "conflicting-files",
                    f"{self.file.path} and {version.file.path} name one run but differ; remove one",
                )
        return None


class BidsIndex:
    """`files` lists the directories of scans under `root`, and `runs` those that pass `is_run`."""

    def __init__(self, root: str | Path, is_run: Callable[[BidsFile], bool]) -> None:
        self.root = Path(root)
        self.files: list[BidsFile] = []
        self.runs: list[RunVersion] = []
        subjects = sorted(path.name.removeprefix("sub-") for path in self.root.glob("sub-*") if path.is_dir())
        # The reason for exclusion of each subject, in case none of their runs remains.
        self.defects = dict.fromkeys(subjects, ScanDefect("no-run", "no BOLD run"))
        try:
            for files, sidecars in walk_bids_directory(str(root)):
                for file in filter(self._is_usable, files):
                    self.files.append(file)
                    if is_run(file):
                        inherited = tuple(sidecar.path for sidecar in sidecars if sidecar.applies_to(file))
                        self.runs.append(RunVersion(file, Path(file.path).exists(), files, inherited))
        except OSError as error:
            raise StudyError(
                f"{error.filename}: cannot be listed ({error.strerror}).", code="unreadable-input"
            ) from error

    def _is_usable(self, file: BidsFile) -> bool:
        """Reject phase images, and files whose subject differs from that of their directory."""
        if "sub" not in file.entities or file.entities.get("part", "mag") != "mag":
            return False
        if not are_labels_equal(subject := get_directory_subject(file), file.entities["sub"]):
            self.defects[subject] = ScanDefect(
                "no-run", f"no BOLD run of its own: the files are named sub-{file.entities['sub']}"
            )
            return False
        return True

    def format_entity_values(self, entity: str) -> str:
        labels = {run.space if entity == "space" else run.get_entity(entity) for run in self.runs}
        return ", ".join(sorted(label or "(none)" for label in labels))

    def filter_runs(self, predicate: Callable[[RunVersion], bool], defect: ScanDefect) -> bool:
        """Retain the runs that satisfy `predicate`, and record `defect` for each subject left without one.

        If no run satisfies it, return False and change nothing.
        """
        retained = list(filter(predicate, self.runs))
        if retained:
            dropped_subjects = {run.subject for run in self.runs} - {run.subject for run in retained}
            self.runs, self.defects = retained, self.defects | dict.fromkeys(dropped_subjects, defect)
        return bool(retained)

    def apply_filters(self, filters: RunFilters) -> None:
        """Retain the runs that pass `filters`. Unless `filters.task` is set, they must be of one task."""
        for key, labels in filters.model_dump(exclude_none=True).items():
            self._apply_filter(key, [label.removeprefix(f"{FILTER_ENTITIES[key]}-") for label in labels])
        if not filters.task and len({run.get_entity("task") for run in self.runs}) > 1:
            raise StudyError(
                f"{self.root} holds several tasks: {self.format_entity_values('task')}.",
                code="several-tasks",
                hint="Choose with `filters: {task: NAME}`, or list those to pool.",
            )
        preferences = [label.removeprefix("rec-") for label in filters.reconstruction or ()]
        self.runs = [
            run for versions in self.group_versions() for run in _select_reconstruction(versions, preferences)
        ]

    def _apply_filter(self, key: str, labels: list[str]) -> None:
        has_both_formats = len({run.file.is_dtseries for run in self.runs}) > 1

        def matches_labels(run: RunVersion) -> bool:
            if has_both_formats and key in (
                ("space", "resolution") if run.file.is_dtseries else ("density",)
            ):
                return True  # the filter applies only to the other format
            values = [run.get_entity(FILTER_ENTITIES[key])]
            if key == "run" and not run.get_entity("run"):
                values = ["1"]  # a subject's only run often has no number
            if key == "space":
                values.append(run.space)
            return any(are_labels_equal(label, value) for label in labels for value in values)

        defect = ScanDefect("no-run", f"no BOLD run with {key} {' or '.join(labels)}")
        if not self.filter_runs(matches_labels, defect):
            raise StudyError(
                f"{self.root}: no run passes `filters: {key}: {', '.join(labels)}`. "
                f"Found: {self.format_entity_values(FILTER_ENTITIES[key])}.",
                code="no-matching-run",
            )

    def group_versions(self) -> list[list[RunVersion]]:
        """Return each run's versions, in the order of the runs. `run-1` and `run-01` are one run."""
        groups = defaultdict(list)
        for run in self.runs:
            padded_name = re.sub(r"_run-0*(\d+)", lambda match: f"_run-{match[1]:0>9}", run.run_name)
            groups[run.subject, padded_name].append(run)
        return [versions for _, versions in sorted(groups.items())]

    def build_scans[ScanType: Scan](
        self, build_scan: Callable[[list[RunVersion]], ScanType]
    ) -> DiscoveredScans[ScanType]:
        """Call `build_scan` on the versions of each run. `notices` and `region_counts` are left empty."""
        scans = defaultdict(list)
        for versions in self.group_versions():
            scans[versions[0].subject].append(build_scan(versions))
        usable = {subject: runs for subject, runs in scans.items() if not all(run.defect for run in runs)}
        defects = self.defects | {
            subject: runs[0].defect for subject, runs in scans.items() if runs[0].defect
        }
        unusable = {subject: defect for subject, defect in defects.items() if subject not in usable}
        return DiscoveredScans(usable, unusable, [], {})


def _select_reconstruction(versions: list[RunVersion], preferences: list[str]) -> list[RunVersion]:
    """Return the `versions` of one `rec`: the only one with content, or else the first of `preferences`."""
    labels = sorted({run.get_entity("rec") for run in [run for run in versions if run.exists] or versions})
    selected = [
        label for choice in preferences for label in labels if are_labels_equal(choice, label)
    ] or labels
    if len(selected) > 1 and not preferences:
        raise StudyError(
            f"{versions[0].run_name} has several reconstructions (`rec`): {labels}.",
            code="several-reconstructions",
            hint="Choose with `filters: {reconstruction: NAME}`, or list them in order of preference. "
            "The name '' selects files without `rec`.",
        )
    return [run for run in versions if run.get_entity("rec") == selected[0]]


def index_bold_runs(root: str) -> BidsIndex:
    """Index the BOLD images under `root`. Raise StudyError if there are none, or only unsupported ones."""
    index = BidsIndex(root, lambda file: file.is_bold)
    if explanation := explain_unsupported_output(index.root, index.files):
        raise StudyError(f"{root}: {explanation}", code="unsupported-output")
    if not index.runs:
        raise StudyError(
            f"{root}: no sub-*/[ses-*/]func/*_bold.nii[.gz].",
            code="no-runs",
            hint="Name the directory that holds the sub-* directories or the images.",
        )
    return index
