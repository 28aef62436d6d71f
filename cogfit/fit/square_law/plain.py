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
        mean = person_mean(behaviour.values, raters)
        models = np.array([_squared(row) for row in linear]), linear
        return np.stack([_metrics(model, behaviour.values, mean, raters) for model in models], 1)

    return jackknife(scores, brain.subjects, behaviour.subjects)


def _squared(distances: Array) -> Array:
    """A pair that only the person left out had takes the mean of the rest."""
    kernel = centred_kernel(np.nan_to_num(distances, nan=np.nanmean(distances)))
    kernel /= np.abs(kernel).max()
    return predicted_rdm(kernel @ kernel, "squared_distance")


def _metrics(predicted: Array, people: Array, mean: Array, weights: Array) -> Array:
    """(samples, METRICS), where either `predicted` or else `mean` and `weights` have a row a sample."""
    each = [person_mean(correlations(people, predicted, ranks), weights) for ranks in (False, True)]
    return np.stack([table.ravel() for table in (*each, correlations(mean, predicted))], 1)
