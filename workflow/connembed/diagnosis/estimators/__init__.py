"""Classifiers and regressors that select their hyperparameters by inner cross-validation."""
