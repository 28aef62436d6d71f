"""Resampling, folds, the jackknife, tests and the optimiser."""
