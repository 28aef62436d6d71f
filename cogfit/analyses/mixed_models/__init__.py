"""Regressions on single trials."""
