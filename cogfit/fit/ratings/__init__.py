"""Scoring models on typicality ratings and on arguments.

`design` gives each model's predictions without looking at any response. `scoring` and `inference` take those
predictions and any `Responses`, real or simulated.
"""
