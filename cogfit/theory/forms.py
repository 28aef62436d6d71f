"""Structural forms: features that vary smoothly over a graph, as a Gaussian graphical model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.theory.trees import Tree


@dataclass(frozen=True)
class Form:
    """A graph with unit `edges`, whose nodes `items` are observed. Other nodes stand for categories."""

    edges: tuple[tuple[int, int], ...]
    items: tuple[int, ...]

    @classmethod
    def clusters(cls, sizes: Sequence[int]) -> Self:
        """Each item is joined to its cluster's node. The leading modes are blocks."""
        hubs = sum(sizes) + np.repeat(np.arange(len(sizes)), sizes)
        return cls(tuple(enumerate(hubs.tolist())), tuple(range(sum(sizes))))

    @classmethod
    def tree(cls, tree: Tree | Sequence[int]) -> Self:
        """The leaves of a `Tree`, or of a balanced one with this branching. The modes are wavelets."""
        tree = tree if isinstance(tree, Tree) else Tree.balanced(tree)
        return cls(tuple(enumerate(tree.parents, start=1)), tuple(tree.leaves.tolist()))

    @classmethod
    def ordering(cls, count: int) -> Self:
        """A chain. The modes are waves of rising frequency."""
        return cls(tuple((k, k + 1) for k in range(count - 1)), tuple(range(count)))

    @classmethod
    def ring(cls, count: int) -> Self:
        """A closed chain. The modes are Fourier modes, tied in pairs."""
        return cls(tuple((k, (k + 1) % count) for k in range(count)), tuple(range(count)))

    def cross_cut(self, groups: Sequence[int]) -> Self:
        """The same form, with each item also joined to its group's node. A mode then spans the branches."""
        if len(groups) != len(self.items):
            raise InputError(f"Give a group for each of the {len(self.items)} items, not {len(groups)}.")
        hubs = self._nodes() + np.unique(groups, return_inverse=True)[1]
        return type(self)(self.edges + tuple(zip(self.items, hubs.tolist(), strict=True)), self.items)

    def covariance(self, sigma: float = 4.0) -> Array:
        """The items' part of (L + I/σ²)⁻¹, where L is the graph's Laplacian. Its eigenvectors are V."""
        if not self.items or not 0 < sigma < np.inf:
            raise InputError("A form needs at least one item, and a positive sigma.")
        nodes = np.eye(self._nodes())
        incidence = nodes[[a for a, _ in self.edges]] - nodes[[b for _, b in self.edges]]
        whole = np.linalg.inv(incidence.T @ incidence + nodes / sigma**2).astype(float)
        return whole[np.ix_(self.items, self.items)]

    def sample(self, features: int, rng: np.random.Generator, sigma: float = 4.0) -> Array:
        """An (items, features) table of independent features with that covariance."""
        root = np.linalg.cholesky(self.covariance(sigma)).astype(float)
        return root @ rng.normal(size=(len(self.items), features))

    def _nodes(self) -> int:
        return 1 + max([*self.items, *(max(edge) for edge in self.edges)])
