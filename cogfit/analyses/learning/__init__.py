"""Learning, trial by trial."""
