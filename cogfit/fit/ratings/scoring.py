"""Spearman scores of each block, held out for fitted models, on many resamples at once.

`means` has shape (..., samples, cases). `weights`, of shape (samples or 1, cases), says how often each case
counts. A block whose means are all equal scores NaN. Predictions that are all equal score 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.fit.ratings.design import SMALLEST_BLOCK, Design, Folds, Predictions, Responses
from cogfit.stats.grids import best_shares
from cogfit.stats.ranks import tie_codes, weighted_ranks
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


MOST_PAIRED = 256
"""Up to this many cases, sums of products of doubled ranks are whole numbers that float32 holds exactly."""
CELLS = 2**18


def grid_scores(values: Array, blocks: Sequence[Indices], means: Array, weights: Array) -> Array:
    """ρ of shape (..., samples, settings, blocks) for `values` of shape (settings, cases)."""
    shape = np.broadcast_shapes(means.shape, weights.shape)[:-1]
    scores = np.empty((*shape, len(values), len(blocks)))
    for block, cases in enumerate(blocks):
        counts, codes = weights[:, cases], tie_codes(values[:, cases])
        known: dict[bytes, int] = {}  # neighbouring settings often give one order
        first, place = np.unique(
            [known.setdefault(order.tobytes(), k) for k, order in enumerate(codes)], return_inverse=True
        )
        if len(cases) <= MOST_PAIRED:
            rho = _by_signs(codes[first], means[..., cases], counts)
        else:
            target = _target(means[..., cases], counts)
            rho = np.stack([_dot(standard_ranks(order, counts), target) for order in codes[first]], axis=-1)
        scores[..., block] = rho[..., place]
    return scores


def _signs(orders: Indices) -> np.ndarray:
    """sign(x_i − x_j), with j down the rows, and across them each order's i."""
    codes = orders.astype(np.int16)
    return np.sign(codes - codes.T[:, :, None]).astype(np.float32).reshape(codes.shape[1], -1)


def _by_signs(orders: Indices, means: Array, counts: Array) -> Array:
    """ρ (..., samples, orders). Twice a centred rank is Σ_j w_j sign(x_i − x_j): one matrix product gives it
    for every order and resample."""
    cases, single = orders.shape[1], np.float32
    theirs = 2 * weighted_ranks(means, counts) - (counts.sum(axis=-1, keepdims=True) + 1)
    lengths = np.sqrt(_dot(counts * theirs, theirs))[..., None]
    targets = (counts * theirs).reshape(-1, *theirs.shape[-2:]).transpose(1, 2, 0).astype(single, order="C")
    weights, signs = counts.astype(single), _signs(orders)
    products, squares = (
        np.empty((len(targets), len(orders), targets.shape[2])),
        np.empty((len(counts), len(orders))),
    )
    step = max(CELLS // signs.shape[1], 64)
    for start in range(0, len(counts), step):
        part = slice(start, start + step)
        ours = (weights[part] @ signs).reshape(-1, len(orders), cases)
        served = part if len(counts) > 1 else slice(None)
        products[served] = ours @ targets[served]
        squares[part] = (np.square(ours, out=ours) @ weights[part, :, None])[..., 0]
    rho = products.transpose(2, 0, 1).reshape(*theirs.shape[:-1], -1) / np.sqrt(
        np.where(squares > 0, squares, np.inf)
    )
    return rho / np.where(lengths > 0, lengths, np.nan)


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
    if folds.whole_blocks or not any(model.fitted for model in models):
        totals = (np.nan_to_num(whole) @ (block_fold[:, None] != np.arange(len(folds)))).swapaxes(-1, -2)
    else:
        training = (
            grid_scores(values, blocks, means, weights * (folds.of_case != k)) for k in range(len(folds))
        )
        totals = np.stack([np.nansum(each, axis=-1) for each in training], axis=-2)
    choices = [best_shares(part) for part in np.split(totals, edges, axis=-1)]
    grids = np.split(whole, edges, axis=-2)
    held_out = []
    targets: list[Array] = []
    for model, grid, chosen in zip(models, grids, choices, strict=True):
        if not model.fitted:
            held_out.append(grid[..., 0, :])
        elif folds.whole_blocks:
            held_out.append(np.einsum("...sb,...bs->...b", grid, chosen[..., block_fold, :]))
        else:
            targets = targets or [_target(means[..., cases], weights[:, cases]) for cases in blocks]
            pooled = held_out_ranks(model, blocks, folds, chosen, weights)
            each = zip(blocks, targets, strict=True)
            held_out.append(np.stack([_pearson(pooled[..., c], t, weights[:, c]) for c, t in each], axis=-1))
    return Scores(np.stack(held_out, axis=-2), grids, choices)


def held_out_ranks(
    model: Predictions, blocks: Sequence[Indices], folds: Folds, chosen: Array, weights: Array
) -> Array:
    """Each case's standard rank in its whole block, under the settings chosen without its fold.

    Raw predictions from different settings are on different scales, and pooling them biases ρ. Ranks are on
    one scale, and need no response.
    """
    pooled = np.zeros((*chosen.shape[:-2], len(folds.of_case)))
    used = np.flatnonzero(chosen.reshape(-1, chosen.shape[-1]).any(axis=0))
    for cases in blocks:
        counts, values = weights[:, cases], model.values[np.ix_(used, cases)]
        for part in np.array_split(
            np.arange(len(used)), min(len(used), len(used) * counts.size // CELLS + 1)
        ):
            if len(cases) <= MOST_PAIRED:
                centred = counts.astype(np.float32) @ _signs(tie_codes(values[part]))
                ranks = _unit(centred.astype(float).reshape(len(counts), len(part), -1), counts[:, None])
            else:
                ranks = standard_ranks(values[part], counts[:, None])
            pooled[..., cases] += (chosen[..., used[part]] @ ranks)[
                ..., folds.of_case[cases], np.arange(len(cases))
            ]
    return pooled


def _pearson(ranks: Array, target: Array, counts: Array) -> Array:
    centre = _dot(ranks, counts) / np.maximum(counts.sum(axis=-1), 1)
    return _dot(_unit(ranks - centre[..., None], counts), target)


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
