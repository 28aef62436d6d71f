"""The best values of a model's free parameters on all the data, and how firmly the data hold them."""

from dataclasses import dataclass

import numpy as np

from cogfit.fit.ratings.inference import Evaluation
from cogfit.fit.ratings.scoring import best_settings
from cogfit.rsa.resampling import LEVEL


@dataclass(frozen=True)
class GridEstimate:
    """`doubt` says why the data do not hold the parameter, and is empty if they do."""

    name: str
    best: float
    low: float
    high: float
    doubt: str


def best_setting(evaluation: Evaluation, model: int) -> int:
    """The setting that scores best on all the data: the middle one, if several do."""
    tied = np.flatnonzero(best_settings(evaluation.observed.grids[model][0]))
    return int(tied[len(tied) // 2])


def grid_estimates(evaluation: Evaluation, model: int) -> list[GridEstimate]:
    """Percentile intervals of the resamples' best values, each end moved out to the next grid point.

    Where several settings tie, the lowest counts towards the lower end and the highest towards the upper.
    """
    settings, optima = evaluation.models[model].settings, evaluation.optima[model]
    tied = best_settings(evaluation.observed.grids[model][0]) > 0
    estimates = []
    for name in settings[0]:
        grid, places = np.unique([setting[name] for setting in settings], return_inverse=True)
        if (last := len(grid) - 1) == 0:
            continue
        best = places[best_setting(evaluation, model)]
        low = int(np.quantile(np.where(optima, places, last).min(axis=1), (1 - LEVEL) / 2, method="lower"))
        high = int(np.quantile(np.where(optima, places, 0).max(axis=1), (1 + LEVEL) / 2, method="higher"))
        wider = max(min(low, best) - 1, 0), min(max(high, best) + 1, last)
        edges = [grid[end] for end in (0, last) if end in places[tied]]
        doubt = ""
        if ((low, high) if edges else wider) == (0, last):
            doubt = "resamples favour values from all over the grid"
        elif np.isinf(grid[wider[1]]):
            doubt = "the data allow infinity, so they give only a lower bound"
        elif edges:
            doubt = f"the best value is at the edge of the grid, {edges[0]:g}"
        estimates.append(GridEstimate(name, grid[best], grid[wider[0]], grid[wider[1]], doubt))
    return estimates
