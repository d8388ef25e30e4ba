"""Infer from all the files of one atlas how to read them. `init`, `check` and the run share this."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import mode
from typing import NamedTuple, Self

from connembed.cohort.discovery.measures import infer_edge_order, infer_measure
from connembed.cohort.discovery.patterns import ID_PLACEHOLDER
from connembed.cohort.ingestion.records import FileLayout
from connembed.config.cohort import DatasetConfig
from connembed.core import limits
from connembed.errors import ScanError, StudyError
from connembed.parsing.matrix_content import FORM_DESCRIPTIONS, FileContent, identify_file, identify_files
from connembed.parsing.matrix_files import read_matrix_file

# The file names of tools that write one volume in each row, and no header.
_TIME_IN_ROWS_PATTERN = re.compile(
    r"ROISignals_.+"  # DPABI
    r"|dr_stage1_subject\d+\.txt(\.gz)?"  # FSL's dual regression
    r"|sub-.+_task-.+_(atlas|seg)-.+_timeseries\.tsv(\.gz)?"  # HALFpipe, and the first versions of XCP-D
)
_FORMS_BY_SETTING = {"timeseries": ("series",), "matrices": ("matrix", "triangle", "edges")}
_HINTS_BY_FORM = {
    "series": "If it is region series, give it under `timeseries`. Directed connectivity cannot be read.",
    "stack": "If it has every participant's matrix, give it under `matrices`, with no {id} in its path.",
    "asymmetric": "Give whole symmetric matrices, or give the edges as a table under `features`.",
}


class ReadOptions(NamedTuple):
    """The config's statements about the files. `setting` is `timeseries` or `matrices`."""

    setting: str
    rows: str | None = None
    matrix_values: str | None = None
    edge_order: str | None = None
    is_stack: bool = False

    @classmethod
    def from_config(cls, config: DatasetConfig, atlas: str) -> Self:
        if config.matrices is None:
            return cls("timeseries", config.rows)
        is_stack = ID_PLACEHOLDER not in config.matrices[atlas]
        return cls("matrices", None, config.matrix_values, config.edge_order, is_stack)


def infer_layout(
    paths: Sequence[str],
    options: ReadOptions,
    labels: Sequence[str] = (),
    names: Sequence[str] = (),
    cache_directory: Path | None = None,
) -> FileLayout:
    """`labels` and `names` are those of the atlas's image, if there is one. Raise StudyError.

    Each conclusion follows the majority of the files. A file that disagrees is excluded when it is read.
    """
    entries = [
        (path, member)
        for path, content in read_contents(paths, options.is_stack, cache_directory).items()
        for member in (content.members if options.is_stack else [content])
    ]
    forms = _FORMS_BY_SETTING[options.setting]
    form = mode(content.form for _, content in entries)
    if 2 * sum(content.form in forms for _, content in entries) < len(entries) and form not in forms:
        path, content = next(entry for entry in entries if entry[1].form == form)
        raise StudyError(
            f"{path} holds {FORM_DESCRIPTIONS[form]} of shape {content.shape}, which `{options.setting}` "
            "does not take.",
            code="wrong-setting",
            hint=_HINTS_BY_FORM.get(form, "Give it under `matrices`."),
        )
    paths, contents = zip(*(entry for entry in entries if entry[1].form in forms), strict=True)
    if options.setting == "timeseries":
        layout = _infer_series_layout(contents, options.rows, len(labels), paths[0])
    else:
        layout = _infer_matrix_layout(contents, options, paths[0])
    if layout.region_count > limits.MAX_REGION_COUNT:
        raise StudyError(
            f"{paths[0]} has {layout.region_count:,} regions, but the limit is {limits.MAX_REGION_COUNT:,}.",
            code="limit-exceeded",
            hint="" if layout.measure else "If those are volumes, correct `rows`.",
        )
    if labels:
        checksums = [content.header_checksum for content in contents]
        _check_atlas(paths[checksums.index(mode(checksums))], layout, labels, names)
    return layout._replace(labels=tuple(labels))


def read_contents(
    paths: Sequence[str], is_stack: bool, cache_directory: Path | None
) -> dict[str, FileContent]:
    """Return the content of each readable one of `paths`. Raise StudyError if there is none."""
    try:
        return identify_files(paths, is_stack, cache_directory) or {
            paths[0]: identify_file(paths[0], is_stack)
        }
    except ScanError as error:
        raise StudyError(f"No file can be read. The first is {error}.", code=error.code) from error


