"""From a design to checked predictions at every point of a model's grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array
from cogfit.models.arguments import Argument
from cogfit.models.protocol import Model, Setting
from cogfit.models.world import World

ROUNDING = 1e-10
"""Predictions closer than this share of the largest one are tied."""


@dataclass(frozen=True, eq=False)
class Ratings:
    """Items to be rated as examples of the category that has these members."""

    world: World
    items: tuple[str, ...]
    members: tuple[str, ...]

    def read(self, model: Model) -> Array:
        return model.typicality(self.world, self.items, self.members)


@dataclass(frozen=True, eq=False)
class Arguments:
    world: World
    arguments: tuple[Argument, ...]

    def read(self, model: Model) -> Array:
        return model.induction(self.world, self.arguments)


Cases = Ratings | Arguments


def predict(model: Model, settings: Sequence[Setting], cases: Sequence[Cases]) -> Array:
    """Predictions of shape (settings, cases), the sets of cases side by side. May raise `Unavailable`."""
    return np.array([settle(np.concatenate([part.read(model.at(s)) for part in cases])) for s in settings])


def settle(values: Array) -> Array:
    """A vector with near ties made exact, so that rounding noise cannot decide a rank."""
    order = np.argsort(values, kind="stable")
    ascending = values[order]
    starts = np.r_[True, np.diff(ascending) > ROUNDING * np.abs(ascending).max()]
    settled = np.empty(len(values))
    settled[order] = ascending[starts][np.cumsum(starts) - 1]
    return settled
