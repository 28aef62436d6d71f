"""The best values of a model's free parameters on all the data, and how firmly the data hold them."""

from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array, Mask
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
    return _middle(best_settings(evaluation.observed.grids[model][0]) > 0)


def grid_estimates(evaluation: Evaluation, model: int) -> list[GridEstimate]:
    """One for each parameter that has several values."""
    settings = evaluation.models[model].settings
    chosen = np.vstack([best_settings(evaluation.observed.grids[model][0]) > 0, evaluation.optima[model]])
    grids = {name: np.array([setting[name] for setting in settings]) for name in settings[0]}
    return [grid_estimate(name, grid, chosen) for name, grid in grids.items() if len(set(grid)) > 1]


def grid_estimate(name: str, grid: Array, chosen: Mask) -> GridEstimate:
    """`chosen` (1 + resamples, settings) marks the best settings for the data, and then for each resample.

    The interval is their percentiles, moved out by one point since the truth may lie between points. Where
    they reach an end of the grid, that side is open (NaN) and the data do not hold the parameter.
    """
    points, places = np.unique(grid, return_inverse=True)
    lowest, highest = np.where(chosen, places, len(points)).min(1), np.where(chosen, places, 0).max(1)
    below = min(lowest[0], np.quantile(lowest, (1 - LEVEL) / 2, method="lower")) - 1
    above = max(highest[0], np.quantile(highest, (1 + LEVEL) / 2, method="higher")) + 1
    low, high = (points[place] if 0 <= place < len(points) else np.nan for place in (below, above))
    best, doubt = grid[_middle(chosen[0])], ""
    if ends := [f"{end:.3g}" for end, edge in ((points[0], low), (points[-1], high)) if np.isnan(edge)]:
        doubt = f"resamples reach the end of the grid at {' and '.join(ends)}"
    return GridEstimate(name, best, low, high, doubt.replace("inf", "∞"))


def _middle(marked: Mask) -> int:
    return int(np.flatnonzero(marked)[marked.sum() // 2])
