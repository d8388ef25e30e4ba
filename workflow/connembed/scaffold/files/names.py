"""Listing the series and matrix files of a directory, and locating the participant id in their paths."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from connembed.cohort.discovery.patterns import ID_PLACEHOLDER
from connembed.cohort.discovery.runs import RUN_PATTERN
from connembed.parsing.matrix_files import MATRIX_FILE_SUFFIXES
from connembed.scaffold.files.atlas_names import parse_atlas_name
from connembed.scaffold.search_directories import may_hold_inputs
from connembed.scaffold.skipped_files import SkippedFiles

type Span = tuple[int, int]

_AUXILIARY_FILENAME = re.compile(
    r"confounds|regressors|nuisance|events|_scans|_sessions|(?<![a-z-])motion|movement|^rp_|^dfile|outliers"
    r"|coverage|_design|dseg|physio|_qc|reho|alff|participants|pheno|demograph|orderkey|centerofmass"
    r"|^(cov|data|cond)_subject\d|^roi_subject\d+_session\d"  # CONN's inputs, and its series before denoising
)
_CONTENT_WORD = re.compile(
    r"(?i)roi|series|signal|corr|fisher|matri|conn|^(?:ts|tcs?|fc|z|cov|rest|task|bold|fmri|func|mean)$"
)
_WORD = re.compile(r"[^\W_]+")
BIDS_SUBJECT = re.compile(r"(?<![A-Za-z0-9])sub-[A-Za-z0-9]+")
_LONG_NUMBER = re.compile(r"0*[1-9]\d{3,}")  # may be an id even directly after letters: sfnwmrda0010002
_TRAILING_NUMBER = re.compile(rf"(?<=[A-Za-z]){_LONG_NUMBER.pattern}$")
MAX_ID_WORD_COUNT = 6
RARE_WORD_COUNT = 3  # an id contains one of this many rarest words of its path


def list_data_files(directory: Path, required_texts: Sequence[str], skipped: SkippedFiles) -> list[str]:
    """Return the relative paths that may hold series or matrices, and contain all `required_texts`."""

    def record_error(error: OSError) -> None:
        skipped.add_paths([error.filename], f"cannot be listed ({error.strerror})")

    paths, visited = [], set(directory.resolve().parents)
    for parent, children, filenames in os.walk(directory, onerror=record_error, followlinks=True):
        visited.add(Path(parent).resolve())
        for child in [Path(parent, name) for name in sorted(children)]:
            if not may_hold_inputs(child) or (child.is_symlink() and child.resolve() in visited):
                skipped.add_paths([child], "hidden, an output directory of connembed, or a link back")
                children.remove(child.name)
        children.sort()
        for path in (str(Path(parent, name).relative_to(directory)) for name in sorted(filenames)):
            if reason := _explain_skipped_file(path, required_texts):
                skipped.add_paths([path], reason)
            else:
                paths.append(path)
    return paths


def _explain_skipped_file(path: str, required_texts: Sequence[str]) -> str | None:
    filename = Path(path).name.lower()
    if filename.startswith(".") or not get_data_suffix(filename):
        return "hidden, or not in a format of series or matrices"
    if not all(text in path for text in required_texts):
        return f"not selected by --only {' '.join(required_texts)}"
    match = _AUXILIARY_FILENAME.search(filename)
    if match and not any(match[0] in text.lower() for text in required_texts):
        return "named like confounds or other auxiliary data; to use such files, put that word after --only"
    return None


def get_data_suffix(path: str) -> str:
    return next((suffix for suffix in MATRIX_FILE_SUFFIXES if path.lower().endswith(suffix)), "")


def strip_data_suffix(path: str) -> str:
    return path[: len(path) - len(get_data_suffix(path))]


def build_path_template(path: str, identifier: str) -> str:
    """Return `path` with {id} substituted for `identifier`, except where a run's number equals it."""
    run_spans = _find_run_spans(path)
    boundary = r"(?<!\d)" if _LONG_NUMBER.fullmatch(identifier) else r"(?<![^\W_])"
    expression = rf"{boundary}{re.escape(identifier)}(?![^\W_])"
    return re.sub(
        expression, lambda match: match[0] if _is_run_fragment(match, run_spans) else ID_PLACEHOLDER, path
    )


