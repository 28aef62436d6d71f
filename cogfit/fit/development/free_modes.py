"""The deep model when the modes are unknown: squared distances of V A(t)^p Vᵀ, with V and s fitted too.

Mode 0 is the general mode. While it is the constant vector, distances cannot see it. With `general`, it
may lean away from the constant, as a real table's first mode does; the earliest RDMs can show little else.
Modes 1 to `rank` are the visible ones, and s_1 = 1.

A point is the parameters, ln s (rank + 1), and the rows (rank + 1, items) that V is the orthonormal basis of.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from cogfit.arrays import Array, Indices, Mask
from cogfit.data.geometry import centred_kernel, item_count, mode_distances, pair_items, square
from cogfit.fit.development.objective import Objective
from cogfit.fit.development.parameters import Parameters
from cogfit.fit.development.sampling import time_bins
from cogfit.models.scaled_normal import BATCH_NUMBERS, ScaledNormal, correlation_losses, loss_slopes
from cogfit.stats.optimize import Solver, inverse_curvature, rough_tolerance

WEAKEST, STRONGEST_GENERAL = 0.01, 20.0
GENERAL_STARTS = (1.3, 2.5)
STEP = 1e-6


class FreeModes(Objective):
    """One set of modes behind every series, each with its own power p."""

    memory = 8

    def __init__(
        self,
        parameters: Parameters,
        responses: Sequence[ScaledNormal],
        powers: Sequence[int],
        rank: int,
        general: bool = False,
    ) -> None:
        super().__init__(parameters, responses)
        self.powers, self.rank, self.general = powers, rank, general
        self.items = item_count(responses[0].width)
        self.places, self.tolerance = np.arange(rank + 1.0), 5e-3
        self.rough_tolerance = rough_tolerance(self.cells)
        self._split = self.head + rank + 1
        self._rows = np.split(np.arange(len(self.cells)), np.cumsum([len(each) for each in responses])[:-1])
        lean = (1 + general * np.array([[-1.0], [1.0]])) * np.ones(self.items) / np.sqrt(self.items)
        loose = np.full(rank * self.items, np.inf)
        weakest = np.log([1, 1, *[WEAKEST] * (rank - 1)])
        strongest = np.log([STRONGEST_GENERAL if general else 1, *[1] * rank])
        self.lower = np.concatenate([parameters.lower, weakest, lean[0], -loose])
        self.upper = np.concatenate([parameters.upper, strongest, lean[1], loose])

    @property
    def parameter_count(self) -> int:
        directions = self.rank * (self.items - 1) - self.rank * (self.rank + 1) // 2
        return len(self.parameters.free) + self.rank - 1 + directions + self.general * self.items

    def final_strengths(self, x: Array) -> Array:
        return np.exp(x[:, self.head : self._split])

    def directions(self, x: Array) -> Array:
        """V, of shape (points, items, rank + 1)."""
        return self._factors(x)[0]

    def _factors(self, x: Array) -> tuple[Array, Array]:
        return np.linalg.qr(x[:, self._split :].reshape(len(x), self.rank + 1, self.items).swapaxes(1, 2))

    def mode_weights(self, x: Array, index: int, times: Array) -> Array:
        return self.parameters.weights(x, self.final_strengths(x), self.places, times, self.powers[index])

    def read_out(self, x: Array, index: int, weights: Array) -> Array:
        return _distances(self.directions(x), weights)

    def parameter_losses(self, x: Array) -> Array:
        span = mode_distances(self.directions(x[:1]))[0]
        parts = np.array_split(x, min(1 + len(x) * len(self.cells) * len(span) // BATCH_NUMBERS, len(x)))
        r = [
            np.vstack([each.of_sums(span, self.mode_weights(part, k, each.times)) for part in parts])
            for k, each in enumerate(self.responses)
        ]
        return correlation_losses(np.hstack(r), self.cells)

    def starts(self, weights: Array) -> Array:
        """V from the mean kernel, s from the latest one, and the best of a grid of courses.

        The second start has the general mode leaning the other way or, without one, the fastest parameters.
        """
        kernels = self._kernels(weights)
        constant = np.full(self.items, self.items**-0.5)
        mean = kernels[int(self.general and len(kernels) > 1) :].mean(axis=0)
        outside = np.linalg.svd(constant[None])[2][1:].T
        v = outside @ np.linalg.eigh(outside.T @ mean @ outside)[1][:, ::-1]
        latest = np.einsum("im,ij,jm->m", v, kernels[-1], v)
        above = latest[: self.rank] - latest.min() + 0.1 * np.ptp(latest)  # standardising hid the floor
        s = np.clip(above / (abs(above[0]) + 1e-300), 0.02, 1) ** (1 / max(self.powers))

        def point(lean: Array) -> Array:
            rows = np.vstack([constant + lean, v[:, : self.rank].T]).ravel()
            return np.clip(
                np.concatenate([self.parameters.lower, np.log([1.5, *s]), rows]), self.lower, self.upper
            )

        lean = 0.15 * self.general * np.linalg.eigh(kernels[0])[1][:, -1]
        best = self.scan(point(lean), weights, self.lower, self.upper)
        other = (
            self.with_parameters(point(-lean), best[None, : self.head])[0] if self.general else point(lean)
        )
        return np.unique([best, other], axis=0)

    def restarts(self, x: Array) -> Array:
        """Distances hardly tell a strong general mode that leans little from a weak one that leans more,
        nor which way it leans."""
        if not self.general:
            return x[None]
        v, power = self.directions(x[None])[0], max(self.powers)
        lean = (v[:, 0] / v[:, 0].mean() - 1) / np.sqrt(self.items)
        points = [x]
        for sign, strength in product((1, -1), GENERAL_STARTS):
            scale = sign * (np.exp(x[self.head]) / strength) ** (power / 2)
            rows = np.vstack([self.items**-0.5 + scale * lean, (v[:, 1:] - v[:, 1:].mean(axis=0)).T])
            points.append(np.concatenate([x[: self._split], rows.ravel()]))
            points[-1][self.head] = np.log(strength)
        return np.array(points)

    def _kernels(self, weights: Array) -> Array:
        """The centred kernel (bins, items, items) of the mean standardised RDM in a few runs of times."""
        used = weights > 0
        times = np.concatenate([each.times[each.time_of] for each in self.responses])[used]
        bins = time_bins(times, 6)
        shares = np.zeros((bins.max() + 1, len(used)))
        shares[bins, np.flatnonzero(used)] = 1 / np.bincount(bins)[bins]
        parts = zip(self._rows, self.responses, strict=True)
        return centred_kernel(np.sum([shares[:, rows] @ each.z for rows, each in parts], axis=0))

    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]:
        parts = [self._slope(x[part], weights[part]) for part in self.batches(len(x))]
        gradient, v, information, turning, growing = (
            np.concatenate(each) for each in zip(*parts, strict=True)
        )

        def solver(direction: Array, held: Mask) -> Array:
            """Fisher scoring, taking the turn of each mode towards each other one as independent."""
            inverse = inverse_curvature(information, held[:, : self._split])
            head = (inverse @ direction[:, : self._split, None])[..., 0]
            rows = direction[:, self._split :].reshape(len(x), self.rank + 1, self.items)
            inside = rows @ v
            outside = (rows - inside @ v.swapaxes(1, 2)) / growing[..., None]
            moves = outside + np.triu(inside / turning, 1) @ v.swapaxes(1, 2)
            return np.hstack([head, moves.reshape(len(x), -1)])

        return gradient, solver

    def _slope(self, x: Array, weights: Array) -> tuple[Array, ...]:
        """The gradient, V, and the information on the parameters and ln s and on turns in and out of V."""
        v, triangle = self._factors(x)
        gram = _gram(v)
        head, by_v = np.zeros((len(x), self._split)), np.zeros(v.shape)
        information, products = np.zeros((len(x), self._split, self._split)), np.zeros(gram.shape)
        for index, (each, rows) in enumerate(zip(self.responses, self._rows, strict=True)):
            w, jacobian = self._weights_and_jacobian(x, index)
            f = _distances(v, w)
            r = each.correlations(f)
            slopes = weights[:, rows] * loss_slopes(r, self.cells[rows])
            bent = laplacian_times(-each.gradient(f, r, slopes), v)
            by_v += 2 * np.einsum("ptim,ptm->pim", bent, w)
            head += (jacobian @ np.einsum("ptim,pim->ptm", bent, v)[..., None]).sum(axis=(1, 3))
            along = w @ gram
            squares = np.abs(np.sum(along * w, axis=-1)) + 1e-14 * np.sum(w**2, axis=-1) + 1e-300
            precision = each.by_time(slopes * r) / squares
            across = jacobian - (jacobian @ along[..., None]) * (w / squares[..., None])[:, :, None]
            weighed = across @ gram[:, None] * precision[..., None, None]
            information += (weighed @ across.swapaxes(2, 3)).sum(axis=1)
            products += (w * precision[..., None]).swapaxes(1, 2) @ w
        gradient = np.hstack([head, _through_qr(v, triangle, by_v).swapaxes(1, 2).reshape(len(x), -1)])
        return gradient, v, information, *self._turns(v, products)

    def _weights_and_jacobian(self, x: Array, index: int) -> tuple[Array, Array]:
        """w (points, times, modes), and its derivatives (points, times, coordinates, modes)."""
        free, modes = self.parameters.free, np.arange(self.rank + 1)
        moves = np.zeros((len(free) + 2, self._split))
        moves[1 + np.arange(len(free)), free] = moves[-1, self.head :] = STEP
        points = (x[None, :, : self._split] + moves[:, None]).reshape(-1, self._split)
        w = self.mode_weights(points, index, self.responses[index].times).reshape(
            len(moves), len(x), -1, len(modes)
        )
        changes = (w[1:] - w[0]) / STEP
        jacobian = np.zeros((*w.shape[1:3], self._split, len(modes)))
        jacobian[:, :, free] = changes[:-1].transpose(1, 2, 0, 3)
        jacobian[:, :, self.head + modes, modes] = changes[-1]
        return w[0], jacobian

    def _turns(self, v: Array, products: Array) -> tuple[Array, Array]:
        """Turning modes α and β by an angle changes the kernel by (w_α − w_β) times it, and the squared
        length of the distances by about 8 times the square of that."""
        seen = np.ones(products.shape[:2])
        seen[:, 0] = np.sqrt(np.maximum(1 - v[:, :, 0].sum(axis=1) ** 2 / self.items, 1e-3)) * self.general
        products = 8 * products * seen[:, :, None] * seen[:, None]
        own = np.diagonal(products, axis1=1, axis2=2)
        both = own[:, :, None] + own[:, None]
        turning = np.maximum(both - 2 * products, 0.01 * both)
        turning[:, 0] = both[:, 0]
        return turning + 1, own + 1


def _distances(v: Array, weights: Array) -> Array:
    """Squared distances (points, times, pairs): through the kernel if there are few times."""
    if weights.shape[1] >= weights.shape[2]:
        return weights @ mode_distances(v)
    return kernel_distances(v[:, None] * weights[:, :, None], v[:, None])


def _gram(v: Array) -> Array:
    """Dot products (points, modes, modes) of the modes' squared distances, each less its mean."""
    items, centred = v.shape[1], v - v.mean(axis=1, keepdims=True)
    squares = centred**2
    lengths = squares.sum(axis=1, keepdims=True)
    overlaps = 2 * (centred.swapaxes(1, 2) @ centred) ** 2 + items * squares.swapaxes(1, 2) @ squares
    return overlaps - (items + 1) / (items - 1) * lengths.swapaxes(1, 2) * lengths


