"""The variance that resampling cases misses, because cases that name one item err together."""

from collections import Counter

import numpy as np
from scipy import sparse

from cogfit.arrays import Array
from cogfit.fit.ratings.design import Design, codes_of
from cogfit.fit.ratings.scoring import spearman

FIXED_SHARE = 0.5
"""An item in more than this share of a block's cases is part of the design, not a sample of items."""
BATCH = 256


def influences(predicted: Array, means: Array, design: Design) -> Array:
    """ψ of shape (cases, models): how far its block's ρ falls when a case is left out, less the block's mean.

    `predicted` has shape (models, cases).
    """
    psi = np.zeros(predicted.shape[::-1])
    for cases in design.block_cases:
        for left_out in np.array_split(np.arange(len(cases)), -(-len(cases) // BATCH)):
            weights = (left_out[:, None] != np.arange(len(cases))).astype(float)
            rho = [spearman(row[cases], means[cases], weights) for row in predicted]
            psi[cases[left_out]] = -np.nan_to_num(np.transpose(rho))
        psi[cases] = (psi[cases] - psi[cases].mean(axis=0)) * (1 - 1 / len(cases))
    return psi


def incidence(design: Design) -> sparse.csr_array:
    """1 where a case names an item, of shape (items, cases), for the sampled items that recur."""
    sizes = Counter(design.blocks)
    named = [(item, block, k) for k, block in enumerate(design.blocks) for item in design.items[k]]
    within = Counter((item, block) for item, block, _ in named)
    named = [entry for entry in named if within[entry[:2]] <= FIXED_SHARE * sizes[entry[1]]]
    overall = Counter(item for item, _, _ in named)
    named = [entry for entry in named if overall[entry[0]] > 1]
    rows = codes_of([item for item, _, _ in named])
    shape = (len(set(rows)), len(design))
    return sparse.csr_array((np.ones(len(named)), (rows, [k for _, _, k in named])), shape=shape)


def shared_variance(psi: Array, names: sparse.csr_array, blocks: Array) -> Array:
    """Σ ψ_a ψ_b over pairs of different cases that name one item, if positive: shape (columns,).

    `psi` has shape (cases, columns), `names` (items, cases) and `blocks` (cases, blocks). Because ψ sums to
    zero in each block, the sum over an item in a share f of its blocks' cases is too small by about 1 − f,
    which is undone as in the jackknife.
    """
    counts = names @ blocks
    total = counts.sum(axis=1)
    share = (counts**2 / blocks.sum(axis=0)).sum(axis=1) / np.maximum(total, 1)
    rest = (1 - share)[:, None]
    return np.maximum((((names @ psi) ** 2 / rest - names @ psi**2) / rest).sum(axis=0), 0)
