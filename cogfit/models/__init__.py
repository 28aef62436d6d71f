"""The theory's readouts and its rivals."""