def _through_qr(v: Array, triangle: Array, by_v: Array) -> Array:
    """The gradient in the columns that V was made from, given that in V."""
    inside = v.swapaxes(1, 2) @ by_v
    mirrored = np.triu(inside) + np.triu(inside, 1).swapaxes(1, 2)
    return (by_v - v @ mirrored) @ np.linalg.inv(triangle).swapaxes(1, 2).astype(float)


def kernel_distances(left: Array, right: Array) -> Array:
    """K_ii + K_jj − 2K_ij (..., pairs) in one product, for a symmetric K = L Rᵀ of (..., items, modes)."""
    lengths = np.sum(left * right, axis=-1, keepdims=True)
    ones, items = np.ones(lengths.shape), left.shape[-2]
    rows = np.concatenate([-2 * left, lengths, ones], axis=-1)
    columns = np.concatenate([np.broadcast_to(right, left.shape), ones, lengths], axis=-1)
    table = rows @ columns.swapaxes(-1, -2)
    return table.reshape(*table.shape[:-2], -1).take(_cell_of(items), axis=-1)


def laplacian_times(edges: Array, v: Array) -> Array:
    """Σ_j e_ij (v_i − v_j), of shape (points, times, items, modes), for edges (points, times, pairs).

    The diagonal of e cancels.
    """
    points, items, _ = v.shape
    sums = edges.take(_pair_of(items), axis=-1).reshape(points, -1, items) @ np.dstack(
        [v, np.ones((points, items))]
    )
    sums = sums.reshape(points, edges.shape[1], items, -1)
    return sums[..., -1:] * v[:, None] - sums[..., :-1]


@lru_cache(maxsize=4)
def _cell_of(items: int) -> Indices:
    """Each pair's position in a flattened (items, items) table."""
    first, second = pair_items(items)
    return first * items + second


@lru_cache(maxsize=4)
def _pair_of(items: int) -> Indices:
    """Each cell's position among the pairs, as (items, items). The diagonal points at the first pair."""
    return square(np.arange(items * (items - 1) / 2)).astype(np.intp)
