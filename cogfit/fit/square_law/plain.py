"""Ordinary RSA scores of `square` and `linear`. Noise inflates the first, so they decide nothing."""

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.jackknife import Jackknife, jackknife, person_mean
from cogfit.fit.samples import as_squared, correlations
from cogfit.observations import RDMs
from cogfit.rsa.geometry import centred_kernel, predicted_rdm

MODELS = ("square", "linear")
METRICS = ("pearson", "spearman", "pearson_of_means")


def plain_scores(neural: RDMs, behavioral: RDMs) -> Jackknife:
    """Correlations (MODELS, METRICS) of behaviour with the mean neural kernel and with its square.

    Both samples are over the same items, and are compared as squared distances.
    """
    brain, behaviour = as_squared(neural), as_squared(behavioral)

    def scores(brains: Array, raters: Array) -> Array:
        linear = person_mean(brain.values, brains)
        predicted = np.array([*map(_squared, linear), *linear])
        each = [correlations(behaviour.values, predicted, ranks) for ranks in (False, True)]
        of_means = correlations(person_mean(behaviour.values, raters), predicted)
        table = np.stack([*(person_mean(r, raters) for r in each), of_means], -1)
        by_sample = table.reshape(len(raters), len(MODELS), len(brains), -1).swapaxes(1, 2)
        return by_sample.reshape(-1, len(MODELS), len(METRICS))

    return jackknife(scores, brain.subjects, behaviour.subjects)


def _squared(distances: Array) -> Array:
    """A pair that only the person left out had takes the mean of the rest."""
    kernel = centred_kernel(np.nan_to_num(distances, nan=float(np.nanmean(distances))))
    kernel /= np.abs(kernel).max()
    return predicted_rdm(kernel @ kernel, "squared_distance")
