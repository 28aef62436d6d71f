"""Rival models of induction."""

# ruff: noqa: RUF012  (grids are never changed)

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.models.arguments import Argument, Layout
from cogfit.models.feature_space import cosines, degrees
from cogfit.models.protocol import Model, Unavailable
from cogfit.models.world import World
from cogfit.observations import label_key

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
