"""Resamples as counts, and the intervals that follow from resampling people and items.

A resample is how often each unit was drawn. Pair (i, j) of items then has weight c_i c_j, which leaves out
the pairs of an item with its own copies.
"""

from collections.abc import Sequence

import numpy as np

from cogfit.arrays import Array
from cogfit.data.labels import sorted_labels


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
