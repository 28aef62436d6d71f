"""Public data by name."""
