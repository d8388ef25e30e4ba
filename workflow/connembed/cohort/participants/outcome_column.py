"""Convert the label column of the participants table to an outcome and its encoded labels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from connembed.cohort.participants.columns import NUMBER_HINT, ColumnParser
from connembed.cohort.records import Participant
from connembed.errors import StudyError
from connembed.evaluation.outcomes import BinaryOutcome, ContinuousOutcome, Outcome, create_class_outcome
from connembed.evaluation.outcomes.matching import ABSENT_CLASS_NAME, POOLED_CLASS_SEPARATOR
from connembed.parsing.categories import find_ambiguous_spellings, normalise_category, parse_categories
from connembed.parsing.text import is_number
lazy from connembed.config.cohort import CohortConfig

MAX_CLASS_COUNT = 20
_MAX_CODE_COUNT = 5  # a column with more distinct numbers than this is a measurement

type _Encoding = tuple[Outcome, Mapping[str, float]]  # with the label of each text


def parse_outcome_column(parser: ColumnParser, cohort: CohortConfig) -> list[str | None]:
    """Return the class of each row, or its number as text, or None if it is missing.

    Classes are named by their codes, or by the codes' meanings if `positive` names one that way.
    """
    if cohort.outcome == "number":
        values = parser.parse_measurements(f"{NUMBER_HINT} For categories, set `outcome: classes`.")
        return [None if value is None else f"{value:.15g}" for value in values]
    cells = parser.table.get_column(parser.name)
    unmatched_keys = set(map(normalise_category, _list_positive_names(cohort))) - set(
        map(normalise_category, cells)
    )
    if not unmatched_keys.isdisjoint(map(normalise_category, parser.table.get_levels(parser.name).values())):
        cells = parser.table.get_meanings(parser.name)
    classes = parse_categories(cells, bool(cohort.exact_labels))
    is_binary = isinstance(cohort.positive, str) and len(set(classes) - {None}) == 2
    if cohort.exact_labels is None and not is_binary and (spellings := find_ambiguous_spellings(cells)):
        parser.report_ambiguous_case(spellings)
    return classes


def _list_positive_names(cohort: CohortConfig) -> Sequence[str]:
    return [cohort.positive] if isinstance(cohort.positive, str) else cohort.positive or ()


def assign_labels(
    participants: Sequence[Participant], cohort: CohortConfig, both_classes: bool = True
) -> tuple[list[Participant], Outcome]:
    """Set the `label` of each participant from `group`. Raise StudyError.

    A cohort that is only scored need not contain `both_classes`.
    """
    if cohort.positive is not None and cohort.outcome is not None:
        raise StudyError(
            "`positive` and `outcome` are both set.",
            code="conflicting-settings",
            hint="Give `positive` for two classes, or `outcome` for several or a number.",
        )
    class_sizes = Counter(participant.group for participant in participants if participant.group is not None)
    outcome: Outcome
    labels: Mapping[str, float]
    if cohort.outcome == "number":
        outcome, labels = (
            ContinuousOutcome((cohort.columns.label,)),
            {text: float(text) for text in class_sizes},
        )
    else:
        encode = _encode_two_classes if cohort.outcome is None else _encode_all_classes
        outcome, labels = encode(class_sizes, cohort, both_classes)
    labelled = [
        participant if participant.group is None else replace(participant, label=labels[participant.group])
        for participant in participants
    ]
    return labelled, replace(outcome, name_pairs=tuple(cohort.outcome_pairs.items()))


def is_continuous_measurement(class_sizes: Counter[str]) -> bool:
    numeric_count = sum(size for name, size in class_sizes.items() if is_number(name))
    return len(class_sizes) > _MAX_CODE_COUNT and 2 * numeric_count > class_sizes.total()


def _encode_all_classes(class_sizes: Counter[str], cohort: CohortConfig, both_classes: bool) -> _Encoding:
    if len(class_sizes) > MAX_CLASS_COUNT:
        raise StudyError(
            f"The column {cohort.columns.label} has {len(class_sizes)} values, "
            f"but the limit is {MAX_CLASS_COUNT} classes.",
            code="too-many-classes",
            hint=_get_class_count_hint(class_sizes),
        )
    if len(class_sizes) < 2 and both_classes:
        raise StudyError(
            f"The column {cohort.columns.label} is constant, so there is nothing to predict.",
            code="constant-outcome",
            hint="Check `columns` and `keep`.",
        )
    names = sorted(class_sizes)
    return create_class_outcome(names), {name: index for index, name in enumerate(names)}


def _encode_two_classes(class_sizes: Counter[str], cohort: CohortConfig, both_classes: bool) -> _Encoding:
    positive_names = _list_positive_names(cohort)
    sizes_text = ", ".join(f"{name!r} ({size})" for name, size in class_sizes.most_common(8))
    if len(class_sizes) > 2 and not isinstance(cohort.positive, tuple):
        raise StudyError(
            f"The column {cohort.columns.label} has {len(class_sizes)} classes "
            f"where two are needed: {sizes_text}.",
            code="too-many-classes",
            hint=_get_class_count_hint(class_sizes),
        )
    get_key: Callable[[str], str] = str if cohort.exact_labels else normalise_category
    unknown_names = [name for name in positive_names if get_key(name) not in map(get_key, class_sizes)]
    if unknown_names and len(class_sizes) > 1 and (both_classes or len(unknown_names) == len(positive_names)):
        raise StudyError(
            f"`positive` is {unknown_names[0]!r}, but the column {cohort.columns.label} holds {sizes_text}.",
            code="unknown-positive-class",
            hint="Name one of these.",
        )
    cases = sorted(name for name in class_sizes if get_key(name) in map(get_key, positive_names))
    negative_name = POOLED_CLASS_SEPARATOR.join(sorted(class_sizes.keys() - cases)) or ABSENT_CLASS_NAME
    outcome = BinaryOutcome((negative_name, POOLED_CLASS_SEPARATOR.join(cases or positive_names)))
    return outcome, {name: int(name in cases) for name in class_sizes}


def _get_class_count_hint(class_sizes: Counter[str]) -> str:
    number_hint = "To predict it as a number, set `outcome: number` and leave out `positive`."
    if is_continuous_measurement(class_sizes):
        return number_hint
    class_hint = (
        "Correct the table, choose two with `keep: {COLUMN: [first, second]}`, pool several with "
        "`positive: [first, second]`, or predict them all with `outcome: classes`."
    )
    return f"{class_hint} {number_hint}" if all(map(is_number, class_sizes)) else class_hint
