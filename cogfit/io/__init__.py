"""Files to labelled data."""
