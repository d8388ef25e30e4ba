"""A model whose weights would reveal scans is not saved, and the run still ends in a report."""

from pathlib import Path

import numpy as np
import pytest

from connembed.analysis.saved_models.status import get_required_revision, read_model_status
from connembed.errors import StudyError
from connembed.storage.manifest import open_manifest
from helpers.errors import assert_issue
from helpers.studies import InProcess, plan_study, run_workflow, simulate_signals, write_series, write_study

REGION_COUNT = 30
OUTLIER_IDS = ["s00", "s02", "s04", "s06"]


def write_outliers(directory):
    """Give four patients the same strong artefact, which then dominates the weights."""
    rng = np.random.default_rng(0)
    loadings = 4 * rng.normal(size=REGION_COUNT)
    for number, identifier in enumerate(OUTLIER_IDS):
        series = simulate_signals(2 * number, 0, regions=REGION_COUNT) + rng.normal(size=(60, 1)) * loadings
        write_series(directory / f"rois/{identifier}.1D", series)


@pytest.fixture
def cohort(tmp_path):
    return write_study(tmp_path, 40, 0, regions=REGION_COUNT, methods=["paper"], schemes=["kfold"])


def test_report_names_the_scans(tmp_path, cohort):
    write_outliers(tmp_path)
    output = run_workflow(tmp_path, {"cohorts": {"toy": cohort}})
    for text in (output, (tmp_path / "results/report.html").read_text()):
        assert "has no saved model" in text and ", ".join(OUTLIER_IDS) in text
    assert not list(tmp_path.glob("results/cohorts/toy/model/*"))


def test_earlier_model_is_removed_and_its_users_are_told(tmp_path, cohort):
    open_manifest(tmp_path / "results")
    study = InProcess(tmp_path, cohort | {"methods": ["extended"]})
    model = study.save()
    assert get_required_revision(study.paths) == 0
    Path(study.paths.model_card).unlink()
    assert get_required_revision(study.paths) == 1

    write_outliers(tmp_path)
    study = InProcess(tmp_path, cohort)
    study.save()
    assert not list(Path(model).iterdir())
    assert set(OUTLIER_IDS) <= set(read_model_status(study.paths).exposed_ids)
    with pytest.raises(StudyError, match="s04") as error:
        study.predict(model)
    assert error.value.code == "model-not-saved"
    borrower = write_study(tmp_path / "borrower", first=100, regions=REGION_COUNT, borrow=model)
    assert_issue(plan_study(tmp_path / "borrower", borrower).issues, "model-not-saved", "s04")
