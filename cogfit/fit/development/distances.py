"""Squared distances of low-rank kernels, and gradients through them, for many points at once."""

from functools import lru_cache

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.fit.development.readouts import pair_items
from cogfit.rsa.geometry import square


def kernel_distances(left: Array, right: Array) -> Array:
    """K_ii + K_jj − 2K_ij (..., pairs) in one product, for a symmetric K = L Rᵀ of (..., items, modes)."""
    lengths = np.sum(left * right, axis=-1, keepdims=True)
    ones, items = np.ones(lengths.shape), left.shape[-2]
    rows = np.concatenate([-2 * left, lengths, ones], axis=-1)
    columns = np.concatenate([np.broadcast_to(right, left.shape), ones, lengths], axis=-1)
    table = rows @ columns.swapaxes(-1, -2)
    return table.reshape(*table.shape[:-2], -1).take(_cell_of(items), axis=-1)


def laplacian_times(edges: Array, v: Array) -> Array:
    """Σ_j e_ij (v_i − v_j), of shape (points, times, items, modes), for edges (points, times, pairs).

    The diagonal of e cancels.
    """
    points, items, _ = v.shape
    sums = edges.take(_pair_of(items), axis=-1).reshape(points, -1, items) @ np.dstack(
        [v, np.ones((points, items))]
    )
    sums = sums.reshape(points, edges.shape[1], items, -1)
    return sums[..., -1:] * v[:, None] - sums[..., :-1]


@lru_cache(maxsize=4)
def _cell_of(items: int) -> Indices:
    """Each pair's position in a flattened (items, items) table."""
    first, second = pair_items(items)
    return first * items + second


@lru_cache(maxsize=4)
def _pair_of(items: int) -> Indices:
    """Each cell's position among the pairs, as (items, items). The diagonal points at the first pair."""
    return square(np.arange(items * (items - 1) / 2)).astype(np.intp)
