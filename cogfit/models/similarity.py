"""Rival models of similarity."""

# ruff: noqa: RUF012  (grids are never changed)

from collections.abc import Sequence

import numpy as np

from cogfit.arrays import Array
from cogfit.models.feature_space import city_block, cosines, degrees
from cogfit.models.protocol import Model, Unavailable
from cogfit.models.world import World
from cogfit.observations import Features


class FeatureCosine(Model):
    """y_i·y_j / (‖y_i‖ ‖y_j‖)."""

    def kernel(self, world: World, items: Sequence[str]) -> Array:
        return cosines(world.vectors(items))


class Tversky(Model):
    """θ f(i ∩ j) − ½(1 − θ) (f(i − j) + f(j − i)): the contrast model (Tversky 1977).

    Graded features have Σ min(y_i, y_j) in common and Σ |y_i − y_j| distinct. Data without a direction
    cannot tell the weights of the two distinctive terms apart, so these are equal.
    """

    common_weight: float
    grid = {"common_weight": tuple(k / 10 for k in range(11))}

    def similarity(self, world: World, items: Sequence[str]) -> Array:
        vectors = degrees(world)[world.rows(items)]
        distinct = world.remember(("distinct features", *items), lambda: city_block(vectors))
        common = (np.add.outer(vectors.sum(axis=1), vectors.sum(axis=1)) - distinct) / 2
        return self.common_weight * common - (1 - self.common_weight) * distinct / 2


class Embedding(Model):
    """Cosines between the rows of a user's embedding, as a kernel for every task."""

    def __init__(self, table: Features) -> None:
        self.name, self._space = table.name, World(table)

    def kernel(self, world: World, items: Sequence[str]) -> Array:
        if absent := [item for item in items if not self._space.holds(item)]:
            raise Unavailable(f"the embedding lacks {len(absent)} of the items, such as {absent[0]!r}")
        return cosines(self._space.vectors(items))
