"""Estimating τ, a0 and the modes from data with a time axis.

series, readouts, design       data of every kind as responses by cells, matched to features
clock, likelihood              the parameters, and the observation model
surface, known_modes,
free_modes, optimize           the deep model's loss, with and without features, and its minimum
sampling, selection, rivals,
comparison                     held-out tests of the rank and of the model
profile, bootstrap, estimates  intervals, and when to withhold an estimate
"""

from cogfit.fit.development.fitting import fit_development
from cogfit.fit.development.result import DevelopmentFit
from cogfit.fit.development.simulation import simulate_development

__all__ = ["DevelopmentFit", "fit_development", "simulate_development"]
