"""Kendall's τ_a between two vectors, under many sets of case weights at once."""

import math

import numpy as np
from scipy import sparse

from cogfit.arrays import Array, Indices


def weighted_tau_a(first: Indices, second: Indices, weights: Array) -> Array:
    """For `tie_codes` (cases,) of which each case is repeated `weights` (cases, resamples) times.

    Concordant less discordant pairs is all pairs, less those tied on either side, less twice the discordant.
    """
    both = first.astype(np.intp) * (second.max() + 1) + second
    by_first, by_second = np.argsort(both, kind="stable"), np.lexsort((first, second))
    total = weights.sum(0)
    untied = (
        total**2
        - _squared_ties(first, weights)
        - _squared_ties(second, weights)
        + _squared_ties(both, weights)
    )
    return (untied - 4 * _discordant(by_first, by_second, weights)) / np.maximum(total * (total - 1), 1)


def _sums(groups: Indices, weights: Array, count: int) -> Array:
    cases = len(groups)
    return sparse.csc_array((np.ones(cases), groups, np.arange(cases + 1)), shape=(count, cases)) @ weights


def _squared_ties(codes: Indices, weights: Array) -> Array:
    """Σ t², where t is the weight of a set of equal codes."""
    levels, groups = np.unique(codes, return_inverse=True)
    sizes = weights if len(levels) == len(codes) else _sums(groups, weights, len(levels))
    return np.einsum("ij,ij->j", sizes, sizes)


def _discordant(by_first: Indices, by_second: Indices, weights: Array) -> Array:
    """Σ w_a w_b over the pairs of cases that the two orders put opposite ways round.

    Each order is cut into about √n blocks. Pairs that share a block are counted by a small matrix product,
    and the others from the total weight of each combination of blocks.
    """
    size = math.isqrt(len(by_first)) + 1
    first, second = np.argsort(by_first), np.argsort(by_second)
    later = np.tri(size, k=-1, dtype=bool)
    found = np.zeros(weights.shape[1])
    for order, other in ((by_first, second), (by_second, first // size)):
        for start in range(0, len(order), size):
            cases = order[start : start + size]
            opposed = (other[cases, None] < other[cases]) & later[: len(cases), : len(cases)]
            block = weights[cases]
            found += np.einsum("ij,ij->j", opposed.astype(float) @ block, block)
    cells = _sums(first // size * size + second // size, weights, size * size).reshape(size, size, -1)
    before, beyond = np.zeros(cells.shape[1:]), later.T.astype(float)
    for row in cells:
        found += np.einsum("ij,ij->j", beyond @ before, row)
        before += row
    return found
