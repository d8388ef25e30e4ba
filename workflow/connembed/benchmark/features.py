"""Loading of any source as one validated feature matrix with encoded labels."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm
lazy from sklearn.datasets import load_digits
lazy from sklearn.preprocessing import normalize, scale

from connembed.benchmark.files import RawFeatureSet, read_array_file, read_feature_table
from connembed.benchmark.images import (
    extract_silhouette,
    infer_image_classes,
    is_two_tone,
    read_images,
    resize_to_vector,
)
from connembed.benchmark.labels import check_label_copies, encode_labels
from connembed.benchmark.sources import MAX_ROW_COUNT, MAX_VALUE_COUNT, check_limit, detect_source_kind
from connembed.errors import StudyError
from connembed.storage.formats import write_arrays
lazy from connembed.benchmark.contours import compute_shape_descriptors, trace_shape
lazy from connembed.config.benchmark import BenchmarkConfig

MAX_LISTED_FEATURE_COUNT = 15  # in the summary
MIN_TWO_TONE_FRACTION = 0.9  # from this fraction of two-tone images, all are read as silhouettes


class FeatureSet(NamedTuple):
    """The fields are the keys of `features.npz`."""

    values: np.ndarray  # (n, d)
    labels: np.ndarray  # (n,) indices into `classes`; -1 for an unlabelled row
    classes: np.ndarray  # names, in order of first appearance, so that renaming them changes nothing
    ids: np.ndarray
    summary: str  # for `check` and the report


def _read_image_set(path: Path, features: str, size: int) -> RawFeatureSet:
    features_by_name: dict[str, Any] = {}
    two_tone_count = 0
    for name, image in tqdm(read_images(path), desc=path.name, unit=" images", disable=None):
        foreground = extract_silhouette(image)
        if features == "contours" and not foreground.any():
            raise StudyError(
                f"{name} is blank, so it has no contour.",
                code="blank-image",
                hint="Remove it.",
                scope=str(path),
            )
        features_by_name[name] = (
            trace_shape(foreground)
            if features == "contours"
            else (resize_to_vector(image, size), resize_to_vector(foreground, size))
        )
        two_tone_count += is_two_tone(image)
        check_limit(path, len(features_by_name), MAX_ROW_COUNT, "images")
        check_limit(path, len(features_by_name) * size**2, MAX_VALUE_COUNT, "values")
    classes = infer_image_classes(list(features_by_name))
    if not classes:
        raise StudyError(
            "no image has a class.",
            code="too-few-classes",
            hint="Give each class a directory, or name files like cat-1.png.",
            scope=str(path),
        )
    items = [features_by_name[name] for name in classes]
    if features == "contours":
        return RawFeatureSet(compute_shape_descriptors(items), list(classes.values()), list(classes))
    are_silhouettes = two_tone_count >= MIN_TWO_TONE_FRACTION * len(features_by_name)
    logging.info("The images are read as %s", "silhouettes" if are_silhouettes else "grey levels")
    return RawFeatureSet(
        np.array([item[are_silhouettes] for item in items]), list(classes.values()), list(classes)
    )


def _read_source(path: Path | None, config: BenchmarkConfig) -> RawFeatureSet:
    if path is None:
        values, digits = load_digits(return_X_y=True)
        return RawFeatureSet(
            values, [str(digit) for digit in digits], [str(row + 1) for row in range(len(digits))]
        )
    if detect_source_kind(path) == "images":
        return _read_image_set(path, config.features, config.size)
    return (read_array_file if detect_source_kind(path) == "arrays" else read_feature_table)(
        path, config.columns
    )


def _scale_features(values: np.ndarray, scaling: str) -> np.ndarray:
    return values if scaling == "none" else {"unit": normalize, "standard": scale}[scaling](values)


def _format_scale_warning(values: np.ndarray, names: Sequence[str]) -> str:
    standard_deviations = values.std(axis=0)
    if (
        standard_deviations.max() <= 10 * np.median(standard_deviations)
        or (standard_deviations**2).max() <= (standard_deviations**2).sum() / 2
    ):
        return ""
    return (
        f" The column {names[standard_deviations.argmax()]} outweighs all the others in the distances "
        "between rows. If the columns have different units, set `scaling: standard`."
    )


def read_feature_set(path: str | Path | None, config: BenchmarkConfig) -> FeatureSet:
    """Read the file or directory at `path`, or scikit-learn's digits if it is None."""
    values, labels, ids, names = _read_source(Path(path) if path else None, config)
    check_limit(path, len(values), MAX_ROW_COUNT, "rows")
    check_limit(path, values.size, MAX_VALUE_COUNT, "values")
    if len(non_finite_rows := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise StudyError(
            f"row {ids[non_finite_rows[0]]} holds NaN or infinity ({len(non_finite_rows)} rows in all).",
            code="non-finite-value",
            hint="Impute or remove them.",
            scope=str(path),
        )
    codes, classes = encode_labels(labels, config.unlabelled, config.exact_labels, path)
    if len(classes) == len(codes):
        raise StudyError(
            f"all {len(codes)} rows have distinct labels.",
            code="unique-labels",
            hint="Give classes, not ids.",
            scope=str(path),
        )
    if names:
        check_label_copies(values, names, codes, path)
    class_sizes = np.bincount(codes + 1)[1:]
    logging.info("Features: %s", ", ".join(names) or values.shape[1])
    logging.info("Rows in each class: %s", dict(zip(classes.tolist(), class_sizes.tolist(), strict=True)))
    listed_names = (
        [*names[:MAX_LISTED_FEATURE_COUNT], "..."] if len(names) > MAX_LISTED_FEATURE_COUNT else names
    )
    name_list = f" ({', '.join(listed_names)})" if listed_names else ""
    summary = (
        f"{len(codes):,} rows ({(codes < 0).sum():,} unlabelled) "
        f"with {values.shape[1]:,} features{name_list}. "
        f"Always naming the largest of the {len(classes)} classes "
        f"scores {class_sizes.max() / class_sizes.sum():.1%}."
    )
    if names and config.scaling == "none":
        summary += _format_scale_warning(values, names)
    return FeatureSet(
        _scale_features(np.ascontiguousarray(values, dtype=float), config.scaling),
        codes,
        classes,
        np.array(ids),
        summary,
    )


def write_feature_set(path: str | None, config: BenchmarkConfig, features_path: str) -> None:
    """Read the source at `path`, and store its FeatureSet in `features_path`."""
    write_arrays(features_path, read_feature_set(path, config)._asdict())
