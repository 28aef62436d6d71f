"""Typicality and induction, read from kernels and modes. `members` and `premises` are positions of items."""

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.theory.modes import TIE, Modes

SINGULAR = 1e-10
"""Eigenvalues of K_PP below this share of the largest are rounding: those premises repeat each other."""


def mean_similarity(kernel: Array, members: Indices) -> Array:
    """The mean of K_ij over the members j, i included: (..., items) from a kernel (..., items, items)."""
    return kernel[..., members].mean(axis=-1)


def mode_mean_similarity(v: Array, weights: Array, members: Indices) -> Array:
    """`mean_similarity` in the kernel V diag(weights) Vᵀ, without building it."""
    return weights * v[members].mean(axis=0) @ v.T


def category_modes(modes: Modes, members: Indices) -> Indices:
    """The mode, or tied modes, that hold most of the category's indicator. In a draw the stronger wins."""
    groups = modes.tied_groups()
    if not groups:
        return np.arange(0)
    held = np.add.reduceat(modes.v[members].sum(axis=0) ** 2, [group[0] for group in groups])
    return groups[int(np.argmax(held >= (1 - TIE) * held.max()))]


def mode_typicality(modes: Modes, members: Indices) -> Array:
    """The paper's typicality v^α (items,) on the category's mode, signed so that members are positive.

    Among tied modes, v^α is the unit vector of their subspace that is nearest to the indicator.
    """
    v = modes.v[:, category_modes(modes, members)]
    direction = v[members].sum(axis=0)
    length = np.linalg.norm(direction)
    return v @ direction / length if length > TIE else np.zeros(len(v))


def prototype(table: Array, typicality: Array) -> Array:
    """u = Y v / s (features,): the items' features summed by their typicality, at unit length.

    The duality runs both ways: `prototype(table.T, u)` is v = Yᵀu / s.
    """
    summed = typicality @ table
    length = np.linalg.norm(summed)
    return summed / length if length else summed


def projection(kernel: Array, premises: Indices) -> Array:
    """K_cP K_PP⁺ 1: how far a new feature taught for the premises reaches each item c, as (..., items).

    This is where gradient descent from zero takes the new feature's weights. With one premise i it is
    K_ci / K_ii.
    """
    return _reach(kernel[..., premises], premises, np.diagonal(kernel, axis1=-2, axis2=-1))


def mode_projection(loadings: Array, weights: Array, premises: Indices) -> Array:
    """`projection` through the kernel of `loadings` and `weights` (..., modes), without building it whole.

    With U in place of V the kernel is F = U A Uᵀ, and this gives a new item's features from known ones.
    """
    towards = loadings @ (weights[..., None] * loadings[premises].T)
    return _reach(towards, premises, weights @ loadings.T**2)


def _reach(towards: Array, premises: Indices, lengths: Array) -> Array:
    """A premise whose squared length is only rounding, beside the other items', supports nothing."""
    present = lengths[..., premises] > SINGULAR**2 * lengths.max(axis=-1, keepdims=True)
    towards = towards * present[..., None, :]
    inverse = np.linalg.pinv(towards[..., premises, :] * present[..., None], SINGULAR, hermitian=True)
    return (towards @ inverse.sum(axis=-1, keepdims=True))[..., 0]
