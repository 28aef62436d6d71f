"""Parameters that are chosen from a grid: the best point, and how firmly the data hold it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.stats.intervals import LEVEL

TIED_SCORES = 1e-10


def best_settings(scores: Array) -> Array:
    """Shares (..., settings) that the best settings divide equally, from scores (..., settings, blocks)."""
    return best_shares(np.nansum(scores, axis=-1))


def best_shares(total: Array) -> Array:
    """The same from each setting's total score, (..., settings)."""
    best = total >= total.max(axis=-1, keepdims=True) - TIED_SCORES
    return best / best.sum(axis=-1, keepdims=True)


def best_point(scores: Array) -> int:
    """The best setting by `scores` (settings, blocks): the middle one, if several are best."""
    return _middle(best_settings(scores) > 0)


@dataclass(frozen=True)
class GridEstimate:
    """`doubt` says why the data do not hold the parameter, and is empty if they do."""

    name: str
    best: float
    low: float
    high: float
    doubt: str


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


@dataclass(frozen=True, eq=False)
class Chosen:
    """One model on one data set: `scores` (settings,) at each point of its grid, and `shares` (settings,),
    how often each point is the best in resamples of people and items."""

    scores: Array
    shares: Array

    @classmethod
    def of(cls, grid: Array) -> Self:
        """From scores (1 + resamples, settings, blocks): of the data, and then of each resample."""
        return cls(np.nanmean(grid[0], axis=-1), best_settings(grid[1:]).mean(axis=0))

    @property
    def best(self) -> int:
        return best_point(self.scores[:, None])


def choice_variance(source: Chosen, target: Chosen) -> float:
    """Σ_k q_k (r_k − r̄)²: how much the target's score r varies with the source's choice k, of chance q."""
    return float(source.shares @ (target.scores - source.shares @ target.scores) ** 2)
