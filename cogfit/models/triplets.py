"""Choices among three items, as a task: people put together the pair that is most alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cogfit.arrays import Array, Indices, Mask
from cogfit.data import Triplets
from cogfit.data.triplets import TripletQuestion, joined_pairs
from cogfit.models.likelihoods import SoftmaxChoice
from cogfit.models.tasks import Task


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
