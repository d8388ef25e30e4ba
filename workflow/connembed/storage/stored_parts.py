"""The cohorts and benchmarks that have results in an output directory, and where each came from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from connembed.storage.formats import read_json, read_tsv
from connembed.storage.paths import OutputPaths

type PartKey = tuple[str, str]  # `cohorts` or `benchmarks`, and a name in that section of the config


class StudyProvenance(NamedTuple):
    """The origin of a cohort or benchmark. An output directory of release 0.1.0 does not record it."""

    config_files: list[str] | None  # relative to `outdir`
    outcome_description: str | None
    is_demo: bool

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {"config": self.config_files, "question": self.outcome_description, "demo": self.is_demo}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            config_files=stored["config"], outcome_description=stored["question"], is_demo=stored["demo"]
        )


class StoredPart(NamedTuple):
    provenance: StudyProvenance
    input_files: set[str]
    input_checksums: set[str]


def read_stored_parts(output_directory: str) -> dict[PartKey, StoredPart]:
    """Return the cohorts and benchmarks that have results in `output_directory`, except the demo's."""
    paths, parts = OutputPaths(output_directory), {}
    for section, get_paths in (
        ("cohorts", paths.get_dataset_paths),
        ("benchmarks", paths.get_benchmark_paths),
    ):
        for table in Path(paths.get_checksums_path(section, "any")).parent.glob("[!.]*.tsv"):
            key, rows = (section, table.stem), read_tsv(table, None)
            provenance = StudyProvenance(None, None, key in (("cohorts", "demo"), ("benchmarks", "digits")))
            if (record := Path(paths.get_checksums_path(*key, "json"))).exists():
                provenance = StudyProvenance.from_json(read_json(record))
            if Path(get_paths(table.stem).path).exists() and not provenance.is_demo:
                parts[key] = StoredPart(
                    provenance, {row["file"] for row in rows}, {row["sha256"] for row in rows}
                )
    return parts
