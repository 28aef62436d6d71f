"""The square law Σ^ŷ = (Σ^h)², tested so that noise in the brain data cannot confirm it."""

from cogfit.fit.square_law.fitting import SquareLaw, fit_square_law

__all__ = ["SquareLaw", "fit_square_law"]
