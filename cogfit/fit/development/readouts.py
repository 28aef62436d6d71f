"""From the weight of each mode of a feature table to a prediction for each cell of a series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices, Mask
from cogfit.errors import InputError
from cogfit.fit.development.series import Series
from cogfit.models.world import World
from cogfit.observations import Features, Induction, Match, RDMs, Typicality, match_labels
from cogfit.observations.labels import positions_of, sorted_labels
from cogfit.theory.readouts import SINGULAR


@dataclass(frozen=True, eq=False)
class Linear:
    """f = Σ_α w_α b_α, with `basis` of shape (modes, cells)."""

    basis: Array

    def __call__(self, weights: Array) -> Array:
        return (weights.reshape(-1, len(self.basis)) @ self.basis).reshape(*weights.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class Distances:
    """Euclidean distances. This and `Correlations` skip the kernel, which would take ten times as long."""

    squared: Linear

    def __call__(self, weights: Array) -> Array:
        return np.sqrt(self.squared(weights))


@dataclass(frozen=True, eq=False)
class Correlations:
    """1 − K_ij/√(K_ii K_jj), from the readouts of K_ij for each pair and of K_ii for each item."""

    products: Linear
    lengths: Linear

    def __call__(self, weights: Array) -> Array:
        scales, f = self._scales(weights), self.products(weights)
        items = scales.shape[-1]
        f *= scales.repeat(np.arange(items)[::-1], axis=-1)  # each pair's first item
        f *= scales.take(pair_items(items)[1], axis=-1, mode="clip")
        return np.subtract(1, f, out=f)

    def pull(self, weights: Array, f: Array, by_f: Array) -> Array:
        """The gradient in `weights` (modes,), from their prediction f and the gradient in that."""
        scales, shares = self._scales(weights), by_f * (1 - f)
        first, second = pair_items(len(scales))
        by_item = np.bincount(first, shares, len(scales)) + np.bincount(second, shares, len(scales))
        by_products = by_f * scales[first] * scales[second]
        return self.lengths.basis @ (by_item * scales**2 / 2) - self.products.basis @ by_products

    def _scales(self, weights: Array) -> Array:
        lengths = self.lengths(weights)
        return 1 / np.sqrt(np.where(lengths > 1e-28 * lengths.max(-1, keepdims=True), lengths, np.inf))


@dataclass(frozen=True, eq=False)
class Arguments:
    """K_cP K_PP⁻¹ 1. A tiny ridge stands in for the pseudo-inverse, whose cut-off would make the fit jump.

    `sizes` holds, for each number k of premises, the arguments' cells and the rows of V (arguments, k + 1,
    modes) of their premises and, last, their mean conclusion.
    """

    sizes: tuple[tuple[Indices, Array], ...]

    def __call__(self, weights: Array) -> Array:
        strengths = np.empty((*weights.shape[:-1], sum(len(cells) for cells, _ in self.sizes)))
        for cells, rows in self.sizes:
            products = np.tensordot(weights, rows[:, :, None] * rows[:, None, :-1], axes=(-1, -1))
            among, towards = products[..., :-1, :], products[..., -1, :]
            ridge = SINGULAR * np.trace(among, axis1=-2, axis2=-1)[..., None, None] + 1e-300
            steadied = among + ridge * np.eye(among.shape[-1])
            strengths[..., cells] = np.linalg.solve(steadied, towards[..., None]).sum(axis=(-2, -1))
        return strengths


Readout = Linear | Distances | Correlations | Arguments


@dataclass(frozen=True, eq=False)
class Reading:
    """A series cut down to the cells that `world` predicts, and the labels that did not match."""

    series: Series
    world: World
    readout: Readout
    unmatched: tuple[Match, ...]


@lru_cache(maxsize=4)
def pair_items(count: int) -> tuple[Indices, Indices]:
    first, second = np.triu_indices(count, 1)
    return first, second


def mode_distances(v: Array) -> Array:
    """(v_i − v_j)²: each mode's squared distances, (..., modes, pairs) from v (..., items, modes)."""
    first, second = pair_items(v.shape[-2])
    rows = np.ascontiguousarray(v.swapaxes(-1, -2))
    gaps = rows.take(first, axis=-1)
    gaps -= rows.take(second, axis=-1)
    return np.square(gaps, out=gaps)


