"""The bootstrap over people and items, for fixed models and for cross-validated ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cogfit.arrays import Array
from cogfit.parallel import SERIAL, Workers
from cogfit.rsa.fitted import Fitted, held_out_scores, split
from cogfit.rsa.inference import Inference, Over
from cogfit.rsa.scores import resampled_scores

BATCH = 250
HELD_OUT_BATCH = 100
MOST_PRODUCTS = 2**24
"""Batches shrink so as to hold no more products than this, which matters with hundreds of people."""
DRAWS = 2
"""Splits into folds for each resample: the fewest that show how much of the variance is the split's."""
WHOLE_DATA_DRAWS = 50


@dataclass(frozen=True, eq=False)
class Resamples:
    """Counts of `people` (resamples, people) and of `items` (resamples, items)."""

    people: Array
    items: Array

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, part: slice) -> "Resamples":
        return Resamples(self.people[part], self.items[part])

    def whole(self, times: int = 1) -> "Resamples":
        """Everybody and every item once."""
        return Resamples(np.ones((times, self.people.shape[1])), np.ones((times, self.items.shape[1])))

    def batches(self, most: int, rdms: int, passes: int = 1) -> list["Resamples"]:
        """Parts for scoring `rdms` model RDMs, when each resample takes `passes` sets of products."""
        people = self.people.shape[1]
        size = min(max(MOST_PRODUCTS // (passes * people * (people + rdms)), 1), most)
        return [self[start : start + size] for start in range(0, len(self), size)]

    def inference(self, estimates: Array, samples: Array, over: Over) -> Inference:
        """A resample that is too small for one of the three bootstraps is discarded from all."""
        size = self.people.shape[1], self.items.shape[1]
        if size[0] > 1 and over == "both":
            samples = np.where(np.isnan(samples[2, :, :, :1]), np.nan, samples)
        return Inference(estimates, samples, *size, size, over)


def bootstrap(
    models: Array,
    data: Array,
    metrics: Sequence[str],
    resamples: Resamples,
    *,
    over: Over = "both",
    rank_ceilings: bool = True,
    workers: Workers = SERIAL,
) -> dict[str, Inference]:
    """For each metric, fixed `models` (models, pairs) and then the two ceilings, on `data` (people, pairs).

    Without `rank_ceilings`, the ceilings of rank metrics have estimates and no intervals.
    """
    whole = resamples.whole()
    estimates = resampled_scores(models, data, metrics, whole.items, whole.people)
    samples = np.full((len(metrics), 3, len(resamples), len(models) + 2), np.nan)
    if len(resamples):
        score = partial(resampled_scores, models, data, metrics, rank_ceilings=rank_ceilings)
        samples[:, 0] = score(whole.items, resamples.people)
        batches = resamples.batches(BATCH, len(models))
        samples[:, 1:] = np.concatenate(
            workers.map(partial(_with_items_drawn, score), batches, "Resampling RDMs"), axis=2
        )
    return {
        metric: resamples.inference(estimates[k], samples[k, :, :, None], over)
        for k, metric in enumerate(metrics)
    }


def _with_items_drawn(score: partial[Array], batch: Resamples) -> Array:
    return score(batch.items, np.stack([np.ones_like(batch.people), batch.people]))


def default_folds(people: int, items: int) -> tuple[int, int]:
    """Folds of people and of items, few enough that a resample leaves each something to score."""
    return min(people, 2 if people < 10 else 3), min(max(items // 15, 2), 5)


def held_out_bootstrap(
    models: Sequence[Fitted],
    data: Array,
    metric: str,
    resamples: Resamples,
    rng: np.random.Generator,
    *,
    folds: tuple[int, int] | None = None,
    over: Over = "both",
    workers: Workers = SERIAL,
) -> Inference:
    """Cross-validated scores of `models` and the two ceilings. The estimate averages many splits."""
    people, items = resamples.people.shape[1], resamples.items.shape[1]
    folded = _Folded(
        models, data, metric, folds or default_folds(people, items), rng.random((DRAWS, 1, items))
    )
    rdms = sum(len(model.rdms) for model in models)
    wholes, batches = (
        each.batches(HELD_OUT_BATCH, rdms, 2 * folded.folds[1] + 1)
        for each in (resamples.whole(WHOLE_DATA_DRAWS), resamples)
    )
    estimates = np.concatenate(
        [folded.scores(w.items, rng.random(w.items.shape), w.people, rng) for w in wholes]
    )
    tasks = list(zip(batches, rng.spawn(len(batches)), strict=True))
    none = np.empty((3, 0, DRAWS, len(models) + 2))
    samples = np.concatenate([none, *workers.map(folded, tasks, "Cross-validating RDM models")], axis=1)
    return resamples.inference(estimates, samples, over)


@dataclass(frozen=True, eq=False)
class _Folded:
    """`steady` orders the items for the resamples of people alone, which can all share their item folds."""

    models: Sequence[Fitted]
    data: Array
    metric: str
    folds: tuple[int, int]
    steady: Array

    def scores(self, items: Array, order: Array, people: Array, rng: np.random.Generator) -> Array:
        by_people = split(people, rng.random(people.shape), self.folds[0])
        return held_out_scores(
            self.models, self.data, self.metric, split(items, order, self.folds[1]), by_people
        )

    def __call__(self, task: tuple[Resamples, np.random.Generator]) -> Array:
        batch, rng = task
        samples = np.zeros((3, len(batch), DRAWS, len(self.models) + 2))
        alone = len(self.data) == 1
        people = np.stack([np.ones_like(batch.people)] + ([] if alone else [batch.people]))
        for draw, steady in enumerate(self.steady):
            if not alone:
                samples[0, :, draw] = self.scores(np.ones_like(steady), steady, batch.people, rng)
            samples[1:, :, draw] = self.scores(batch.items, rng.random(batch.items.shape), people, rng)
        return samples
