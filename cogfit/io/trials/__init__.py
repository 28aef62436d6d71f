"""Ratings, arguments and other data with a row for each response."""
