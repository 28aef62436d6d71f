"""How well any model could predict mean ratings."""

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.ratings.design import SMALLEST_BLOCK, Design, Responses
from cogfit.fit.ratings.scoring import spearman

SPLITS = 200


def split_half(design: Design, responses: Responses, rng: np.random.Generator) -> Array:
    """The mean ρ between the means of random halves of the people, for each block.

    NaN unless most of the block's cases were rated by at least two people.
    """
    halves = rng.permuted(np.tile(np.arange(responses.people) % 2.0, (SPLITS, 1)), axis=1)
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
