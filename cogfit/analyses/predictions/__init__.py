"""What the theory expects of a feature table."""
