"""Likelihoods and estimators."""
