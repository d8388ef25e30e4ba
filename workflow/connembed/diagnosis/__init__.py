"""Classifiers and regressors for connectivity, their preprocessing, and saved models."""

lazy from connembed.diagnosis.connectome import ConnectomeModel
lazy from connembed.diagnosis.estimators.cpm import CPMClassifier, CPMRegressor
lazy from connembed.diagnosis.estimators.fuzzy_ridge import FuzzyRidgeClassifier, FuzzyRidgeRegressor
lazy from connembed.diagnosis.estimators.svm import MultiKernelSVC, MultiKernelSVR
lazy from connembed.diagnosis.estimators.tsk_svm import TSKClassifier, TSKRegressor
lazy from connembed.diagnosis.estimators.tuned import TunedClassifier, TunedRegressor
lazy from connembed.diagnosis.persistence.export import save_model
lazy from connembed.diagnosis.persistence.model_files import load_model
lazy from connembed.diagnosis.persistence.saved_model import SavedModel
lazy from connembed.diagnosis.preprocessing.combat import ComBat
lazy from connembed.diagnosis.preprocessing.confounds import ConfoundRegressor

__all__ = [
    "CPMClassifier",
    "CPMRegressor",
    "ComBat",
    "ConfoundRegressor",
    "ConnectomeModel",
    "FuzzyRidgeClassifier",
    "FuzzyRidgeRegressor",
    "MultiKernelSVC",
    "MultiKernelSVR",
    "SavedModel",
    "TSKClassifier",
    "TSKRegressor",
    "TunedClassifier",
    "TunedRegressor",
    "load_model",
    "save_model",
]
