"""Scores of fixed models, and noise ceilings, for given counts of people and items."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from cogfit.arrays import Array
from cogfit.rsa.products import CONSTANT, FORMS, InnerProduct, Products, inner_products, inverse_root
from cogfit.rsa.ranks import RANK_METRICS, rank_scores
from cogfit.rsa.small_ranks import FEWEST_RESAMPLES, MOST_PAIRS, spearman_together
from cogfit.stats.intervals import defined_mean
from cogfit.stats.ranks import mid_ranks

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

    People who differ in which pairs they lack are each scored on their own pairs.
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
        elif not rank_ceilings:
            result[..., ours] = mean_over_people(_each_person(models, data, metric, items), people)
        else:
            each, result[..., -2:] = rank_scores(models, data, metric, items, people, True)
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
    """People who lack the same pairs are scored together. Each one's two pools go in as if they were models,
    so they stay as they are in resamples. There is no ceiling unless most responses have a second rater."""
    present = np.isfinite(data)
    alike: dict[bytes, list[int]] = {}
    for person, row in enumerate(present):
        alike.setdefault(row.tobytes(), []).append(person)
    pooled, count = np.mean(np.broadcast_to(present.sum(0), data.shape)[present] > 1) > 0.5, len(models)
    results = np.full((len(metrics), *people.shape[:-1], count + 2), np.nan)
    for metric, result in zip(metrics, results, strict=True):
        if metric == OF_MEANS:  # the mean of each pair is over those who have it, and is not resampled
            result[:] = resampled_scores(
                models, defined_mean(data)[None], [metric], items, np.ones((len(items), 1))
            )[0]
            continue
        each = np.full((len(items), count + 2, len(data)), np.nan)
        others, everybody = _pools(data, metric) if pooled else (data[:0], data[:0])
        for group in alike.values():
            rows = np.vstack([models, everybody, others[group] if pooled else others])
            scores = _each_person(rows, data[group], metric, items)
            each[:, :count, group] = scores[:, :count]
            if pooled:
                each[:, -2, group] = np.diagonal(scores[:, count + 1 :], axis1=1, axis2=2)
                each[:, -1, group] = scores[:, count]
        result[:] = mean_over_people(each, people)
    return results


def _pools(data: Array, metric: str) -> tuple[Array, Array]:
    """Each pair's mean standard score, of a person's others (people, pairs) and of everybody (1, pairs).

    A pair that nobody else rated gets the pool's mean.
    """
    present = np.isfinite(data)
    values = mid_ranks(data) if metric in RANK_METRICS else data
    if metric in RANK_METRICS or FORMS[metric].centred:
        values = values - np.nanmean(values, axis=1, keepdims=True)
    scaled = np.nan_to_num(values * inverse_root(np.nanmean(values**2, axis=1, keepdims=True)))
    sums, raters = scaled.sum(0), present.sum(0)
    others = np.where(
        raters > present, (sums - scaled) / np.maximum(raters - present, 1), scaled[present].mean()
    )
    return others.round(10), (sums / np.maximum(raters, 1))[None].round(10)


def _each_person(models: Array, data: Array, metric: str, items: Array) -> Array:
    """(resamples, models, people) for people who have the same pairs. NaN for too few items."""
    if metric in FORMS:
        wanted = np.zeros((len(models) + len(data),) * 2, dtype=bool)
        wanted[: len(models), len(models) :] = True
        products = inner_products(np.vstack([models, data]), wanted, items, FORMS[metric])
        scores = products.cosines(slice(len(models)), slice(len(models), None))
    elif metric == "spearman" and data.shape[1] <= MOST_PAIRS and len(items) >= FEWEST_RESAMPLES:
        scores = spearman_together(models, data, items)
    else:
        scores = rank_scores(models, data, metric, items, np.ones((len(items), len(data))), False)[0]
    return np.where(((items > 0).sum(-1) >= FEWEST_ITEMS)[:, None, None], scores, np.nan)
