"""Which people and pairs can be scored when some cells are missing."""

from collections.abc import Iterable

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.models.predictions import settle

FEWEST_PAIRS = 3
LEAST_SHARED = 0.25


def settled(values: Array) -> Array:
    """`values` (pairs,) with near ties made exact. NaN stays NaN."""
    result, present = np.full(values.shape, np.nan), ~np.isnan(values)
    if present.any():
        result[present] = settle(values[present])
    return result


def varies(values: Array) -> Mask:
    """Whether each RDM (..., pairs) has three pairs or more, and not all of one value."""
    enough = np.isfinite(values).sum(-1) >= FEWEST_PAIRS
    return enough & (np.fmax.reduce(values, axis=-1) > np.fmin.reduce(values, axis=-1))


def usable_cells(data: Array, models: Iterable[Array]) -> tuple[Array, Mask]:
    """The RDMs (people kept, pairs) that can be scored against `models`, and who was kept.

    Near ties become exact, as a mean over sessions can break them.
    """
    values = np.array([settled(row) for row in data])
    for model in models:
        values[:, np.isnan(model)] = np.nan
    if (kept := varies(values)).any():
        values[kept] = _on_shared_pairs(values[kept])
        kept &= varies(values)
    return values[kept], kept


def _on_shared_pairs(data: Array) -> Array:
    """`data` (people, pairs) with only the pairs that everybody has, and NaN elsewhere.

    If those are under a quarter of what the average person has, as when each rates a sample of the pairs,
    the data are left as they are, and each person is scored on their own pairs.
    """
    present = np.isfinite(data)
    shared = present.all(0)
    if shared.all() or shared.sum() < max(LEAST_SHARED * present.sum(1).mean(), FEWEST_PAIRS):
        return data
    return np.where(shared, data, np.nan)
