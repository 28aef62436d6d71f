"""RDM geometry, comparison and resampling."""
