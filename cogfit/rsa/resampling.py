"""Resamples as counts, and the intervals that follow from resampling people and items.

A resample is how often each unit was drawn. Pair (i, j) of items then has weight c_i c_j, which leaves out
the pairs of an item with its own copies.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cogfit.arrays import Array

LEVEL = 0.95


def draw_counts(units: int, resamples: int, rng: np.random.Generator) -> Array:
    """(resamples, units): how often each unit comes up in `units` draws with replacement."""
    draws = rng.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(draws.ravel(), minlength=resamples * units).reshape(resamples, units).astype(float)


def pair_weights(counts: Array) -> Array:
    """c_i c_j for each pair: (..., items) to (..., pairs)."""
    rows, columns = np.triu_indices(counts.shape[-1], 1)
    return counts[..., rows] * counts[..., columns]


def weighted_ranks(values: Array, weights: Array) -> Array:
    """Mid-ranks, from 1, that `values` (..., cases) have once each is repeated `weights` (..., cases) times.

    The two broadcast. One vector of values is sorted once for any number of rows of weights.
    """
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, -1)
    place = np.arange(values.shape[-1])
    starts = np.ones(values.shape, dtype=bool)
    starts[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    first = np.maximum.accumulate(np.where(starts, place, 0), axis=-1)
    last = np.minimum.accumulate(np.where(np.roll(starts, -1, -1), place, place[-1])[..., ::-1], axis=-1)
    shape = np.broadcast_shapes(values.shape, weights.shape)

    def gather(source: Array, positions: np.ndarray) -> Array:
        if positions.ndim == 1:
            return source.take(positions, axis=-1)
        source = np.broadcast_to(source, (*shape[:-1], source.shape[-1]))
        return np.take_along_axis(source, np.broadcast_to(positions, shape), -1)

    below = np.zeros((*shape[:-1], shape[-1] + 1))
    np.cumsum(gather(weights, order), axis=-1, out=below[..., 1:])
    back = np.argsort(order, axis=-1)
    low, high = (np.take_along_axis(edge, back, -1) for edge in (first, last[..., ::-1] + 1))
    return (gather(below, low) + gather(below, high) + 1) / 2


def sample_variance(samples: Array) -> Array:
    """The variance over the first axis, of the samples that are defined. NaN if fewer than two are."""
    defined = np.isfinite(samples)
    count = defined.sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        deviations = np.where(defined, samples - np.where(defined, samples, 0).sum(0) / count, 0)
        return np.where(count > 1, (deviations**2).sum(0) / (count - 1), np.nan)


def dual_variance(by_people: Array, by_items: Array, by_both: Array, people: int, items: int) -> Array:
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
