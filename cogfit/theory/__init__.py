"""The theory in plain NumPy."""
