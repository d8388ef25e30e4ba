"""Fitting one method on all labelled participants, and saving it with its model card."""

from dataclasses import replace
from typing import Any

import numpy as np

from connembed.analysis.data import AnalysisData
from connembed.analysis.methods.building import build_model
from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.saved_models.matching import load_regions_with_centres, read_feature_names
from connembed.analysis.saved_models.status import ModelStatus, write_model_status
from connembed.analysis.saved_models.training_data import find_training_data, record_source_checksums
from connembed.diagnosis.persistence.card import read_card, read_card_json
from connembed.diagnosis.persistence.export import fit_for_sharing
from connembed.diagnosis.persistence.exposure import ExposureError
from connembed.diagnosis.persistence.model_files import write_model
from connembed.storage.manifest import remove_stale_outputs


def save_method(
    name: str, job: MethodJob, simulated: bool, denoising: dict[str, Any], revision: int = 0
) -> None:
    """Write `model-status.json`, and the model unless scans could be reconstructed from its weights."""
    remove_stale_outputs([job.paths.model_card, job.paths.model_weights])
    data = AnalysisData(job, share=False)
    rows, cohort = data.labelled, data.cohort
    try:
        model = fit_for_sharing(build_model(job, cohort), data.sample[rows], data.y[rows], data.groups[rows])
    except ExposureError as error:
        exposed_ids = data.ids[rows[error.rows]].tolist()
        write_model_status(job.paths, ModelStatus(exposed_ids=exposed_ids, revision=revision))
        return
    volume_counts = [participant.volumes for participant in cohort.participants if participant.volumes]
    model.card = replace(
        model.card,
        method=name,
        outcome=job.outcome,
        atlases={
            atlas: regions
            for atlas, regions in load_regions_with_centres(cohort).items()
            if atlas in model.card.atlases
        },
        tables=read_feature_names(job.paths.dataset, job.method_config.features),
        simulated=simulated,
        recipe=job.method_config.to_json(),
        denoising=denoising,
        volumes=float(np.quantile(volume_counts, 0.1)) if volume_counts else None,
        cohort_checksum=cohort.checksum,
    )
    write_model(job.paths.model, model)
    directory = job.source_model_directory and str(job.source_model_directory)
    sources, is_complete = find_training_data(directory, read_card(directory)) if directory else ([], True)
    status = ModelStatus(
        card_checksum=read_card_json(job.paths.model)["card_sha256"],
        sources=record_source_checksums(job.paths, sources),
        sources_complete=is_complete,
        revision=revision,
    )
    write_model_status(job.paths, status)
