"""When a comparison counts."""

from collections.abc import Sequence

import numpy as np

from cogfit.results import Comparison

ALPHA = 0.05


def holm(family: Sequence[Comparison]) -> list[Comparison]:
    """The comparisons with `p_adjusted` set by Holm's method. Undefined p-values stay undefined.

    statsmodels gives the same, but collects garbage on each call, which doubles the time of a recovery study.
    """
    adjusted = np.array([row.p for row in family], dtype=float)
    order = np.argsort(adjusted)[: np.isfinite(adjusted).sum()]
    adjusted[order] = np.minimum(np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)), 1)
    return [row.model_copy(update={"p_adjusted": float(p)}) for row, p in zip(family, adjusted, strict=True)]


def outcome(row: Comparison) -> int:
    """1 if the model beats its rival after correction, −1 if it loses, and 0 if the data cannot tell."""
    return int(np.sign(row.difference)) if row.p_adjusted < ALPHA else 0
