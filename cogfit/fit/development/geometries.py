"""Geometries without stages, for a fit without features: one that never changes, and a blend of two."""

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.data.geometry import centred_kernel, item_count
from cogfit.fit.development.free_modes import kernel_distances, laplacian_times
from cogfit.models.scaled_normal import ScaledNormal, loss_slopes
from cogfit.stats.optimize import Solver, minimize, rough_tolerance

# The static rival when the modes are unknown: the squared distances of K = X Xᵀ at every time.
#
# A point is X (items, rank), flattened. Strengths and directions are not wanted apart, and in X the loss has
# no bounds and no kink where modes tie, so it is minimised in far fewer steps than in V and s.


WEAKEST = 1e-3
"""The least share of the first mode's weight that another starts from."""
REWEIGHINGS = 3


class FixedGeometry:
    """Fits of any rank to one series, one for each row of `weights` (fits, rows) and from its rows alone."""

    memory = 8

    def __init__(self, responses: ScaledNormal, weights: Array) -> None:
        self.responses, self.cells, self.weights = responses.timeless, responses.cells, weights
        self.items = item_count(responses.width)
        self._values, self._vectors = self._spectra()

    def parameter_count(self, rank: int) -> int:
        return rank * (self.items - 1) - rank * (rank - 1) // 2 - 1

    def fit(self, rank: int) -> Array:
        """Predictions (fits, 1, pairs). The offset hides the floor of the spectrum, so starts drop it."""
        above = self._values[:, :rank] - self._values[:, rank:].mean(axis=1, keepdims=True)
        shares = np.clip(above / (above[:, :1] + 1e-300), WEAKEST, 1)
        starts = (self._vectors[..., :rank] * np.sqrt(shares)[:, None]).reshape(len(shares), -1)
        bound = np.array(np.inf)
        x, _ = minimize(self, starts, self.weights, -bound, bound, rough_tolerance(self.cells))
        return self._predictions(x)

    def loss(self, x: Array, weights: Array) -> Array:
        return np.sum(self.responses.losses(self._predictions(x)) * weights, axis=1)

    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]:
        """Moving X by δ moves the distances by a squared length of about 8 tr(δ XᵀX δᵀ)."""
        factors, f = x.reshape(len(x), self.items, -1), self._predictions(x)
        r = self.responses.correlations(f)
        slopes = weights * loss_slopes(r, self.cells)
        gradient = -2 * laplacian_times(self.responses.gradient(f, r, slopes), factors)
        precision = np.sum(slopes * r, axis=1) / (f.var(axis=(1, 2)) * f.shape[2] + 1e-300)
        information = 8 * precision[:, None, None] * (factors.swapaxes(1, 2) @ factors)
        ridge = 1 + WEAKEST * information.max(axis=(1, 2), keepdims=True)
        inverse = np.linalg.inv(information + ridge * np.eye(factors.shape[2]))

        def solver(direction: Array, held: Mask) -> Array:
            return (direction.reshape(factors.shape) @ inverse).reshape(x.shape)

        return gradient.reshape(x.shape), solver

    def _predictions(self, x: Array) -> Array:
        factors = x.reshape(len(x), self.items, -1)
        return kernel_distances(factors, factors)[:, None]

    def _spectra(self) -> tuple[Array, Array]:
        """The eigenvalues and vectors, largest first, of the mean response, weighed as the loss would."""
        mean = self.weights @ self.responses.z
        for _ in range(REWEIGHINGS):
            r = self.responses.correlations(mean[:, None])
            mean = self.weights * loss_slopes(r, self.cells) @ self.responses.z
        outside = np.linalg.svd(np.ones((1, self.items)))[2][1:].T
        values, vectors = np.linalg.eigh(outside.T @ centred_kernel(mean) @ outside)
        return values[:, ::-1], outside @ vectors[..., ::-1]


# A change that the theory forbids, as a check on a fit without features: f(t) = α(t) A + β(t) B.
#
# A and B are any two geometries and α and β any two courses, so one geometry may fade as another grows. Free
# modes can mimic that closely enough to beat an unchanging geometry, with a τ that means nothing.


MOST_KNOTS = 6
FILLINGS = 3


def blend(responses: ScaledNormal, weights: Array, rank: int) -> Array:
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