def _infer_series_layout(
    contents: Sequence[FileContent], rows: str | None, atlas_size: int, example_path: str
) -> FileLayout:
    reason, default_rows = "as `rows` says" if rows else "as the files' headers or format show", None
    if rows is None and not all(content.orientation for content in contents):
        default_rows, reason = _infer_orientation(contents, atlas_size, example_path)
    orientations = [rows or content.orientation or default_rows for content in contents]
    region_count = mode(
        content.shape[orientation == "time"]
        for content, orientation in zip(contents, orientations, strict=True)
    )
    row_unit = "volume" if mode(orientations) == "time" else "region"
    description = f"The files hold region series with one {row_unit} in each row, {reason}."
    if not any(content.orientation for content in contents):
        rows = rows or default_rows
    return FileLayout(rows, region_count, description=description, default_rows=default_rows)


def _infer_matrix_layout(
    contents: Sequence[FileContent], options: ReadOptions, example_path: str
) -> FileLayout:
    form = mode(content.form for content in contents)
    subject = "Each participant in the stack has" if options.is_stack else "Each file holds"
    measure, diagonals, measure_description = infer_measure(contents, options.matrix_values, example_path)
    description = f"{subject} {FORM_DESCRIPTIONS[form]}. {measure_description}"
    edge_order = None
    if form == "edges":
        edge_order, order_description = infer_edge_order(contents, options.edge_order, example_path)
        description += f" {order_description}"
    region_count = mode(content.region_count for content in contents)
    return FileLayout("time", region_count, (), measure, edge_order, description, diagonals)


def _infer_orientation(
    contents: Sequence[FileContent], atlas_size: int, example_path: str
) -> tuple[str | None, str]:
    """Return `rows` for the files without a header, and the reason.

    The regions are on the axis that has the atlas's size, or whose length is constant while the other varies.
    """
    shapes = [content.shape for content in contents if not content.orientation]
    region_counts = [content.region_count for content in contents if content.orientation]
    expected_count = mode(region_counts) if region_counts else atlas_size
    heights, widths = (Counter(lengths) for lengths in zip(*shapes, strict=True))
    axes_by_rows = {"time": (widths, heights), "regions": (heights, widths)}
    for rows, (region_axis, time_axis) in axes_by_rows.items():
        if 2 * region_axis[expected_count] > len(shapes) > 2 * time_axis[expected_count]:
            return rows, "since the regions are then as many as the atlas or the headers have"
    if len(region_counts) > len(shapes):
        return None, "as most files' headers show"
    max_outlier_count = max(1, len(shapes) // 20)
    for rows, (region_axis, time_axis) in axes_by_rows.items():
        region_outliers, time_outliers = (
            len(shapes) - max(axis.values()) for axis in (region_axis, time_axis)
        )
        # A few deviating files prove nothing: they may lack a region as well as a volume.
        if region_outliers <= max_outlier_count and time_outliers > max(
            1 + region_outliers, len(shapes) // 4
        ):
            return rows, "since only the number of volumes then varies"
    if _TIME_IN_ROWS_PATTERN.fullmatch(Path(example_path).name):
        return "time", "as the tool that named the files writes them"
    raise StudyError(
        f"{example_path} has {shapes[0][0]} rows and {shapes[0][1]} columns, and nothing shows which are the "
        "regions.",
        code="ambiguous-orientation",
        hint="If it is region series, set `rows: time` if each row is a volume, or `rows: regions`.",
    )


def _check_atlas(path: str, layout: FileLayout, labels: Sequence[str], names: Sequence[str]) -> None:
    """Raise StudyError if the regions of `path`, which has the modal header, are not the atlas's."""
    matrix = read_matrix_file(path)
    if layout.measure:
        header = [] if layout.edge_order else matrix.column_names or matrix.row_names or []
    else:
        _, header = matrix.to_series(layout.rows or matrix.orientation or layout.default_rows or "time")
    label_ids = (
        set(map(int, header)) if all(map(str.isdecimal, header)) and set(header) - set(names) else set()
    )
    if not header and layout.region_count != len(labels):
        message = (
            f"{path} has {layout.region_count} regions and no header, but the atlas has {len(labels)} labels."
        )
    elif unknown_ids := sorted(label_ids - set(map(int, labels))):
        message = f"The header of {path} holds the labels {unknown_ids[:5]}, which the atlas lacks."
    else:
        return
    hint = (
        "Give the atlas that the files were made with, put its label ids in their header, or omit `atlases`."
    )
    raise StudyError(message, code="atlas-mismatch", hint=hint)
