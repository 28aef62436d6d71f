"""Results to HTML and CSV files."""