class PathIdParser:
    """Finds ids in `paths` by word frequency: an id occurs in few of them."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.word_counts = Counter(word for path in paths for word in set(_WORD.findall(path)))

    def list_candidate_ids(self) -> Mapping[str, Sequence[str]]:
        """Return, for each path, the substrings that a table may use as its id.

        For NYU_0050952_rois_cc200.1D, these include NYU_0050952 and 0050952.
        """
        return {path: list(dict.fromkeys(self._iter_candidate_ids(path))) for path in self.paths}

    def guess_ids(self) -> dict[str, str]:
        """Return the id of each path without a table. If any path has a BIDS subject, omit those without."""
        subjects = {path: matches[-1] for path in self.paths if (matches := BIDS_SUBJECT.findall(path))}
        return subjects or {path: identifier for path in self.paths if (identifier := self._guess_id(path))}

    def _iter_candidate_ids(self, path: str) -> Iterator[str]:
        words, run_spans = list(_WORD.finditer(strip_data_suffix(path))), _find_run_spans(path)
        subject_offsets = {match.start() for match in BIDS_SUBJECT.finditer(path)}
        non_run_words = [word for word in words if not _is_run_fragment(word, run_spans)]
        rare_words = sorted(non_run_words, key=lambda word: self.word_counts[word[0]])[:RARE_WORD_COUNT]
        for index, first in enumerate(words):
            for last in words[index : index + MAX_ID_WORD_COUNT]:
                text = path[first.start() : last.end()]
                has_rare_word = any(first.start() <= word.start() < last.end() for word in rare_words)
                if "/" not in text and (
                    first.start() in subject_offsets if subject_offsets else has_rare_word
                ):
                    yield text
        for word in rare_words:
            yield from _TRAILING_NUMBER.findall(word[0])

    def _guess_id(self, path: str) -> str | None:
        """Return the rarest word with a digit, with the preceding words (a site) that describe no content."""
        words, run_spans = list(_WORD.finditer(strip_data_suffix(path))), _find_run_spans(path)

        def is_run_or_atlas(word: re.Match[str]) -> bool:
            is_run = any(start <= word.start() < stop for start, stop in run_spans)
            return is_run or bool(parse_atlas_name(word[0]))

        def rank_word(word: re.Match[str]) -> tuple[bool, bool, int, int]:
            digit_count = sum(map(str.isdecimal, word[0]))
            return is_run_or_atlas(word), len(word[0]) == 1, self.word_counts[word[0]], -digit_count

        last = min((word for word in words if any(map(str.isdecimal, word[0]))), key=rank_word, default=None)
        if not last:
            return None
        if (number := _TRAILING_NUMBER.search(last[0])) and number[0] in path.split("/"):
            return number[0]
        start = last.start()
        for word in reversed(words[: words.index(last)]):
            if path[word.end() : start] == "/" or is_run_or_atlas(word) or _CONTENT_WORD.search(word[0]):
                break
            start = word.start()
        numeric_tail = re.match(r"(?:-\d+)+", path[last.end() :])  # as in S20-1-0001
        return path[start : last.end()] + (numeric_tail[0] if numeric_tail else "")


def _find_run_spans(path: str) -> list[Span]:
    """Return the spans of the run and session entities in `path`, without their leading separators."""
    return [
        (match.end() - len(match[0].lstrip("_./ -")), match.end()) for match in RUN_PATTERN.finditer(path)
    ]


def _is_run_fragment(match: re.Match[str], run_spans: Sequence[Span]) -> bool:
    """Return whether `match` is a proper part of a run entity. A whole one, such as scan01, may be an id."""
    return any(
        start <= match.start() and match.end() <= stop and match.span() != (start, stop)
        for start, stop in run_spans
    )
