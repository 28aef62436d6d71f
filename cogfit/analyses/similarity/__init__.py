"""Models against RDMs."""
