"""Trees over items, and the similarities and mode strengths that they imply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array, Indices
from cogfit.errors import InputError


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root, and node k > 0 hangs from the earlier node `parents[k - 1]`. Leaves are items."""

    parents: tuple[int, ...]

    def __post_init__(self) -> None:
        for node, parent in enumerate(self.parents, start=1):
            if not 0 <= parent < node:
                raise InputError(
                    f"Node {node} hangs from node {parent}. List each parent before its children."
                )

    @classmethod
    def balanced(cls, branching: Sequence[int]) -> Self:
        """The root has `branching[0]` children, each of those has `branching[1]`, and so on."""
        counts = nodes_by_level(branching)
        return cls(tuple(np.repeat(np.arange(counts[:-1].sum()), np.repeat(branching, counts[:-1])).tolist()))

    @property
    def leaves(self) -> Indices:
        return np.setdiff1d(np.arange(len(self.parents) + 1), self.parents)

    def ancestry(self) -> Array:
        """(items, nodes): 1 where the node lies on the path from the root to the item."""
        paths = np.eye(len(self.parents) + 1)
        for node, parent in enumerate(self.parents, start=1):
            paths[node] += paths[parent]
        return paths[self.leaves]


def nodes_by_level(branching: Sequence[int]) -> Indices:
    """The number of nodes at each level of a balanced tree, from the root's 1 to the number of items."""
    if not len(branching) or any(not isinstance(b, int | np.integer) or b < 2 for b in branching):
        raise InputError(f"branching is {branching}. Give each level's number of branches, 2 or more.")
    return np.cumprod([1, *branching])


def level_strengths(branching: Sequence[int], similarities: ArrayLike) -> Array:
    """s_l² = Σ_{k ≥ l} n_k (q_k − q_{k−1}): the strength of the modes that tell level l's categories apart.

    q_k = `similarities[k]` is the feature overlap of two items whose lowest shared category, of n_k items, is
    at level k. It runs from the root (unrelated items) to an item with itself, and q_{−1} = 0. So level l + 1
    is stronger than level l, and learned first, exactly when q_l < q_{l−1}.
    """
    counts, overlaps = nodes_by_level(branching), np.asarray(similarities, dtype=float)
    if overlaps.shape != counts.shape:
        raise InputError(f"Give {len(counts)} similarities, from unrelated items to an item with itself.")
    squares = np.cumsum((counts[-1] / counts * np.diff(overlaps, prepend=0))[::-1])[::-1]
    if not squares.min() >= -1e-12 * np.abs(squares).max():
        raise InputError(
            f"No features have the similarities {overlaps.tolist()}: level {np.argmin(squares)} would have a "
            "negative variance. Raise the last one, an item's similarity to itself."
        )
    return np.sqrt(np.maximum(squares, 0))


def mode_levels(branching: Sequence[int]) -> Indices:
    """The level of each mode of a balanced tree. Index `level_strengths` with it for the spectrum."""
    counts = nodes_by_level(branching)
    return np.repeat(np.arange(len(counts)), np.diff(counts, prepend=0))
