"""The files of out-of-fold scores: one for each job, and `predictions.tsv`, which concatenates them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from connembed.evaluation.calibration import Calibration
from connembed.evaluation.outcomes import Outcome
from connembed.storage.formats import PathLike, read_tsv, write_tsv

type TableRow = dict[str, Any]


@dataclass
class ScoreRecorder:
    """Accumulates each test participant's scores, and the settings selected in each fold."""

    outcome: Outcome
    score_rows: list[TableRow] = field(default_factory=list)
    setting_rows: list[TableRow] = field(default_factory=list)

    def add_fold(
        self,
        split: str,
        fold: str,
        ids: np.ndarray,
        y: np.ndarray,
        outputs: np.ndarray,
        calibration: Calibration,
        settings: TableRow,
    ) -> None:
        """Record one fold. `ids`, `y` and `outputs` have an entry for each test row."""
        columns = {"label": self.outcome.format_labels(y)} | self.outcome.build_prediction_columns(
            self.outcome.compute_scores(calibration, outputs),
            self.outcome.compute_probabilities(calibration, outputs),
        )
        self.score_rows += [
            {"id": participant_id, "split": split, "fold": fold}
            | {name: cells[index] for name, cells in columns.items()}
            for index, participant_id in enumerate(ids.tolist())
        ]
        self.setting_rows.append({"split": split, "fold": fold} | settings)

    def write_tables(self, scores_path: PathLike, settings_path: PathLike) -> None:
        write_tsv(scores_path, self.score_rows)
        write_tsv(settings_path, self.setting_rows)


def concatenate_score_files(method_files: Sequence[tuple[str, str]], output_path: PathLike) -> None:
    """Concatenate the tables of (method, path) pairs, replacing `split` by `scheme` and `repeat`."""
    rows = []
    for method, path in method_files:
        for row in read_tsv(path, text=None):
            scheme, repeat = row.pop("split").split("-")
            id_cell = {"id": row.pop("id")} if "id" in row else {}
            rows.append(id_cell | {"scheme": scheme, "method": method, "repeat": repeat} | row)
    write_tsv(output_path, rows)


def collect_scores(method_files_by_output: Mapping[str, Sequence[tuple[str, str]]]) -> None:
    """Write each output path as the concatenation of its (method, path) pairs."""
    for output_path, method_files in method_files_by_output.items():
        concatenate_score_files(method_files, output_path)
