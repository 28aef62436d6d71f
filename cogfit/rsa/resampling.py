"""Resamples as counts, and the intervals that follow from resampling people and items.

A resample is how often each unit was drawn. Pair (i, j) of items then has weight c_i c_j, which leaves out
the pairs of an item with its own copies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cogfit.arrays import Array, Indices
from cogfit.observations.labels import sorted_labels

LEVEL = 0.95


def draw_counts(units: int, resamples: int, rng: np.random.Generator) -> Array:
    """(resamples, units): how often each unit comes up in `units` draws with replacement."""
    draws = rng.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(draws.ravel(), minlength=resamples * units).reshape(resamples, units).astype(float)


def shared_counts(blocks: Sequence[Sequence[str]], resamples: int, rng: np.random.Generator) -> list[Array]:
    """Counts (resamples, units) for each block's units. A unit has one count in every block that holds it.

    Blocks that are linked by shared units are drawn together, and the others apart.
    """
    linked: list[set[str]] = []
    for units in blocks:
        joined = set(units).union(*(pool for pool in linked if not pool.isdisjoint(units)))
        linked = [*(pool for pool in linked if pool.isdisjoint(units)), joined]
    drawn: dict[str, Array] = {}
    for pool in linked:
        drawn.update(zip(sorted_labels(pool), draw_counts(len(pool), resamples, rng).T, strict=True))
    return [np.stack([drawn[unit] for unit in units], axis=1) for units in blocks]


def tie_codes(values: Array) -> Indices:
    """How many distinct values along the last axis lie below each value."""
    rows = values.reshape(-1, values.shape[-1])
    order = (np.argsort(rows) + rows.shape[1] * np.arange(len(rows))[:, None]).ravel()
    ascending = rows.ravel()[order].reshape(rows.shape)
    steps = np.zeros(rows.shape, dtype=np.intp)
    np.cumsum(ascending[:, 1:] != ascending[:, :-1], axis=1, out=steps[:, 1:])
    codes = np.empty(rows.size, dtype=np.intp)
    codes[order] = steps.ravel()
    return codes.reshape(values.shape)


def ranks_from_codes(codes: Indices, weights: Array) -> Array:
    """`weighted_ranks` of values that are already `tie_codes`, or some of them. It needs no sorting."""
    shape = np.broadcast_shapes(codes.shape, weights.shape)
    rows, levels = math.prod(shape[:-1]), int(codes.max()) + 1
    cells = codes + levels * np.arange(rows).reshape(*shape[:-1], 1)
    mass = np.bincount(cells.ravel(), np.broadcast_to(weights, shape).ravel(), rows * levels)
    up_to = np.cumsum(mass.reshape(rows, levels), axis=1).ravel()
    return up_to[cells] - (mass[cells] - 1) / 2


def weighted_ranks(values: Array, weights: Array) -> Array:
    """Mid-ranks, from 1, that `values` (..., cases) have once each is repeated `weights` (..., cases) times.

    The two broadcast. One vector of values is sorted once for any number of rows of weights.
    """
    return ranks_from_codes(tie_codes(values), weights)


def defined_mean(values: Array, axis: int = 0) -> Array:
    """The mean of the values that are not NaN, or NaN if there are none."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis) / defined.sum(axis)


def sample_variance(samples: Array) -> Array:
    """The variance over the first axis, of the samples that are defined. NaN if fewer than two are."""
    count = np.isfinite(samples).sum(0)
    spread = defined_mean((samples - defined_mean(samples)) ** 2)
    return np.where(count > 1, spread * count / np.maximum(count - 1, 1), np.nan)


def dual_variance(by_people: Array, by_items: Array, by_both: Array, people: float, items: float) -> Array:
    """v = a·v_s + b·v_c − ab(v_sc − v_s − v_c), at least max(a·v_s, b·v_c) and then at most v_sc.

    The variances come from resampling S people, C items and both; a = S/(S − 1) and b = C/(C − 1).
    Resampling both counts their interaction three times, which this undoes (Schütt et al. 2023).
    """
    a, b = people / (people - 1), items / (items - 1)
    variance = a * by_people + b * by_items - a * b * (by_both - by_people - by_items)
    return np.minimum(np.maximum(variance, np.maximum(a * by_people, b * by_items)), by_both)


@dataclass(frozen=True, eq=False)
class TTest:
    """95% intervals, and two-sided p-values against zero. NaN where there is no variance to go by."""

    estimate: Array
    low: Array
    high: Array
    p: Array


def t_test(estimate: ArrayLike, variance: ArrayLike, dof: ArrayLike) -> TTest:
    """estimate ± t·√variance. Differences at the level of rounding error have p = 1."""
    centre, error = np.asarray(estimate, dtype=float), np.sqrt(variance)
    half = special.stdtrit(dof, (1 + LEVEL) / 2) * error
    statistic = np.where(np.abs(centre) < 1e-9, 0, np.abs(centre)) / np.maximum(error, 1e-12)
    return TTest(centre, centre - half, centre + half, 2 * special.stdtr(dof, -statistic))
