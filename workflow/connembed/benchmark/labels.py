"""Encoding of a feature set's labels, and the check that no feature is a copy of them."""

import re
from collections.abc import Sequence

import numpy as np

from connembed.benchmark.files import DEFAULT_NAMES
from connembed.benchmark.sources import MAX_CLASS_COUNT, UNLABELLED_NAMES, check_limit
from connembed.core.label_copies import is_label_copy
from connembed.errors import StudyError
from connembed.parsing.categories import (
    find_ambiguous_spellings,
    normalise_category,
    normalise_name,
    parse_categories,
)

MIN_COPY_R2 = 1 - 1e-12  # only an exact copy, since the classes of a benchmark may be well separated
MIN_COPY_ROW_COUNT = 10  # rows beyond one per class; with fewer, a feature can match the classes by chance


def _strip_decimal_zero(label: str) -> str:
    """Convert `3.0`, as read from an array of floats, to the class name `3`."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", label)


def encode_labels(
    labels: Sequence[str], unlabelled: object, case_sensitive: bool | None, scope: object
) -> tuple[np.ndarray, np.ndarray]:
    """Return (n,) class indices in order of first appearance, with -1 for no label, and the class names.

    If `case_sensitive` is None and labels differ only in letter case, raise StudyError.
    """
    if case_sensitive is None and (ambiguous_labels := find_ambiguous_spellings(labels)):
        raise StudyError(
            f"the labels {', '.join(ambiguous_labels)} differ only in letter case.",
            code="ambiguous-label-case",
            hint="If they are different classes, set `exact_labels: true`. "
            "If they are one class, set `exact_labels: false`.",
            scope=str(scope),
        )
    categories = parse_categories([_strip_decimal_zero(label) for label in labels], bool(case_sensitive))
    key = str if case_sensitive else normalise_category
    unlabelled_marker = None if unlabelled in (None, "none") else key(_strip_decimal_zero(str(unlabelled)))
    classes = [
        None
        if category is None
        or normalise_category(category) in UNLABELLED_NAMES
        or key(category) == unlabelled_marker
        else category
        for category in categories
    ]
    names = [name for name in dict.fromkeys(classes) if name is not None]
    if unlabelled is None and normalise_category("-1") in map(normalise_category, names):
        raise StudyError(
            "some rows have the label -1, which is ambiguous.",
            code="ambiguous-label",
            hint="If those rows are unlabelled, set `unlabelled: -1`. "
            "If it is a class, set `unlabelled: none`.",
            scope=str(scope),
        )
    if len(names) < 2:
        raise StudyError(
            f"{len(names)} class(es) among {len(labels)} rows.",
            code="too-few-classes",
            hint="Label at least two classes.",
            scope=str(scope),
        )
    check_limit(scope, len(names), MAX_CLASS_COUNT, "classes")
    codes = {name: code for code, name in enumerate(names)}
    return np.array([-1 if name is None else codes[name] for name in classes]), np.array(names)


def check_label_copies(values: np.ndarray, names: Sequence[str], codes: np.ndarray, scope: object) -> None:
    """Raise StudyError if a column of `values` is constant within each class, and so leaks the label.

    With a default label name, any such column that varies is a copy. With another name, each class must have
    a distinct value, in too many rows for that to be chance.
    """
    labelled_mask = codes >= 0
    y, class_count = codes[labelled_mask], codes.max() + 1
    has_enough_rows = len(y) - class_count >= MIN_COPY_ROW_COUNT + np.log2(len(names))
    for name, column in zip(names, values[labelled_mask].T, strict=True):
        has_label_name = normalise_name(name) in DEFAULT_NAMES["label"]
        is_candidate = has_label_name or (has_enough_rows and len(np.unique(column)) == class_count)
        if is_candidate and is_label_copy(
            column, y, is_categorical=True, min_r2=MIN_COPY_R2, min_row_count=class_count + 1
        ):
            raise StudyError(
                f"the column {name!r} has one value for each class, so it is a copy of the label.",
                code="label-copy",
                hint=f"Exclude it with `columns: {{ignore: [{name}]}}`.",
                scope=str(scope),
            )
