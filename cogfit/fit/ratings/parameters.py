"""The best values of a model's free parameters on all the data, and how firmly the data hold them."""

import numpy as np

from cogfit.fit.grids import GridEstimate, best_point, best_settings, grid_estimate
from cogfit.fit.ratings.inference import Evaluation


def best_setting(evaluation: Evaluation, model: int) -> int:
    """The setting that scores best on all the data."""
    return best_point(evaluation.observed.grids[model][0])


def grid_estimates(evaluation: Evaluation, model: int) -> list[GridEstimate]:
    """One for each parameter that has several values."""
    settings = evaluation.models[model].settings
    chosen = np.vstack([best_settings(evaluation.observed.grids[model][0]) > 0, evaluation.optima[model]])
    grids = {name: np.array([setting[name] for setting in settings]) for name in settings[0]}
    return [grid_estimate(name, grid, chosen) for name, grid in grids.items() if len(set(grid)) > 1]
