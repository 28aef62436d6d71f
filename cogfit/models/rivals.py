"""The rival models of typicality, induction and similarity."""

# ruff: noqa: RUF012  (grids are never changed)

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

from cogfit.arrays import Array, Indices
from cogfit.data import Features, label_key
from cogfit.models.arguments import Argument, Layout
from cogfit.models.learner import Model, Unavailable
from cogfit.models.world import World


def unit(vectors: Array, norm: int = 2) -> Array:
    """Rows at unit length. A row of zeros stays so, and its cosine to anything is 0."""
    lengths = np.linalg.norm(vectors, norm, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def cosines(vectors: Array) -> Array:
    directions = unit(vectors)
    return directions @ directions.T


def city_block(vectors: Array) -> Array:
    """Σ |y_i − y_j|, of shape (items, items)."""
    return squareform(pdist(vectors, "cityblock"))


def degrees(world: World) -> Array:
    """The table as degrees from 0 to 1 to which items have features."""
    values = world.table.values
    if values.min() < 0:
        raise Unavailable(f"it needs features that are never negative, and {world.table.name!r} has some")
    return world.remember("degrees", lambda: values / (values.max() or 1))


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


MOST_ORDERED = 4
"""Up to this many premises, `sloman` tries every order."""


class MaxSimilarity(Model):
    """The largest feature cosine to a premise, averaged over a general conclusion's members."""

    def induction(self, world: World, arguments: Sequence[Argument]) -> Array:
        layout = Layout.of(tuple(arguments))
        return layout.nearest(cosines(world.vectors(layout.items)))


class SimilarityCoverage(Model):
    """α·sim(P, c) + (1 − α)·sim(P, [P, c]), with sim the mean largest similarity (Osherson et al. 1990).

    [P, c] is the smallest category that holds the premises and the conclusion, or else the whole table.
    """

    alpha: float
    grid = {"alpha": tuple(k / 10 for k in range(11))}

    def induction(self, world: World, arguments: Sequence[Argument]) -> Array:
        similarity, coverage = _feature_terms(world, tuple(arguments))
        return self.alpha * similarity + (1 - self.alpha) * coverage


class SimilarityCoverageRated(SimilarityCoverage):
    """Similarity-coverage on people's similarities: `rated` pairs items with their square matrix.

    An argument uses the first matrix that holds its premises and most of its conclusion, and covers only the
    items in that matrix.
    """

    def __init__(self, rated: Sequence[tuple[Sequence[str], Array]]) -> None:
        self._rated = [({label_key(item): k for k, item in enumerate(items)}, m) for items, m in rated]
        self._terms = lru_cache(maxsize=8)(self._rated_terms)

    def induction(self, world: World, arguments: Sequence[Argument]) -> Array:
        similarity, coverage = self._terms(world, tuple(arguments))
        return self.alpha * similarity + (1 - self.alpha) * coverage

    def _rated_terms(self, world: World, arguments: tuple[Argument, ...]) -> Array:
        terms = []
        for argument in arguments:
            place, matrix = self._matrix_for(argument)

            def rows(items: Sequence[str], place: dict[str, int] = place) -> list[int]:
                return [place[key] for key in map(_key, items) if key in place]

            nearest = matrix[rows(argument.premises)].max(axis=0)
            terms.append([nearest[rows(items)].mean() for items in _covered(world, argument)])
        if not np.isfinite(terms).all():
            raise Unavailable("some of the similarities that it needs were not rated")
        return np.transpose(terms)

    def _matrix_for(self, argument: Argument) -> tuple[dict[str, int], Array]:
        usable = [pair for pair in self._rated if all(_key(item) in pair[0] for item in argument.premises)]
        held = [sum(_key(item) in place for item in argument.conclusion) for place, _ in usable]
        if not any(held):
            items = ", ".join([*argument.premises, *argument.conclusion[:1]])
            raise Unavailable(f"no set of rated similarities holds all of {items}")
        return usable[held.index(max(held))]


_key: Callable[[str], str] = lru_cache(maxsize=4096)(label_key)


def _covered(world: World, argument: Argument) -> tuple[Sequence[str], Sequence[str]]:
    """The conclusion, and the smallest category that holds the whole argument."""
    needed = {*argument.premises, *argument.conclusion}
    holding = [members for _, members in sorted(world.categories.items()) if needed.issubset(members)]
    return argument.conclusion, min(holding, key=len, default=world.table.items)


@lru_cache(maxsize=8)
def _feature_terms(world: World, arguments: tuple[Argument, ...]) -> Array:
    similarity = world.remember("cosines", lambda: cosines(world.table.values))
    terms = []
    for argument in arguments:
        nearest = similarity[world.rows(argument.premises)].max(axis=0)
        terms.append([nearest[world.rows(items)].mean() for items in _covered(world, argument)])
    return np.transpose(terms)


class Sloman(Model):
    """w·f(c) / ‖f(c)‖²: the share of the conclusion's features that the premises cover (Sloman 1993).

    Each premise p adds (1 − w)(1 − a(p)) f(p) to the weights w, a(p) being its own strength so far. The
    result is averaged over orders of the premises. A category's features are its members' mean.
    """

    def induction(self, world: World, arguments: Sequence[Argument]) -> Array:
        layout = Layout.of(tuple(arguments))
        vectors = degrees(world)[world.rows(layout.items)]
        strengths = np.empty(len(arguments))
        for which, premises in layout.batches:
            weights = np.mean([_encode(vectors, premises[:, order]) for order in _orders(premises)], axis=0)
            strengths[which] = _activation(weights, layout.conclusions[which] @ vectors)
        return strengths


def _orders(premises: Indices) -> list[list[int]]:
    """Every order, or for many premises each rotation, forwards and backwards."""
    places = list(range(premises.shape[1]))
    if len(places) <= MOST_ORDERED:
        return [list(order) for order in itertools.permutations(places)]
    return [(places[k:] + places[:k])[::step] for k in places for step in (1, -1)]


def _encode(vectors: Array, premises: Indices) -> Array:
    weights = np.zeros((len(premises), vectors.shape[1]))
    for column in premises.T:
        surprise = np.maximum(1 - _activation(weights, vectors[column]), 0)
        weights += (1 - weights) * surprise[:, None] * vectors[column]
    return weights


def _activation(weights: Array, vectors: Array) -> Array:
    squares = (vectors**2).sum(axis=1)
    return (weights * vectors).sum(axis=1) / np.where(squares > 0, squares, 1)


class GaussianProcess(Model):
    """k_cP (k_PP + σ²I)⁻¹ 1: the posterior mean of a property seen to be 1 at the premises.

    k_ij = exp(−(1 − cos_ij)/ℓ²) is the squared-exponential kernel on feature vectors of unit length.
    """

    length_scale: float
    noise: float
    grid = {"length_scale": (0.25, 0.35, 0.5, 0.7, 1, 1.4, 2), "noise": (0.01, 0.3, 3)}

    def induction(self, world: World, arguments: Sequence[Argument]) -> Array:
        layout = Layout.of(tuple(arguments))
        kernel = np.exp((cosines(world.vectors(layout.items)) - 1) / self.length_scale**2)
        return layout.projected(kernel, self.noise)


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
