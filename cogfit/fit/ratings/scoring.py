"""Spearman scores of each block, held out for fitted models, on many resamples at once.

`means` has shape (..., samples, cases). `weights`, of shape (samples or 1, cases), says how often each case
counts. A block whose means are all equal scores NaN. Predictions that are all equal score 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.fit.ratings.design import SMALLEST_BLOCK, Design, Folds, Predictions, Responses
from cogfit.stats.grids import best_settings
from cogfit.stats.ranks import weighted_ranks
from cogfit.stats.units import dealt


def standard_ranks(values: Array, weights: Array) -> Array:
    """Ranks z with Σ w z = 0 and Σ w z² = 1, or zeros. Spearman's ρ is Σ w z z′."""
    centred = weighted_ranks(values, weights) - (weights.sum(axis=-1, keepdims=True) + 1) / 2
    return _unit(centred, weights)


def _unit(centred: Array, weights: Array) -> Array:
    length = np.sqrt(np.einsum("...i,...i->...", weights * centred, centred))[..., None]
    return centred / np.where(length > 1e-9, length, np.inf)


def spearman(predicted: Array, means: Array, weights: Array) -> Array:
    """ρ over the last axis."""
    return _dot(standard_ranks(predicted, weights), _target(means, weights))


def _target(means: Array, weights: Array) -> Array:
    ranks = weights * standard_ranks(means, weights)
    return np.where(ranks.any(axis=-1, keepdims=True), ranks, np.nan)


def _dot(one: Array, other: Array) -> Array:
    return np.einsum("...i,...i->...", one, other)


def grid_scores(values: Array, blocks: Sequence[Indices], means: Array, weights: Array) -> Array:
    """ρ of shape (..., samples, settings, blocks) for `values` of shape (settings, cases)."""
    shape = np.broadcast_shapes(means.shape, weights.shape)[:-1]
    scores = np.empty((*shape, len(values), len(blocks)))
    for block, cases in enumerate(blocks):
        counts = weights[:, cases]
        target = _target(means[..., cases], counts)
        known: dict[bytes, Array] = {}  # neighbouring settings often give one order
        for setting, order in enumerate(weighted_ranks(values[:, cases], np.ones(len(cases)))):
            if (key := order.tobytes()) not in known:
                known[key] = _dot(standard_ranks(order, counts), target)
            scores[..., setting, block] = known[key]
    return scores


@dataclass(frozen=True, eq=False)
class Scores:
    """`held_out` has shape (..., samples, models, blocks).

    For each model, `grids` holds ρ at every setting, (..., samples, settings, blocks), and `choices` the
    settings chosen without each fold, (..., samples, folds, settings).
    """

    held_out: Array
    grids: list[Array]
    choices: list[Array]


def score(
    models: Sequence[Predictions], design: Design, folds: Folds, means: Array, weights: Array
) -> Scores:
    """Score every model. Each fold is predicted from the settings that do best on all the other folds."""
    blocks = design.block_cases
    values = np.concatenate([model.values for model in models])
    edges = np.cumsum([len(model.values) for model in models])[:-1]
    whole = grid_scores(values, blocks, means, weights)
    block_fold = folds.of_case[[cases[0] for cases in blocks]]

    def without(fold: int) -> list[Array]:
        if folds.whole_blocks or not any(model.fitted for model in models):
            training = whole[..., block_fold != fold]
        else:
            training = grid_scores(values, blocks, means, weights * (folds.of_case != fold))
        return [best_settings(part) for part in np.split(training, edges, axis=-2)]

    choices = [np.stack(each, axis=-2) for each in zip(*map(without, range(len(folds))), strict=True)]
    grids = np.split(whole, edges, axis=-2)
    held_out = []
    for model, grid, chosen in zip(models, grids, choices, strict=True):
        if folds.whole_blocks or not model.fitted:
            held_out.append(np.einsum("...sb,...bs->...b", grid, chosen[..., block_fold, :]))
        else:
            pooled = held_out_ranks(model, blocks, folds, chosen, weights)
            held_out.append(np.stack([_pearson(pooled, means, weights, cases) for cases in blocks], axis=-1))
    return Scores(np.stack(held_out, axis=-2), grids, choices)


def held_out_ranks(
    model: Predictions, blocks: Sequence[Indices], folds: Folds, chosen: Array, weights: Array
) -> Array:
    """Each case's standard rank in its whole block, under the settings chosen without its fold.

    Raw predictions from different settings are on different scales, and pooling them biases ρ. Ranks are on
    one scale, and need no response.
    """
    pooled = np.zeros((*chosen.shape[:-2], len(folds.of_case)))
    for setting in np.flatnonzero(chosen.reshape(-1, chosen.shape[-1]).any(axis=0)):
        for cases in blocks:
            ranks = standard_ranks(model.values[setting, cases], weights[:, cases])
            pooled[..., cases] += chosen[..., setting][..., folds.of_case[cases]] * ranks
    return pooled


def _pearson(ranks: Array, means: Array, weights: Array, cases: Indices) -> Array:
    ranks, counts = ranks[..., cases], weights[:, cases]
    centre = _dot(ranks, counts) / np.maximum(counts.sum(axis=-1), 1)
    return _dot(_unit(ranks - centre[..., None], counts), _target(means[..., cases], counts))


SPLITS = 200


def split_half(design: Design, responses: Responses, rng: np.random.Generator) -> Array:
    """The mean ρ between the means of random halves of the people, for each block.

    NaN unless most of the block's cases were rated by at least two people.
    """
    halves = dealt(rng.permuted(np.tile(np.arange(responses.people), (SPLITS, 1)), axis=1), 2).astype(float)
    first, second = responses.means(halves), responses.means(1 - halves)
    both = np.isfinite(first + second).astype(float)
    raters = responses.rated.sum(axis=0)
    agreement = []
    for cases in design.block_cases:
        rho = spearman(np.nan_to_num(first[:, cases]), np.nan_to_num(second[:, cases]), both[:, cases])
        rho = rho[np.isfinite(rho) & (both[:, cases].sum(axis=1) >= SMALLEST_BLOCK)]
        agreement.append(rho.mean() if len(rho) and np.median(raters[cases]) >= 2 else np.nan)
    return np.array(agreement)


def noise_ceiling(agreement: Array) -> Array:
    """R = 2ρ/(1 + ρ) and √R, of shape (2, blocks), from the split-half ρ.

    R is what the means of as many new people would score. √R is what the true means would.
    """
    agreement = np.maximum(agreement, 0)
    reliability = 2 * agreement / (1 + agreement)
    return np.array([reliability, np.sqrt(reliability)])
