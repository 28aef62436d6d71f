"""Choices among three items, as a task: people put together the pair that is most alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cogfit.arrays import Array, Indices, Mask
from cogfit.data import Triplets
from cogfit.data.triplets import Contrasts, TripletQuestion, joined_pairs
from cogfit.models.likelihoods import SoftmaxChoice
from cogfit.models.readouts import Linear
from cogfit.models.tasks import RatingTask, Task


@dataclass(frozen=True, eq=False)
class TripletTask(Task):
    """`shown` (trials, 3) holds positions among so many `items`."""

    name, data, likelihood = "triplets", Triplets, SoftmaxChoice
    items: int
    shown: Indices
    question: TripletQuestion

    @classmethod
    def match(cls, data: Triplets, items: Sequence[str], among: Mask) -> tuple[Self, Mask]:
        """The task of those trials, `among` the data's, that show only these items; and which they are."""
        place = {item: k for k, item in enumerate(items)}
        shown = np.array([place.get(item, -1) for item in data.items])[data.shown]
        kept = among & (shown >= 0).all(axis=1)
        return cls(len(items), shown[kept], data.task), kept

    @cached_property
    def pairs(self) -> Indices:
        return joined_pairs(self.shown, self.question, self.items)

    def predict(self, learner: Array) -> Array:
        """How alike each answer's pair is, (..., answers, trials), from similarities (..., pairs)."""
        return learner[..., self.pairs]


@dataclass(frozen=True, eq=False)
class ContrastTask(RatingTask, listed=False):
    """How much more like the reference r the first item is than the second: K_r1 − K_r2 or, `by_distance`,
    half the difference in squared distances. Triplets are fitted over time in this form."""

    name, data, noun, compared = "triplets", Contrasts, "triplets", False
    kernel, choices = "output", True
    by_distance: bool = False

    @property
    def reading(self) -> str:
        return f"choices by {'distance' if self.by_distance else 'inner products'}"

    def from_kernel(self, kernel: Array, rows: Callable[[Iterable[str]], Indices]) -> Array:
        reference, *others = map(rows, zip(*self.cases, strict=True))
        first, second = (kernel[..., reference, k] - self.by_distance * kernel[..., k, k] / 2 for k in others)
        return first - second

    def readout(self) -> Linear:
        reference, first, second = map(self._loadings, zip(*self.cases, strict=True))
        return Linear(((first - second) * (reference - self.by_distance * (first + second) / 2)).T)

    def as_answered(self, values: Array) -> Self:
        """With the rule by which free mode weights best fit the `values` (responses, cases) of all times.
        That favours no course of learning."""
        counts, totals = np.isfinite(values).sum(axis=0), np.nansum(values - 0.5, axis=0)

        def explained(task: Self) -> float:
            basis = task.readout().basis
            return float(totals @ basis.T @ np.linalg.pinv(basis * counts @ basis.T) @ basis @ totals)

        return max((replace(self, by_distance=rule) for rule in (False, True)), key=explained)
