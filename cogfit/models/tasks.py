"""From a design to checked predictions at every point of a model's grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array
from cogfit.models.arguments import Argument
from cogfit.models.learner import Model, Setting
from cogfit.models.world import World
from cogfit.stats.ranks import settle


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
