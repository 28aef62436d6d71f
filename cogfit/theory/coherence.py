"""Category coherence: one number that says whether learning can find a category among noise."""

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array, Indices


def planted_coherence(shape: tuple[int, int], block: tuple[int, int], p: float, q: float) -> float:
    """C = SNR · K_o K_f / √(N_o N_f), with SNR = (p − q)² / (q (1 − q)), for a `planted_category`."""
    return float((p - q) ** 2 / (q * (1 - q)) * np.prod(block) / np.sqrt(np.prod(shape)))


def category_recovery(coherences: ArrayLike, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The squared overlap of the top mode with the category, over items and over features. It is 0 to C = 1.

    With c = N_o/N_f and x = C√c, these are 1 − c(1 + x)/(x(x + c)) and 1 − (c + x)/(x(x + 1)).
    """
    above, root = np.maximum(np.asarray(coherences, dtype=float), 1), np.sqrt(shape[0] / shape[1])
    found = 1 - above**-2.0
    return found / (1 + root / above), found / (1 + 1 / (root * above))


def measured_coherence(table: Array, members: Indices) -> float:
    """C = K_o Σ_f (p_f − q_f)² / (σ² √(N_o N_f)) for given members of any (items, features) table.

    p_f and q_f are feature f's means among members and among the rest, and σ² is the rest's mean variance.
    Sampling noise is taken out of each squared difference, so that members picked at random get about 0 and
    a planted category gets its own C. It is NaN without two members and two other items.
    """
    inside, outside = table[members], np.delete(table, members, axis=0)
    if min(len(inside), len(outside)) < 2:
        return np.nan
    within, background = inside.var(axis=0, ddof=1), outside.var(axis=0, ddof=1)
    gap = inside.mean(axis=0) - outside.mean(axis=0)
    signal = np.sum(gap**2 - within / len(inside) - background / len(outside))
    # With no noise at all, a category is infinitely clear.
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(len(inside) * signal / (background.mean() * np.sqrt(table.size)))
