"""Behavioural against neural similarity."""
