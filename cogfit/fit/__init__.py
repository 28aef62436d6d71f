"""Estimating τ, modes and the square law."""
