"""A change that the theory forbids, as a check on a fit without features: f(t) = α(t) A + β(t) B.

A and B are any two geometries and α and β any two courses, so one geometry may fade as another grows. Free
modes can mimic that closely enough to beat an unchanging geometry, with a τ that means nothing.
"""

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.development.distances import kernel_distances
from cogfit.fit.development.likelihood import Responses
from cogfit.rsa.geometry import centred_kernel

MOST_KNOTS = 6
FILLINGS = 3


def blend(responses: Responses, weights: Array, rank: int) -> Array:
    """Predictions (times, pairs) in `rank` dimensions, by least squares on the rows that have weight.

    The courses are straight between a few of their times. Missing cells are filled from the fit, one more
    dimension at a time, since spare dimensions would only preserve the first filling.
    """
    count, used = len(responses.times), weights > 0
    seen = np.unique(responses.time_of[used])
    if not len(seen):
        return np.zeros((count, responses.width))
    knots = seen[np.linspace(0, len(seen) - 1, min(len(seen), MOST_KNOTS)).round().astype(int)]
    hats = np.array([np.interp(np.arange(count), knots, unit) for unit in np.eye(len(knots))]).T
    time_of, z = responses.time_of[used], responses.z[used]
    inverse, metric = np.linalg.pinv(hats[time_of]), np.linalg.qr(hats[time_of], mode="r")

    def fitted(values: Array, dimensions: int) -> Array:
        at_knots = inverse @ values
        _, sizes, geometries = np.linalg.svd(metric @ at_knots, full_matrices=False)
        return hats @ (at_knots @ geometries[:2].T) @ _flattened(geometries[:2], sizes[:2], dimensions)

    if responses.present is None:
        return fitted(z, rank)
    predictions = np.zeros((count, responses.width))
    for dimensions in sorted(list(range(1, rank + 1)) * FILLINGS):
        predictions = fitted(np.where(responses.present[used], z, predictions[time_of]), dimensions)
    return predictions


def _flattened(geometries: Array, sizes: Array, rank: int) -> Array:
    """Centred distances (2, pairs), kept to the dimensions that matter most to them together."""
    kernels = centred_kernel(geometries)
    items = kernels.shape[-1]
    floors = np.median(np.linalg.eigvalsh(kernels), axis=1)  # an offset adds alike to every dimension
    kernels = kernels - floors[:, None, None] * (np.eye(items) - 1 / items)
    v = np.linalg.eigh(np.tensordot(sizes**2, kernels @ kernels, axes=1))[1][:, -rank:]
    distances = kernel_distances(v @ v.T @ kernels @ v, v)
    return distances - distances.mean(axis=1, keepdims=True)