def read(series: Series, tables: Sequence[Features], categories: Mapping[str, Sequence[str]]) -> Reading:
    """Match a series to the feature table that holds most of its items."""
    source = series.source
    named = sorted_labels(item for cell in series.cells.to_numpy().ravel() for item in _listed(cell))
    table = max(tables, key=lambda each: sum(map(World(each).holds, named)))
    if isinstance(source, Typicality):
        categories = {**source.categories, **categories}
    world = World(table, categories)
    if not world.modes.rank:
        raise InputError(f"{table.name!r} holds only zeros, so it has no modes. Check the feature table.")
    if isinstance(source, RDMs):
        return _read_pairs(series, source, world)
    if isinstance(source, Induction):
        return _read_arguments(series, world)
    items = match_labels(sorted_labels(series.cells["item"]), table.items)
    series = _cut(series, series.cells["item"].isin(items.found).to_numpy(), world)
    if isinstance(source, Typicality):
        means = np.array([_mean_row(world, _members(world, name)) for name in series.cells["category"]])
        return Reading(series, world, Linear((_rows(world, series.cells["item"]) * means).T), (items,))
    features = match_labels(sorted_labels(series.cells["feature"]), table.features)
    series = _cut(series, series.cells["feature"].isin(features.found).to_numpy(), world)
    u = world.modes.u[positions_of(series.cells["feature"], table.features, "features")]
    return Reading(series, world, Linear((_rows(world, series.cells["item"]) * u).T), (items, features))


def _read_pairs(series: Series, rdms: RDMs, world: World) -> Reading:
    match = match_labels(rdms.items, world.table.items)
    if match.missing:
        series = _cut(series, series.cells.isin(match.found).all(axis=1).to_numpy(), world)
        series = replace(series, source=rdms.select(match.found))
    v = world.modes.v[match.positions]
    first, second = pair_items(len(v))
    readout: Readout
    if rdms.measure in ("similarity", "correlation_distance"):
        products = Linear(np.ascontiguousarray((v[first] * v[second]).T))
        readout = products if rdms.measure == "similarity" else Correlations(products, Linear(v.T**2))
    else:
        squared = Linear(mode_distances(v))
        readout = Distances(squared) if rdms.measure == "distance" else squared
    return Reading(series, world, readout, (match,))


def _read_arguments(series: Series, world: World) -> Reading:
    cells = series.cells
    labels = [item for premises in cells["premises"] for item in premises]
    labels += [name for name in cells["conclusion"] if not _members(world, name)]
    match = match_labels(sorted_labels(labels), world.table.items)
    held = [not match.missing.keys() & {*premises, last} for premises, last in cells.to_numpy()]
    series = _cut(series, np.array(held), world)
    rows = [
        np.vstack(
            [_rows(world, premises), _mean_row(world, [last] if world.holds(last) else _members(world, last))]
        )
        for premises, last in series.cells.to_numpy()
    ]
    counts = np.array([len(each) for each in rows])
    places = [np.flatnonzero(counts == count) for count in np.unique(counts)]
    sizes = tuple((place, np.array([rows[k] for k in place])) for place in places)
    return Reading(series, world, Arguments(sizes), (match,))


def _cut(series: Series, kept: Mask, world: World) -> Series:
    if not kept.any():
        raise InputError(
            f"Nothing in {series.name!r} matches the feature table {world.table.name!r}. Check the labels."
        )
    return replace(series, values=series.values[:, kept], cells=series.cells[kept].reset_index(drop=True))


def _listed(cell: Any) -> tuple[str, ...]:
    return cell if isinstance(cell, tuple) else (cell,)


def _members(world: World, category: str) -> tuple[str, ...]:
    names = list(world.categories)
    return next((world.categories[names[k]] for k in match_labels([category], names).positions), ())


def _rows(world: World, items: Sequence[str] | pd.Series) -> Array:
    return world.modes.v[world.rows(items)]


def _mean_row(world: World, items: Sequence[str]) -> Array:
    return _rows(world, items).sum(axis=0) / max(len(items), 1)
