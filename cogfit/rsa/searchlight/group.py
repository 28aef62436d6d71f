"""A test over people at every centre of a map, corrected for the number of centres."""

import numpy as np

from cogfit.arrays import Array

BATCH_CELLS = 4_000_000


def corrected_p(values: Array, resamples: int, rng: np.random.Generator, two_sided: bool = False) -> Array:
    """p of shape (centres,) for a mean above zero in finite `values` (people, centres).

    Each person's whole map has its sign flipped at random, or in every way if there are no more ways than
    `resamples`. A centre's p is the share of flips whose largest t over all centres reaches its own t, which
    holds the family-wise error rate if the null maps are symmetric about zero (Nichols and Holmes 2002).
    """
    people, centres = values.shape
    if 2**people <= resamples:
        flips = np.arange(2**people)[:, None] >> np.arange(people) & 1
    else:
        flips = np.vstack([np.zeros(people), rng.integers(2, size=(resamples, people))])
    signs = 1.0 - 2 * flips
    lengths = np.linalg.norm(values, axis=0)
    unit = values / np.where(lengths > 0, lengths, 1)  # the sum of these rises with t
    fold = np.abs if two_sided else np.asarray
    batch = max(1, BATCH_CELLS // centres)
    largest = np.concatenate(
        [fold(signs[k : k + batch] @ unit).max(axis=1) for k in range(0, len(signs), batch)]
    )
    below = np.searchsorted(np.sort(largest), fold(unit.sum(axis=0)) - 1e-12)
    return np.asarray(1 - below / len(signs))
