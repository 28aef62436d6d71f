"""Rival models of typicality."""

# ruff: noqa: RUF012  (grids are never changed)

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from cogfit.arrays import Array, Indices
from cogfit.models.feature_space import city_block, degrees, unit
from cogfit.models.protocol import Model, Unavailable
from cogfit.models.world import World


class FamilyResemblance(Model):
    """The sum, over an item's features, of the share of members that have each (Rosch & Mervis 1975).

    An item has a feature if its value is at least half the table's largest. Where most positive values fall
    short of that, as with counts of people who listed a feature, any positive value will do.
    """

    def typicality(self, world: World, items: Sequence[str], members: Sequence[str]) -> Array:
        values = degrees(world)
        has = values >= 0.5 if 2 * np.sum(values >= 0.5) >= np.sum(values > 0) else values > 0
        return has[world.rows(items)] @ has[world.rows(members)].mean(axis=0)


class FamilyResemblanceGraded(Model):
    """y_i·ȳ, with ȳ the members' mean. This is the same number as `deep_output` gives."""

    def typicality(self, world: World, items: Sequence[str], members: Sequence[str]) -> Array:
        return world.vectors(items) @ world.vectors(members).mean(axis=0)


class CosinePrototype(Model):
    """The cosine between an item and the members' mean."""

    def typicality(self, world: World, items: Sequence[str], members: Sequence[str]) -> Array:
        return unit(world.vectors(items)) @ unit(world.vectors(members).mean(axis=0))


class Exemplar(Model):
    """ln mean_j exp(−c d_ij / d̄) over the other members j: the generalized context model (Nosofsky 1986).

    d is city-block distance, and d̄ its mean among the members. Raw distances make items with many features
    far from everything, so each item's features may first be `normalised` to sum to one.
    """

    sensitivity: float
    normalised: float
    grid = {"sensitivity": (0.25, 1, 4, 8, 16, 32, 64), "normalised": (0, 1)}

    def typicality(self, world: World, items: Sequence[str], members: Sequence[str]) -> Array:
        if len(members) < 2:
            raise Unavailable("it needs at least two members in each category")
        vectors = world.vectors([*items, *members])
        key = ("city-block", self.normalised, *items, *members)
        distances = world.remember(key, lambda: city_block(unit(vectors, 1) if self.normalised else vectors))
        among = distances[len(items) :, len(items) :].sum() / (len(members) * (len(members) - 1))
        others = world.rows(items)[:, None] != world.rows(members)
        evidence = -self.sensitivity * distances[: len(items), len(items) :] / (among or 1)
        return logsumexp(np.where(others, evidence, -np.inf), axis=1) - np.log(others.sum(axis=1))


class ContrastCategory(Model):
    """y_i·(ȳ − w ȳ′): overlap with one's own category less that with its contrast (Rosch & Mervis 1975).

    The contrast is the category whose mean ȳ′ has the largest cosine to ȳ, shared members left out. If the
    table holds no other category, it is the rest of the table.
    """

    contrast_weight: float
    grid = {"contrast_weight": (0, 0.25, 0.5, 0.75, 1, 1.5, 2)}

    def typicality(self, world: World, items: Sequence[str], members: Sequence[str]) -> Array:
        own = world.vectors(members).mean(axis=0)
        means = np.array([world.table.values[rows].mean(axis=0) for rows in _outsiders(world, members)])
        closeness = (unit(means) @ unit(own)).round(10)
        contrast = means[closeness == closeness.max()].mean(axis=0)
        return world.vectors(items) @ (own - self.contrast_weight * contrast)


def _outsiders(world: World, members: Sequence[str]) -> list[Indices]:
    inside = world.rows(members)
    rest = np.setdiff1d(np.arange(len(world.table.items)), inside)
    if not len(rest):
        raise Unavailable("it needs items outside the category in the feature table")
    others = [np.setdiff1d(world.rows(other), inside) for other in world.categories.values()]
    return [rows for rows in others if len(rows)] or [rest]
