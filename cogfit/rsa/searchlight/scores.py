"""The kernels of a batch of spheres, and their RDMs' correlations with fixed models.

Every distance here follows, up to scale, from D_ij = K_ii + K_jj − 2K_ij for a kernel K centred over items.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.observations import Measure
from cogfit.rsa.geometry import item_count, square

Metric = Literal["pearson", "spearman"]

FLAT = 1e-12
"""Values whose variance is below this share of their mean square are constant but for rounding."""
TIE_DECIMALS = 11


def prepared(values: Array, measure: Measure) -> Array:
    """Patterns (runs, items, voxels) as (layers, voxels, items), with all done that no sphere affects.

    For crossnobis the layers are the mean m over R runs and each run's residual e_a / √(R(R − 1)), because
    the mean of x_a x_bᵀ over runs a ≠ b is m mᵀ − Σ_a e_a e_aᵀ / (R(R − 1)).
    """
    layers = np.ascontiguousarray(values.transpose(0, 2, 1))
    if measure == "correlation_distance":
        return layers
    layers = layers - layers[:, :, :1]  # so that a voxel with one value for all items is exactly zero
    layers -= layers.mean(axis=2, keepdims=True)
    if measure != "crossnobis":
        return layers
    mean, runs = layers.mean(axis=0, keepdims=True), len(layers)
    return np.concatenate([mean, (layers - mean) / np.sqrt(runs * (runs - 1))])


def sphere_kernels(layers: Array, members: Indices, measure: Measure) -> Array:
    """K of shape (spheres, items, items), for spheres of one size: `members` is (spheres, voxels)."""
    patterns = layers[0].take(members, axis=0)
    if measure == "correlation_distance":
        _normalise(patterns)
    kernels = patterns.transpose(0, 2, 1) @ patterns
    if measure == "crossnobis":
        rows = members[:, None] + layers.shape[1] * np.arange(1, len(layers))[:, None]
        residuals = layers.reshape(-1, layers.shape[2]).take(rows.reshape(len(members), -1), axis=0)
        kernels -= residuals.transpose(0, 2, 1) @ residuals
    return np.asarray(kernels)


def _normalise(patterns: Array) -> None:
    """Give each item's pattern mean 0 and length 1, so that D = 2(1 − r), and then centre over items."""
    _, voxels, items = patterns.shape
    means = np.full(voxels, 1 / voxels) @ patterns
    patterns -= means[:, None]
    lengths = np.einsum("svi,svi->si", patterns, patterns)
    lengths[lengths <= FLAT**2 * voxels * means**2] = np.nan
    patterns *= (1 / np.sqrt(lengths))[:, None]
    shared = patterns @ np.full(items, 1 / items)
    patterns -= shared[:, :, None]
    patterns[np.einsum("sv,sv->s", shared, shared) > 1 - FLAT] = np.nan  # all items have one pattern


def scorer(models: Array, measure: Measure, metric: Metric) -> Callable[[Array], Array]:
    """A function from kernels to their correlations (spheres, models) with `models` (models, pairs)."""
    if metric == "pearson" and measure != "distance" and np.isfinite(models).all():
        return _from_kernels(models)
    return _from_rdms(models, measure, metric)


def _from_kernels(models: Array) -> Callable[[Array], Array]:
    """Pearson's r without forming an RDM. With L the Laplacian of a model's centred pairs m, over i < j:

    Σ m D = ⟨L, K⟩        Σ D = n tr K        Σ D² = n Σ_i K_ii² + (tr K)² + 2‖K‖²
    """
    weights = square(_unit_rows(models))
    items, pairs = weights.shape[1], models.shape[1]
    laplacians = (weights.sum(axis=2)[:, :, None] * np.eye(items) - weights).reshape(len(models), -1)

    def score(kernels: Array) -> Array:
        flat = kernels.reshape(len(kernels), -1)
        diagonal = flat[:, :: items + 1]
        trace = diagonal.sum(axis=1)
        norms = (flat[:, None] @ flat[:, :, None]).ravel()
        squares = items * np.einsum("si,si->s", diagonal, diagonal) + trace**2 + 2 * norms
        spread = squares - (items * trace) ** 2 / pairs
        return np.asarray(
            flat @ laplacians.T / np.sqrt(np.where(spread > FLAT * squares, spread, np.nan))[:, None]
        )

    return score


def _from_rdms(models: Array, measure: Measure, metric: Metric) -> Callable[[Array], Array]:
    shared = np.isfinite(models).all(axis=0)
    items = item_count(models.shape[1])
    first, second = (side[shared] for side in np.triu_indices(items, 1))
    transform = _ranks if metric == "spearman" else np.asarray
    weights = _unit_rows(transform(models[:, shared]))

    def score(kernels: Array) -> Array:
        flat = kernels.reshape(len(kernels), -1)
        diagonal = flat[:, :: items + 1]
        rdms = diagonal.take(first, 1) + diagonal.take(second, 1) - 2 * flat.take(first * items + second, 1)
        if measure == "distance" and metric == "pearson":
            rdms = np.sqrt(np.maximum(rdms, 0))
        return np.asarray(_unit_rows(transform(rdms)) @ weights.T)

    return score


def _ranks(rows: Array) -> Array:
    """Mid-ranks, with values that differ only by rounding tied."""
    from scipy.stats import rankdata

    return np.asarray(
        rankdata(np.round(rows / np.abs(rows).max(axis=1, keepdims=True), TIE_DECIMALS), axis=1)
    )


def _unit_rows(rows: Array) -> Array:
    """Centred rows of length 1; NaN for a constant row."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    spread = np.einsum("sp,sp->s", centred, centred)
    varied = spread > FLAT * np.einsum("sp,sp->s", rows, rows)
    return np.asarray(centred / np.sqrt(np.where(varied, spread, np.nan))[:, None])
