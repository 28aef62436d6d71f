"""Rank correlations between RDMs under resampling. The RDMs are sorted once, and ranked from counts."""

from collections.abc import Callable

import numpy as np

from cogfit.arrays import Array
from cogfit.rsa.products import CELLS, inverse_root
from cogfit.stats.ranks import ranks_from_codes, tie_codes, weighted_ranks

RANK_METRICS = ("spearman", "rho_a", "tau_a")


def rank_scores(
    models: Array, data: Array, metric: str, items: Array, people: Array, ceilings: bool
) -> tuple[Array, Array]:
    """Each model's score for each person (resamples, models, people), and the ceilings (..., resamples, 2).

    `items` is (resamples, items), or one row for all resamples; `people` is (..., resamples, people).
    """
    rows = np.vstack([models, data])
    observed = ~np.isnan(rows).any(0)
    codes = _by_parts(tie_codes, rows[:, observed])
    i, j = (side[observed] for side in np.triu_indices(items.shape[1], 1))
    scores = np.zeros((len(items), len(models), len(data)))
    bounds = np.full((*people.shape[:-1], 2), np.nan)
    for k, counts in enumerate(items):
        weights = counts[i] * counts[j]
        kept = np.flatnonzero(weights > 0)
        if len(kept) < 2:
            continue
        weights = weights[kept]
        ranks = _by_parts(ranks_from_codes, codes.take(kept, axis=1), weights)
        ranks -= (weights.sum() + 1) / 2
        theirs = ranks[len(models) :]
        scores[k] = _correlations(ranks[: len(models)], theirs, weights, metric)
        if ceilings and len(data) > 1:
            served = slice(None) if len(items) == 1 else slice(k, k + 1)
            drawn, found = people[..., served, :], bounds[..., served, :]
            for place in np.ndindex(drawn.shape[:-1]):
                found[place] = _rank_ceilings(theirs, drawn[place], weights, metric)
    return scores, bounds


def _by_parts(function: Callable[..., np.ndarray], rows: np.ndarray, *others: Array) -> np.ndarray:
    """`function(rows, *others)` a few rows at a time, since ranking makes several copies of its input."""
    if rows.size <= CELLS:
        return function(rows, *others)
    return np.vstack(
        [function(part, *others) for part in np.array_split(rows, min(rows.size // CELLS, len(rows)))]
    )


def _rank_ceilings(ranks: Array, counts: Array, weights: Array, metric: str) -> tuple[float, float]:
    """Each person against the ranks of the others' summed ranks, and against those of everybody's."""
    present = counts > 0
    if not present.any():
        return np.nan, np.nan
    ranks, counts = ranks[present], counts[present]
    pools = (counts * (1 - np.eye(len(counts) + 1, len(counts)))) @ ranks
    pooled = _by_parts(weighted_ranks, pools, weights)
    pooled -= (weights.sum() + 1) / 2
    scores = _correlations(pooled, ranks, weights, metric)
    return scores.diagonal().mean() if len(counts) > 1 else np.nan, scores[-1].mean()


def _correlations(first: Array, second: Array, weights: Array, metric: str) -> Array:
    """Between rows of centred ranks. Spearman's ρ divides by their spreads; ρ_a by that of untied ranks."""
    if metric == "tau_a":
        return _tau_a(*(np.repeat(side, weights.astype(int), axis=1) for side in (first, second)))
    products = first @ (second * weights).T
    if metric == "rho_a":
        total = weights.sum()
        return 12 * products / (total**3 - total)
    return products * np.outer(inverse_root(first**2 @ weights), inverse_root(second**2 @ weights))


def _tau_a(first: Array, second: Array) -> Array:
    """τ_a = τ_b √(u_x u_y), where u is the share of pairs of cases that are not tied."""
    from scipy.stats import kendalltau

    def untied(values: Array) -> float:
        sizes = np.unique(values, return_counts=True)[1]
        return 1 - float(sizes @ (sizes - 1)) / (len(values) * (len(values) - 1))

    shares = np.sqrt(np.outer([untied(row) for row in first], [untied(row) for row in second]))
    for a, b in np.argwhere(shares > 0):
        shares[a, b] *= kendalltau(first[a], second[b], method="asymptotic").statistic
    return shares
