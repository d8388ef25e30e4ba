"""The steps between scans or covariates and the final estimator."""
