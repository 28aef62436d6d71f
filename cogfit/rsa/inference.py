"""From resampled scores to intervals and tests that generalise over people, items or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cogfit.arrays import Array
from cogfit.rsa.resampling import TTest, defined_mean, dual_variance, sample_variance, t_test

Over = Literal["both", "people", "items"]
FEWEST_TO_RESAMPLE = 5
"""Resamples of fewer items differ too little to show how much a score varies."""
FOLD_MARGIN = 0.25
"""The share of the splits' variance that is kept. With none, held-out scores' variances are too small, as
the folds of a resample hold fewer distinct items and its scores shrink towards 0."""


@dataclass(frozen=True, eq=False)
class Inference:
    """Scores of some models on the whole data, and on resamples of it.

    `estimates` is (draws, models) and `samples` is (3, resamples, draws, models), for resampled people,
    items and both. Draws are different splits into folds; fixed models have one. `people` and `items` count
    the distinct ones, and `size` gives the two counts for an average block.
    """

    estimates: Array
    samples: Array
    people: int
    items: int
    size: tuple[float, float]
    over: Over = "both"
    margin: float = FOLD_MARGIN

    @property
    def resampled(self) -> Over:
        """What the intervals generalise over: one RDM says nothing about other people."""
        return "items" if self.people == 1 else self.over

    @property
    def dof(self) -> int:
        units = {"people": self.people, "items": self.items, "both": min(self.people, self.items)}
        return units[self.resampled] - 1

    @property
    def discarded(self) -> int:
        """How many resamples were too small to score."""
        return int(np.isnan(self.samples[2, :, 0, 0]).sum())

    def scores(self) -> TTest:
        """Each model's score. The intervals stay within −1 and 1."""
        test = self._test(self.estimates, self.samples)
        return TTest(test.estimate, np.maximum(test.low, -1), np.minimum(test.high, 1), test.p)

    def differences(self, first: Sequence[int], second: Sequence[int]) -> TTest:
        """Paired differences between the models at these positions."""
        a, b = np.array(first, dtype=int), np.array(second, dtype=int)
        return self._test(*(each[..., a] - each[..., b] for each in (self.estimates, self.samples)))

    def _test(self, estimates: Array, samples: Array) -> TTest:
        lasting, of_splits = zip(*map(_apart_from_splits, samples), strict=True)
        variance = self._variance(*lasting)
        if len(estimates) > 1:
            variance = variance + sample_variance(estimates) / len(estimates)
            variance += 0 if self.resampled == "people" else self.margin * of_splits[1]
        return t_test(estimates.mean(0), variance, self.dof)

    def _variance(self, by_people: Array, by_items: Array, by_both: Array) -> Array:
        people, items = self.size
        if self.resampled == "people":
            return by_people * people / (people - 1)
        if self.items < FEWEST_TO_RESAMPLE:
            return np.full(by_items.shape, np.nan)
        if self.resampled == "items":
            return by_items * items / (items - 1)
        return dual_variance(by_people, by_items, by_both, people, items)


def _apart_from_splits(samples: Array) -> tuple[Array, Array]:
    """v = (R·v_mean − v_single)/(R − 1) for samples (resamples, R, models), and v_single − v.

    The first is the variance that endless splits into folds would leave, and the second what one split adds.
    """
    draws = samples.shape[1]
    of_means = sample_variance(samples.mean(1))
    if draws == 1:
        return of_means, np.zeros_like(of_means)
    single = sample_variance(samples).mean(0)
    lasting = np.maximum((draws * of_means - single) / (draws - 1), 0)
    return lasting, single - lasting


def mean_of_blocks(blocks: Sequence[Inference], people: int, items: int) -> Inference:
    """The unweighted mean of blocks that were resampled together, and have so many distinct people and items.

    A resample that is too small in some blocks is judged by how the others depart from their own means.
    """
    departures = [block.samples - defined_mean(block.samples, axis=1)[:, None] for block in blocks]
    estimates = np.mean([block.estimates for block in blocks], axis=0)
    groups = [block.people for block in blocks if block.people > 1]
    size = (float(np.mean(groups or [1])), float(np.mean([block.items for block in blocks])))
    samples = estimates.mean(0) + defined_mean(np.array(departures))
    if any(block.items < FEWEST_TO_RESAMPLE for block in blocks):
        samples[1:] = np.nan
    return Inference(estimates, samples, people if groups else 1, items, size, blocks[0].over)
