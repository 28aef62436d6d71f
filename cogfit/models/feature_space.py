"""Measures on feature vectors that several rivals share."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from cogfit.arrays import Array
from cogfit.models.protocol import Unavailable
from cogfit.models.world import World


def unit(vectors: Array, norm: int = 2) -> Array:
    """Rows at unit length. A row of zeros stays so, and its cosine to anything is 0."""
    lengths = np.linalg.norm(vectors, norm, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def cosines(vectors: Array) -> Array:
    directions = unit(vectors)
    return directions @ directions.T


def city_block(vectors: Array) -> Array:
    """Σ |y_i − y_j|, of shape (items, items)."""
    return squareform(pdist(vectors, "cityblock"))


def degrees(world: World) -> Array:
    """The table as degrees from 0 to 1 to which items have features."""
    values = world.table.values
    if values.min() < 0:
        raise Unavailable(f"it needs features that are never negative, and {world.table.name!r} has some")
    return world.remember("degrees", lambda: values / (values.max() or 1))
