"""Rank correlations between RDMs under resampling.

Ranks are kept doubled and centred, which makes them whole numbers: pools of them can then be ranked by an
integer sort, several times quicker than one of floats.
"""

from collections.abc import Callable

import numpy as np

from cogfit.arrays import Array
from cogfit.rsa.products import CACHED_CELLS, CELLS, inverse_root
from cogfit.stats.kendall import weighted_tau_a
from cogfit.stats.ranks import centred_ranks, tie_codes

RANK_METRICS = ("spearman", "rho_a", "tau_a")
FEWEST_TOGETHER, MOST_TOGETHER = 16, 256
"""How many resamples τ_a takes at once. Fewer are quicker one by one."""


def rank_scores(
    models: Array, data: Array, metric: str, items: Array, people: Array, ceilings: bool
) -> tuple[Array, Array]:
    """Each model's score for each person (resamples, models, people), and the ceilings (..., resamples, 2).

    The counts `items` are (resamples, items), or one row for all resamples, and `people` are
    (..., resamples, people).
    """
    if (items % 1).any() or (ceilings and (people % 1).any()):
        raise ValueError("Rank correlations need whole counts.")
    rows = np.vstack([models, data])
    observed = ~np.isnan(rows).any(0)
    scores = np.zeros((len(items), len(models), len(data)))
    bounds = np.full((*people.shape[:-1], 2), np.nan)
    if observed.sum() < 2:
        return scores, bounds
    codes = _by_parts(lambda part: tie_codes(part).astype(np.int32), rows[:, observed])
    i, j = (side[observed] for side in np.triu_indices(items.shape[1], 1))
    ceilings = ceilings and len(data) > 1
    step = min(4 * CELLS // len(i), MOST_TOGETHER)
    together = metric == "tau_a" and min(len(items), step) >= FEWEST_TOGETHER
    if together:
        for start in range(0, len(items), step):
            counts = np.ascontiguousarray(items[start : start + step].T)
            weights = counts[i] * counts[j]
            for a, b in np.ndindex(len(models), len(data)):
                scores[start : start + step, a, b] = weighted_tau_a(codes[a], codes[len(models) + b], weights)
        if not ceilings:
            return scores, bounds
    for k, counts in enumerate(items):
        drawn = counts > 0
        kept = np.flatnonzero(drawn[i] & drawn[j])
        if len(kept) < 2:
            continue
        weights = counts[i[kept]] * counts[j[kept]]
        ranks = _by_parts(centred_ranks, codes.take(kept, axis=1), weights)
        theirs = ranks[len(models) :]
        if not together:
            scores[k] = _correlations(ranks[: len(models)], theirs, weights, metric)
        if ceilings:
            served = slice(None) if len(items) == 1 else slice(k, k + 1)
            groups = people[..., served, :]
            found = _rank_ceilings(theirs, groups.reshape(-1, len(data)), weights, metric)
            bounds[..., served, :] = found.reshape(*groups.shape[:-1], 2)
    return scores, bounds


def _by_parts(function: Callable[..., np.ndarray], rows: np.ndarray, *others: Array) -> np.ndarray:
    """`function(rows, *others)` a few rows at a time, since ranking makes several copies of its input."""
    step = max(CACHED_CELLS // rows.shape[1], 1)
    if len(rows) <= step:
        return function(rows, *others)
    return np.vstack([function(rows[start : start + step], *others) for start in range(0, len(rows), step)])


def _rank_ceilings(ranks: Array, groups: Array, weights: Array, metric: str) -> Array:
    """(groups, 2): each person against the ranks of the others' summed ranks, and against everybody's.

    `groups` (groups, people) are counts. Many groups have pools in common, which are ranked once.
    """
    people, present = len(ranks), groups > 0
    if len(groups) > 1 and len(groups) * people**2 > CELLS:
        return np.vstack([_rank_ceilings(ranks, half, weights, metric) for half in np.array_split(groups, 2)])
    group, person = np.nonzero(present)
    left_out = groups[group]
    left_out[np.arange(len(group)), person] = 0
    pools, pool_of = np.vstack([left_out, groups]), np.arange(len(group) + len(groups))
    if len(groups) > 2:
        pools, pool_of = np.unique(pools, axis=0, return_inverse=True)
    others, everybody = np.split(pool_of.ravel(), [len(group)])
    wanted = np.zeros((len(pools), people), dtype=bool)
    wanted[others, person] = wanted[everybody[group], person] = True
    scores = np.empty(wanted.shape)
    against = _Against(ranks, weights, metric)
    step = max(CACHED_CELLS // ranks.shape[1], 1)
    for start in range(0, len(pools), step):
        part = slice(start, start + step)
        scores[part] = against(centred_ranks(pools[part] @ ranks, weights), wanted[part])
    sizes = present.sum(1)
    lower, upper = (
        np.bincount(group, scores[pool, person], len(groups)) for pool in (others, everybody[group])
    )
    return np.column_stack(
        [lower / np.where(sizes > 1, sizes, np.nan), upper / np.where(sizes, sizes, np.nan)]
    )


def _correlations(first: Array, second: Array, weights: Array, metric: str) -> Array:
    return _Against(second, weights, metric)(first, np.ones((len(first), len(second)), dtype=bool))


class _Against:
    """Correlations with `centred_ranks`. Spearman's ρ divides by their spreads; ρ_a by untied ranks'."""

    def __init__(self, ranks: Array, weights: Array, metric: str) -> None:
        self.ranks, self.weights, self.metric = ranks, weights, metric
        self.weighted = ranks * weights
        total = weights.sum()
        spreads = np.einsum("ij,ij->i", self.weighted, ranks) if metric == "spearman" else None
        self.scales = 3 / (total**3 - total) if spreads is None else inverse_root(spreads)

    def __call__(self, ranks: Array, wanted: np.ndarray) -> Array:
        """(rows given, own rows). Those that are not `wanted` may be 0. `ranks` is overwritten."""
        if self.metric == "tau_a":
            repeated = (np.repeat(side, self.weights.astype(int), axis=1) for side in (ranks, self.ranks))
            return _tau_a(next(repeated), next(repeated), wanted)
        scores = ranks @ self.weighted.T * self.scales
        return (
            scores
            if self.metric == "rho_a"
            else scores * inverse_root(np.square(ranks, out=ranks) @ self.weights)[:, None]
        )


def _tau_a(first: Array, second: Array, wanted: np.ndarray) -> Array:
    """τ_a = τ_b √(u_x u_y), where u is the share of pairs of cases that are not tied."""
    from scipy.stats import kendalltau

    def untied(values: Array) -> float:
        sizes = np.unique(values, return_counts=True)[1]
        return 1 - float(sizes @ (sizes - 1)) / (len(values) * (len(values) - 1))

    shares = wanted * np.sqrt(np.outer([untied(row) for row in first], [untied(row) for row in second]))
    for a, b in np.argwhere(shares > 0):
        shares[a, b] *= kendalltau(first[a], second[b], method="asymptotic").statistic
    return shares
