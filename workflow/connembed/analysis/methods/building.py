"""Building the public estimator that a method's config describes."""

from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.saved_models.matching import compute_source_orders
from connembed.analysis.saved_models.status import check_model_saved
from connembed.cohort.store import StoredCohort
from connembed.core.acquisition_covariates import ACQUISITION_COVARIATES
from connembed.diagnosis.connectome import ConnectomeModel
from connembed.diagnosis.persistence.model_files import load_model
from connembed.diagnosis.persistence.saved_model import SavedModel


def build_model(job: MethodJob, cohort: StoredCohort) -> ConnectomeModel:
    config = job.method_config
    return ConnectomeModel(
        config.build_estimator(job.outcome, job.seed),
        views=config.views,
        atlases=config.atlases,
        tables=config.features,
        covariates=[*config.covariates, *(ACQUISITION_COVARIATES if config.acquisition else ())],
        premise=config.premise_columns,
        harmonise=config.harmonise,
        preserve=config.preserve,
        regress=config.regress,
        lender=_load_source_model(job, cohort) if config.borrows else None,
    )


def _load_source_model(job: MethodJob, cohort: StoredCohort) -> SavedModel:
    """Return the lender's model, restricted to the job's sources and matched to its outcome."""
    directory, config = str(job.source_model_directory), job.method_config
    check_model_saved(directory)
    model = load_model(directory)
    orders = compute_source_orders(model.card, cohort, directory, only={*config.atlases, *config.features})
    return model.restrict_sources(orders).match_outcome(job.outcome)
