"""Spearman's ρ of small RDMs under many resamples, which are ranked side by side and not one by one."""

from itertools import pairwise

import numpy as np

from cogfit.arrays import Array
from cogfit.rsa.products import inverse_root

MOST_PAIRS, FEWEST_RESAMPLES = 1000, 16
CELLS = 2**18


def spearman_together(models: Array, data: Array, items: Array) -> Array:
    """(resamples, models, people) for the counts `items` (resamples, items).

    Twice a pair's centred rank is the weight below its run of ties, plus that up to the run's end, less the
    whole. Each RDM is sorted once, and running sums of the weights give the rest.
    """
    rows = np.vstack([models, data])
    observed = ~np.isnan(rows).any(0)
    rows, count = rows[:, observed], len(rows)
    i, j = (side[observed] for side in np.triu_indices(items.shape[1], 1))
    order = np.argsort(rows)
    ascending = np.take_along_axis(rows, order, axis=1)
    starts, ends = (
        np.array([np.searchsorted(a, row, side) for a, row in zip(ascending, rows, strict=True)]) * count
        + np.arange(count)[:, None]
        for side in ("left", "right")
    )
    scores = np.empty((len(items), len(models), len(data)))
    step = max(CELLS // max(rows.size, 1), 32)
    for start in range(0, len(items), step):
        counts = items[start : start + step].T.astype(np.float32)  # whole numbers this small are exact
        weights = counts[i] * counts[j]
        below = np.zeros((len(i) + 1, count, weights.shape[1]), dtype=np.float32)
        weights.take(order.T, axis=0, out=below[1:], mode="clip")
        for earlier, later in pairwise(below):  # several times quicker than cumsum
            later += earlier
        flat = below.reshape(-1, weights.shape[1])
        doubled = flat.take(starts, axis=0, mode="clip")
        doubled += flat.take(ends, axis=0, mode="clip")
        doubled -= flat[-1]
        ranks = doubled.transpose(2, 0, 1).astype(float, order="C")
        ranks *= np.sqrt(weights.T, dtype=float, order="C")[:, None]
        scales = inverse_root(np.einsum("rmp,rmp->rm", ranks, ranks))
        products = ranks[:, : len(models)] @ ranks[:, len(models) :].swapaxes(1, 2)
        scores[start : start + step] = (
            products * scales[:, : len(models), None] * scales[:, None, len(models) :]
        )
    return scores
