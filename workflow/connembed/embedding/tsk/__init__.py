"""The unsupervised TSK fuzzy embedding."""
