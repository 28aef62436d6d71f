"""Fit and test the deep linear theory of semantic development."""
