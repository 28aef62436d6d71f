"""Simulating a design: how noisy people are, which people to simulate, and how to count the outcomes.

A simulated response is y = z + σ ε, where z is a model's prediction, standardised in each block, and ε is
standard normal and independent. Two people's responses then correlate at r = 1/(1 + σ²).
"""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.stats import binomtest

from cogfit.arrays import Array, Indices
from cogfit.fit.development.likelihood import standardized
from cogfit.fit.grids import TIED_SCORES
from cogfit.rsa.resampling import LEVEL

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


def stand_ins(listed: int, wanted: int) -> Indices:
    """Whose trials each of the `wanted` people is given. Even steps keep every part of the list in."""
    return (2 * np.arange(wanted) + 1) * listed // (2 * wanted)


def winners(scores: Mapping[str, float], fitted: Iterable[str] = ()) -> tuple[str, ...]:
    """The models that score best. In a tie, those with nothing fitted come before those that contain them."""
    top = np.fmax.reduce(list(scores.values()))
    best = [name for name, score in scores.items() if score >= top - TIED_SCORES]
    flexible = set(fitted)
    return tuple([name for name in best if name not in flexible] or best)


def share(count: int, runs: int) -> tuple[float, float, float]:
    """count/runs, with Wilson's 95% interval."""
    low, high = binomtest(count, runs).proportion_ci(LEVEL, "wilson")
    return count / runs, float(low), float(high)
