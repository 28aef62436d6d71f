"""Choices among three items."""
