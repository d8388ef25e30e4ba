"""Drafting the outcome from the label column."""

from collections import Counter
from collections.abc import Mapping, Sequence

from connembed.cohort.participants.outcome_column import MAX_CLASS_COUNT, is_continuous_measurement
from connembed.errors import StudyError
from connembed.evaluation.outcomes import MIN_CLASS_SIZE, MIN_CONTINUOUS_SAMPLE_SIZE
from connembed.imaging.sources.registry import IMAGE_SOURCES
from connembed.parsing.categories import normalise_category
from connembed.parsing.tables import Table
from connembed.scaffold.options import ConfigDraft, InitOptions
from connembed.scaffold.tables.columns import (
    DIAGNOSIS_COLUMN_NAMES,
    find_columns,
    is_control_class,
    needs_exact_case,
    parse_classes,
)
from connembed.scaffold.tables.unknown_codes import explain_unknown_code, is_undiagnosed_status

MAX_FOLD_COUNT = 10
MIN_CORRELATION_SAMPLE_SIZE = 3


def draft_outcome(
    table: Table, label: str, levels: Mapping[str, str], options: InitOptions, draft: ConfigDraft
) -> None:
    """Add the settings that make `label` the outcome.

    `table` has a row for each participant with a file, and `levels` has the meanings of the label's codes.
    """
    if options.positive and options.outcome:
        raise StudyError(
            "--positive and --outcome exclude each other.",
            code="conflicting-options",
            hint="Give --positive for two classes, or else --outcome.",
        )
    sizes = Counter(name for name in parse_classes(table.get_column(label)) if name is not None)
    if unlabelled_count := len(table.rows) - sizes.total():
        draft.notes.append(f"{label} has no value in {unlabelled_count} of the {len(table.rows)} rows.")
    is_continuous = is_continuous_measurement(sizes) and label not in find_columns(
        table, DIAGNOSIS_COLUMN_NAMES
    )
    if options.outcome == "number" or (is_continuous and not options.outcome and not options.positive):
        draft.add_setting("outcome", "number", f"{label} is predicted as a number (`outcome`).")
        size, min_size, size_per_fold = sizes.total(), MIN_CONTINUOUS_SAMPLE_SIZE, MIN_CORRELATION_SAMPLE_SIZE
        requirement = f"{min_size} people"
    else:
        size, min_size, size_per_fold = (
            _draft_classes(table, label, levels, options, draft),
            MIN_CLASS_SIZE,
            1,
        )
        requirement = f"two or more classes of {min_size} people each"
    if size < min_size:
        draft.add_setting(
            "methods", [], f"Learning needs {requirement}, so nothing is learnt for now (`methods: []`)."
        )
    else:
        # Quality control may still exclude some images, and no fold may become empty.
        retained_size = size * 2 // 3 if draft.settings.keys() & IMAGE_SOURCES.keys() else size
        draft.settings["folds"] = min(MAX_FOLD_COUNT, retained_size // size_per_fold)


def _draft_classes(
    table: Table, label: str, levels: Mapping[str, str], options: InitOptions, draft: ConfigDraft
) -> int:
    """Add `keep`, and `positive` or `outcome: classes`. Return the size of the smallest class."""
    meanings = {normalise_category(code): meaning for code, meaning in levels.items()}
    cells, requested_keep, requested_positive = (
        [meanings.get(normalise_category(value), value) for value in values]
        for values in (table.get_column(label), options.keep, options.positive)
    )
    all_sizes = Counter(name for name in parse_classes(cells) if name is not None)
    description = f"{label} holds {_format_class_sizes(all_sizes)}."
    draft.notes.append(description)
    if is_exact := needs_exact_case(cells):
        draft.add_setting(
            "exact_labels", True, "Check that letter case tells its classes apart (`exact_labels`)."
        )
    keep, positive = (
        _resolve_classes(names, all_sizes, is_exact, description)
        for names in (requested_keep, requested_positive)
    )
    diagnosed = [name for name in all_sizes if name in positive or not is_undiagnosed_status(name)]
    retained = [*keep, *positive] if keep else diagnosed if len(diagnosed) > 1 else all_sizes
    sizes = Counter({name: all_sizes[name] for name in retained})
    if dropped := sorted(all_sizes.keys() - sizes.keys()):
        draft.add_setting(
            "keep", {label: sorted(sizes)}, f"Those marked {' or '.join(dropped)} are left out (`keep`)."
        )
    _check_classes(sizes, keep, positive, options.outcome, f"{table.path}: {description}")
    if len(sizes) == 2 and not (positive or options.outcome):
        positive = [min(sizes, key=lambda name: (is_control_class(name), name))]
    if positive:
        negative = sorted(sizes.keys() - positive)
        names = [" or ".join(map(repr, classes)) or "nobody" for classes in (positive, negative)]
        note = f"Check that {names[0]} is what to detect (`positive`), against {names[1]}."
        draft.add_setting("positive", positive if len(sizes) > 2 else positive[0], note)
        return min(sum(sizes[name] for name in classes) for classes in (positive, negative))
    if len(sizes) < 2:
        return 0
    note = "Its classes are all told apart (`outcome`). For two, use --positive or --keep."
    draft.add_setting("outcome", "classes", note)
    return min(sizes.values())


def _format_class_sizes(sizes: Counter[str]) -> str:
    return ", ".join(f"{name} ({size})" for name, size in sizes.most_common(MAX_CLASS_COUNT)) or "nothing"


def _resolve_classes(
    requested: Sequence[str], sizes: Counter[str], is_exact: bool, description: str
) -> list[str]:
    """Return the classes of an option as the table spells them."""
    normalise = str if is_exact else normalise_category
    spellings = {normalise(name): name for name in sizes}
    if unknown := [name for name in requested if normalise(name) not in spellings]:
        raise StudyError(f"There is no class {unknown[0]}: {description}", code="unknown-class")
    return list(dict.fromkeys(spellings[normalise(name)] for name in requested))


def _check_classes(
    sizes: Counter[str], keep: Sequence[str], positive: Sequence[str], outcome: str | None, description: str
) -> None:
    """Raise StudyError if a value would become a class, or part of one, that no option has confirmed."""
    if len(positive) == len(sizes) > 1:
        raise StudyError(
            f"{description} --positive names every class.",
            code="no-negative-class",
            hint="Leave out the controls.",
        )
    unconfirmed = [] if keep else [name for name in sizes if name not in positive]
    for name in unconfirmed:
        is_pooled_silently = positive and len(unconfirmed) > 1 and sizes[name] < MIN_CLASS_SIZE
        if reason := explain_unknown_code(name, sizes) or (
            is_pooled_silently and "is rare, and would count as a control"
        ):
            raise StudyError(
                f"{description} {name!r} {reason}.",
                code="unknown-code",
                hint="Correct the table, or list every real class after --keep, which leaves out the rest.",
            )
    if len(sizes) > 2 and not (positive or outcome) and min(sizes.values()) < MIN_CLASS_SIZE:
        raise StudyError(
            f"{description} A class needs {MIN_CLASS_SIZE} participants.",
            code="ambiguous-classes",
            hint="List the real classes after --keep, and any patients to pool after --positive. "
            "Otherwise ask for a number with --outcome, or name another --label.",
        )
