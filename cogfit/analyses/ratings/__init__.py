"""Models against ratings of typicality, of arguments or of any other task."""
