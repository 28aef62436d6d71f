"""How responses follow from a prediction."""

from collections.abc import Iterable

import numpy as np

from cogfit.arrays import Array
from cogfit.stats.ranks import standardized

LEAST_NOISE = 0.003
"""Added to 1 − r², so that no response outweighs the rest by being fitted exactly."""


def losses(r: Array, cells: Array) -> Array:
    """(n/2) ln(1 − r²) for each response. A negative correlation is no better than none."""
    return cells / 2 * np.log(1 + LEAST_NOISE - np.clip(r, 0, 1) ** 2)


def loss_slopes(r: Array, cells: Array) -> Array:
    """−∂loss/∂r."""
    r = np.clip(r, 0, 1)
    return cells * r / (1 + LEAST_NOISE - r**2)


AGREEMENT_RANGE = (0.01, 0.9999)


def standard_scores(values: Array) -> Array:
    """Rows with mean 0 and SD 1 over their cells that are not NaN. Those, and constant rows, become 0."""
    return standardized(values) * np.sqrt(np.isfinite(values).sum(axis=-1, keepdims=True))


def matched_noise(blocks: Iterable[Array]) -> float:
    """σ = √(1/r − 1), with r the mean product of two people's standard scores of one case.

    Each block is (people, cases), with NaN where there is no response. NaN if no two people with varied
    responses share a case.
    """
    products = pairs = 0.0
    for values in blocks:
        z = standard_scores(values)
        raters = (np.isfinite(values) & z.any(axis=1, keepdims=True)).sum(axis=0)
        products += (z.sum(axis=0) ** 2 - (z**2).sum(axis=0)).sum()
        pairs += (raters * (raters - 1)).sum()
    return float(np.sqrt(1 / np.clip(products / pairs, *AGREEMENT_RANGE) - 1)) if pairs else np.nan


def responses_to(prediction: Array, design: Array, noise: float, rng: np.random.Generator) -> Array:
    """y of shape (people, cases) for a `prediction` (cases,), with NaN wherever `design` has it."""
    signal = standard_scores(np.where(np.isfinite(design).any(axis=0), prediction, np.nan))
    return np.where(np.isfinite(design), signal + noise * rng.normal(size=design.shape), np.nan)
