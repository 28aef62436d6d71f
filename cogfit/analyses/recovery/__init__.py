"""Simulating a study's own design from each model, to see what it can tell apart."""
