"""The study file and its analyses."""
