"""Two linear layers beyond small, balanced weights and equal experience, where modes no longer grow apart.

`first` is W¹ (hidden, items) and `second` is W² (features, hidden). Tables are items × features.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.theory.modes import Modes

LONGEST_LEG = 4.0
"""The closed form is restarted whenever its fastest exponential has grown by e to this power."""
MOST_LEGS = 100_000
SETTLED = 1e-14


def exact_course(
    table: ArrayLike, first: ArrayLike, second: ArrayLike, t: ArrayLike, tau: float = 1.0
) -> tuple[Array, Array]:
    """The outputs (times, items, features) and Σ^h (times, items, items), from any weights with
    W²ᵀW² − W¹W¹ᵀ = λI (Braun et al. 2022 for λ = 0; Dominé et al. 2025).

    With Q = [W¹ᵀ; W²] and F = [[−λ/2, Yᵀ], [Y, λ/2]],

        QQᵀ(t) = e^(Ft/τ) Q₀ [I + Q₀ᵀ (e^(2Ft/τ) − I)(2F)⁻¹ Q₀]⁻¹ Q₀ᵀ e^(Ft/τ).

    As written that loses all precision within a few τ, so it is applied in short legs, until nothing moves.
    """
    y, w1, w2 = (np.asarray(each, dtype=float) for each in (table, first, second))
    times, (items, features) = np.atleast_1d(np.asarray(t, dtype=float)) / tau, y.shape
    if w1.ndim != 2 or w1.shape[1] != items or w2.shape != (features, len(w1)) or not np.all(times >= 0):
        raise InputError("Give first as hidden × items, second as features × hidden, and times from 0 up.")
    gap = w2.T @ w2 - w1 @ w1.T
    imbalance = np.trace(gap) / len(gap)
    if np.abs(gap - imbalance * np.eye(len(gap))).max() > 1e-8 * (np.sum(w1**2) + np.sum(w2**2)):
        raise InputError("W²ᵀW² − W¹W¹ᵀ is no multiple of I, so there is no closed form. Use train instead.")
    shift = imbalance / 2
    rates, axes = np.linalg.eigh(np.block([[-shift * np.eye(items), y], [y.T, shift * np.eye(features)]]))
    q, now, leg = axes.T @ np.vstack([w1.T, w2]), 0.0, LONGEST_LEG / (np.abs(rates).max() + 1e-300)
    products = np.empty((len(times), items, items + features))
    for k in np.argsort(times):
        q, now = _advanced(q, rates, times[k] - now if times[k] > now else 0.0, leg), times[k]
        weights = axes @ q
        products[k] = weights[:items] @ weights.T
    return products[..., items:], products[..., :items]


def _advanced(q: Array, rates: Array, duration: float, leg: float) -> Array:
    """Q, on the eigenvectors of F, after `duration`. It has settled once no row grows or shrinks."""
    for _ in range(MOST_LEGS):
        if duration <= 0:
            break
        step = min(leg, duration)
        values, vectors = np.linalg.eigh(q.T * (step * exprel(2 * rates * step)) @ q)
        before = np.sum(q**2, axis=1)
        q = np.exp(rates * step)[:, None] * q @ (vectors / np.sqrt(1 + np.maximum(values, 0)))
        change = np.sum(q**2, axis=1) - before
        if np.all(change <= SETTLED * before) and np.all(-change <= SETTLED * before.max()):
            break
        duration -= step
    return q


def balanced_weights(known: ArrayLike, imbalance: float = 0.0) -> tuple[Array, Array]:
    """W¹ and W² whose outputs are the table `known`, with W²ᵀW² − W¹W¹ᵀ = λI for λ = `imbalance`."""
    v, a, ut = np.linalg.svd(np.asarray(known, dtype=float), full_matrices=False)
    middle = np.hypot(a, imbalance / 2)
    return np.sqrt(middle - imbalance / 2)[:, None] * v.T, ut.T * np.sqrt(middle + imbalance / 2)


def small_weights(table: Array, frequencies: Array, a0: ArrayLike) -> tuple[Array, Array]:
    """Balanced weights (..., rows, columns) of strength a0 (...) along the modes of Σ^yx = Y diag(f), which
    are the directions that grow out of small random weights."""
    v, s, ut = np.linalg.svd(frequencies[:, None] * table, full_matrices=False)
    kept, size = s > 1e-12 * s[0], np.sqrt(np.asarray(a0, dtype=float))[..., None, None]
    return size * v.T[kept], size * ut[kept].T


def weighted_course(
    table: Array, frequencies: Array, first: Array, second: Array, times: Iterable[Array]
) -> Iterator[tuple[Array, Array]]:
    """W¹ and W² at each of the rising `times` (in units of τ), when item i is met f_i times an epoch:

        dW¹/dt = W²ᵀ(Y − W²W¹) diag(f)        dW²/dt = (Y − W²W¹) diag(f) W¹ᵀ

    Each layer's equation is linear while the other is held, and is solved exactly; the two take turns
    (Strang splitting). That is stable for any step, and accurate while each time is within a few percent of
    the last. Leading axes of the weights, and of each time, run over networks.
    """
    y, now = table.T, np.zeros(first.shape[:-2])

    def output_step(step: Array) -> Array:
        met = (first * frequencies).swapaxes(-1, -2)
        values, vectors = np.linalg.eigh(first @ met)
        gain = step * exprel(-step * np.maximum(values, 0)[..., None, :])
        return second + ((y - second @ first) @ met @ vectors * gain) @ vectors.swapaxes(-1, -2)

    for time in times:
        step, now = np.asarray(time - now)[..., None, None], np.asarray(time, dtype=float)
        second = output_step(step / 2)
        values, vectors = np.linalg.eigh(second.swapaxes(-1, -2) @ second)
        gain = step * frequencies * exprel(-step * frequencies * np.maximum(values, 0)[..., None])
        first = first + vectors @ ((second @ vectors).swapaxes(-1, -2) @ (y - second @ first) * gain)
        second = output_step(step / 2)
        yield first, second


TIME_STEP, STEPS_A_SNAPSHOT = 0.01, 50


class WeightedLearning:
    """The course from `small_weights` under these frequencies, whose mean is 1. Times are in units of τ."""

    def __init__(self, modes: Modes, frequencies: Array, a0: float) -> None:
        self.modes, self.frequencies, self._table = modes, frequencies, modes.v * modes.s
        s = np.linalg.svd(frequencies[:, None] * self._table, compute_uv=False)
        last = 10 * np.logaddexp(2, np.log(s[0] / a0)) / max(s[-1], 1e-8 * s[0])
        self.times = np.append(0, np.exp(np.arange(np.log(0.01 / max(s[0], a0)), np.log(last), TIME_STEP)))
        start = small_weights(self._table, frequencies, a0)
        self._snapshots, strengths = [], []
        for k, (first, second) in enumerate(weighted_course(self._table, frequencies, *start, self.times)):
            strengths.append(np.sum(second * (first @ modes.v).T, axis=1))
            if k % STEPS_A_SNAPSHOT == 0:
                self._snapshots.append((first, second))
        self._strengths = np.array(strengths)

    def strengths(self, t: Array) -> Array:
        """uᵀŷv (..., modes) for the table's own modes."""
        courses = zip(self._strengths.T, self.modes.s, strict=True)
        return np.stack([np.interp(t, self.times, a, right=s) for a, s in courses], axis=-1)

    def time_to_reach(self, fraction: float) -> Array:
        """When each mode passes this fraction of its strength for good."""
        held = np.minimum.accumulate(self._strengths[::-1])[::-1] / self.modes.s
        return np.array([np.interp(fraction, each, self.times) for each in held.T])

    def modes_at(self, t: float) -> Modes:
        """Those of the network's outputs. The layers stay balanced, so these give its kernels too."""
        if t >= self.times[-1]:
            return self.modes
        passed = int(np.searchsorted(self.times, t, side="right"))
        kept = (passed - 1) // STEPS_A_SNAPSHOT
        since = np.append(self.times[kept * STEPS_A_SNAPSHOT : passed], t)
        course = weighted_course(self._table, self.frequencies, *self._snapshots[kept], since - since[0])
        first, second = deque(course, maxlen=1)[0]
        u, a, vt = np.linalg.svd(second @ first, full_matrices=False)
        return Modes(a, self.modes.u @ u, vt.T)
