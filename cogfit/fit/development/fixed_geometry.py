"""The static rival when the modes are unknown: the squared distances of K = X Xᵀ at every time.

A point is X (items, rank), flattened. Strengths and directions are not wanted apart, and in X the loss has
no bounds and no kink where modes tie, so it is minimised in far fewer steps than in V and s.
"""

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.fit.development.distances import kernel_distances, laplacian_times
from cogfit.fit.development.likelihood import Responses, loss_slopes, losses
from cogfit.fit.development.optimize import Solver, minimize, rough_tolerance
from cogfit.rsa.geometry import centred_kernel, item_count

WEAKEST = 1e-3
"""The least share of the first mode's weight that another starts from."""
REWEIGHINGS = 3


class FixedGeometry:
    """Fits of any rank to one series, one for each row of `weights` (fits, rows) and from its rows alone."""

    memory = 8

    def __init__(self, responses: Responses, cells: Array, weights: Array) -> None:
        self.responses, self.cells, self.weights = responses.timeless, cells, weights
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
        return np.sum(losses(self.responses.correlations(self._predictions(x)), self.cells) * weights, axis=1)

    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]:
        """Moving X by δ moves the distances by a squared length of about 8 tr(δ XᵀX δᵀ)."""
        factors, f = x.reshape(len(x), self.items, -1), self._predictions(x)
        r = self.responses.correlations(f)
        slopes = weights * loss_slopes(r, self.cells)
        gradient = -2 * laplacian_times(self.responses.pull(f, r, slopes), factors)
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
