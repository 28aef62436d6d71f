"""Scores of fixed models, and noise ceilings, for given counts of people and items."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from cogfit.arrays import Array
from cogfit.rsa.products import CELLS, CONSTANT, FORMS, InnerProduct, Products, inner_products, inverse_root
from cogfit.stats.intervals import defined_mean
from cogfit.stats.ranks import ranks_from_codes, tie_codes, weighted_ranks

RANK_METRICS = ("spearman", "rho_a", "tau_a")

OF_MEANS = "pearson_of_means"
METRICS = (*FORMS, *RANK_METRICS, OF_MEANS)
FEWEST_ITEMS = 3


def resampled_scores(
    models: Array,
    data: Array,
    metrics: Sequence[str],
    items: Array,
    people: Array,
    rank_ceilings: bool = True,
) -> Array:
    """Shape (metrics, ..., resamples, models + 2): the models' scores, then the lower and upper ceiling.

    `models` is (models, pairs) and `data` is (people, pairs). The counts `items` are (resamples, items), or
    one row for all resamples, and `people` are (..., resamples, people). Each person is scored, and the
    scores are averaged. A resample with fewer than three distinct items is NaN.

    People who differ in which pairs they lack are each scored on their own pairs, and have no ceiling.
    The ceilings of rank metrics cost a sort for each person and resample; `rank_ceilings` can omit them.
    """
    if has_own_gaps(data):
        return _on_own_pairs(models, data, metrics, items, people)
    ours, theirs = slice(len(models)), slice(len(models), None)

    @cache
    def products(form: InnerProduct) -> Products:
        wanted = np.zeros((len(models) + len(data),) * 2, dtype=bool)
        wanted[:, theirs] = True
        return inner_products(np.vstack([models, data]), wanted, items, form)

    results = np.full((len(metrics), *people.shape[:-1], len(models) + 2), np.nan)
    for metric, result in zip(metrics, results, strict=True):
        if metric == OF_MEANS:
            result[..., ours] = pool_scores(products(FORMS["pearson"]), ours, theirs, people)
        elif metric in FORMS:
            result[..., ours] = mean_over_people(products(FORMS[metric]).cosines(ours, theirs), people)
            result[..., -2:] = _ceilings(products(FORMS[metric]), theirs, people)
        else:
            each, result[..., -2:] = rank_scores(models, data, metric, items, people, rank_ceilings)
            result[..., ours] = mean_over_people(each, people)
    usable = ((items > 0).sum(-1) >= FEWEST_ITEMS) & people.any(-1)
    return np.where(usable[..., None], results, np.nan)


def has_own_gaps(data: Array) -> bool:
    """Whether people (the rows) differ in which pairs they lack."""
    missing = np.isnan(data)
    return bool((missing != missing[0]).any())


def mean_over_people(scores: Array, people: Array) -> Array:
    """Scores (..., models, people) weighted by counts (..., people). NaN if nobody was drawn."""
    with np.errstate(invalid="ignore"):
        return (scores @ people[..., None])[..., 0] / people.sum(-1, keepdims=True)


def pool_scores(products: Products, rows: slice, theirs: slice, weights: Array) -> Array:
    """The cosine (..., rows) of some RDMs with the pool Σ weights_s d_s of the people's."""
    shared = (products.between(rows, theirs) @ weights[..., None])[..., 0]
    pool = products.square_of_sum(theirs, weights)[..., None]
    return shared * inverse_root(products.squares[..., rows] * pool)


def _ceilings(products: Products, theirs: slice, people: Array) -> Array:
    """(..., 2): each distinct person against the pool of the others, and of everybody.

    A pool sums RDMs of unit spread, with their copies. One person alone has no ceiling.
    """
    if people.shape[-1] == 1:
        return np.full(2, np.nan)
    own, present = products.squares[..., theirs], people > 0
    weights = people * inverse_root(products.spreads[..., theirs])
    shared = (products.between(theirs, theirs) @ weights[..., None])[..., 0]
    others = (weights * shared).sum(-1, keepdims=True) - 2 * weights * shared + weights**2 * own
    others *= others > CONSTANT * (weights**2 * own).sum(-1, keepdims=True)
    lower = (shared - weights * own) * inverse_root(own * others)
    lower = np.where(present.sum(-1, keepdims=True) > 1, lower, np.nan)
    upper = pool_scores(products, theirs, theirs, weights)
    return mean_over_people(np.stack([lower, upper], -2), present.astype(float))


def _on_own_pairs(models: Array, data: Array, metrics: Sequence[str], items: Array, people: Array) -> Array:
    alone = np.ones((len(items), 1))
    each = np.stack([resampled_scores(models, row[None], metrics, items, alone) for row in data], -1)
    if OF_MEANS in metrics:  # the mean of each pair is over those who have it, and is not resampled
        of_means = resampled_scores(models, defined_mean(data)[None], [OF_MEANS], items, alone)
        each[list(metrics).index(OF_MEANS)] = of_means[0, ..., None]
    return np.stack([mean_over_people(scores, people) for scores in each])


# Rank correlations between RDMs under resampling. The RDMs are sorted once, and ranked from counts.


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
