"""A representation that was chosen on one set of responses, and is scored on another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from cogfit.arrays import Array
from cogfit.fit.grids import best_point, best_settings
from cogfit.rsa.resampling import LEVEL, TTest, t_test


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


def widened(test: TTest, variance: float, dof: float) -> TTest:
    """One estimate's test with an independent `variance` added. Each side grows in quadrature."""
    quantile = special.stdtrit(dof, (1 + LEVEL) / 2)
    below, above = (np.hypot(end - test.estimate, quantile * variance**0.5) for end in (test.low, test.high))
    p = t_test(test.estimate, ((below + above) / 2 / quantile) ** 2, dof).p
    return TTest(test.estimate, test.estimate - below, test.estimate + above, p)
