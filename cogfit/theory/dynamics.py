"""How the strength of each mode grows. t is in epochs and τ = 1/λ.

Every argument but `depth` broadcasts: `t[:, None]` against `s` of shape (modes,) gives (times, modes).
Strengths are s ≥ 0, and τ and a0 are positive. Nothing has been learned before t = 0, and all by t = ∞.
"""

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.theory import logistic

SMALLEST_RATIO = 1e-100
"""At depths without a closed form, s and a0 are kept within this factor of each other."""


def deep_strengths(s: ArrayLike, t: ArrayLike, tau: ArrayLike, a0: ArrayLike, depth: float = 2) -> Array:
    """a(t), the solution of τ da/dt = D a^(2 − 2/D) (s − a) from a(0) = a0, for any real depth D ≥ 1.

    At D = 2 this is the sigmoid a = s / (1 + (s/a0 − 1) e^(−2st/τ)).
    """
    if depth == 1:
        return shallow_strengths(s, t, tau, a0)
    s, a0, clock = np.asarray(s, dtype=float), np.asarray(a0, dtype=float), _clock(t, tau)
    over = np.isinf(clock)
    clock = np.where(over, 0.0, clock)
    with np.errstate(over="ignore", under="ignore"):  # an exponent of −∞ only means that learning is over
        a = _sigmoid(s, clock, a0) if depth == 2 else _any_depth(s, clock, a0, depth)
    return np.where(over, s, a)


def shallow_strengths(s: ArrayLike, t: ArrayLike, tau: ArrayLike, b0: ArrayLike = 0.0) -> Array:
    """b(t) = s (1 − e^(−t/τ)) + b0 e^(−t/τ), the solution of τ db/dt = s − b."""
    clock = _clock(t, tau)
    return np.asarray(b0, dtype=float) * np.exp(-clock) - np.asarray(s, dtype=float) * np.expm1(-clock)


def time_to_reach(
    fraction: ArrayLike, s: ArrayLike, tau: ArrayLike, a0: ArrayLike, depth: float = 2
) -> Array:
    """When a(t) = `fraction` × s, for a fraction below 1. It is 0 for a mode that starts there or above."""
    power = _power(depth)
    fraction, s, a0 = (np.asarray(x, dtype=float) for x in (fraction, s, a0))
    ahead = a0 >= fraction * s
    s = np.where(ahead, 1.0, s)
    start = np.where(ahead, fraction, a0 / s)
    if depth == 1:
        theta = np.log1p(-start) - np.log1p(-fraction)
    elif depth == 2:
        theta = _log_odds(fraction) - _log_odds(start)
    else:
        theta = logistic.elapsed(_log_odds(np.maximum(start, SMALLEST_RATIO)), _log_odds(fraction), power - 1)
    return np.asarray(tau, dtype=float) * theta / (depth * s**power)


def half_times(s: ArrayLike, tau: ArrayLike, a0: ArrayLike, depth: float = 2) -> Array:
    """When a(t) = s/2. At D = 2 that is (τ/2s) ln(s/a0 − 1); in the shallow network (D = 1), about τ ln 2."""
    return time_to_reach(0.5, s, tau, a0, depth)


def transition_times(s: ArrayLike, tau: ArrayLike, a0: ArrayLike, depth: float = 2) -> Array:
    """How long a(t) takes from 10% to 90% of s. Stages are sharp when this is short beside the half-time."""
    return time_to_reach(0.9, s, tau, a0, depth) - time_to_reach(0.1, s, tau, a0, depth)


def learning_times(s: Array, tau: float, a0: float, depth: float = 2, step: float = 0.05) -> Array:
    """Times from 0 to the end of learning, between which no mode goes more than about `step` of its way."""
    s = np.unique(np.exp(np.round(np.log(s[s > 0]), 2)))
    s = s[np.abs(s - a0) > 1e-6 * s]
    if not len(s):
        return np.zeros(1)
    scales = tau / np.array([max(s[-1], a0), s[0]]) ** _power(depth)
    fractions = np.array([0.001, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999])
    milestones = time_to_reach(fractions[:, None], s, tau, a0, depth)
    times = np.unique([0, *np.geomspace(scales[0] / 1000, scales[1] * 4, 200), *milestones.ravel()])
    progress = (deep_strengths(s, times[:, None], tau, a0, depth) - a0) / (s - a0)
    travelled = np.append(0, np.cumsum(np.abs(np.diff(progress, axis=0)).max(axis=1)))
    return np.interp(np.linspace(0, travelled[-1], int(travelled[-1] / step) + 2), travelled, times)


def _clock(t: ArrayLike, tau: ArrayLike) -> Array:
    with np.errstate(over="ignore"):
        return np.maximum(np.asarray(t, dtype=float), 0.0) / np.asarray(tau, dtype=float)


def _sigmoid(s: Array, clock: Array, a0: Array) -> Array:
    """Arranged to hold at s = 0 and to raise e to no positive power."""
    exponent = -2 * s * clock
    grown = np.where(exponent < -1e-100, -np.expm1(exponent) / np.where(s > 0, s, 1.0), 2 * clock)
    return a0 / (np.exp(exponent) + a0 * grown)


def _any_depth(s: Array, clock: Array, a0: Array, depth: float) -> Array:
    """x = a/s is logistic in θ = D s^(2 − 2/D) t/τ. For a mode that starts above s, x = s/a is."""
    power = _power(depth)
    s = np.maximum(s, SMALLEST_RATIO * a0)
    ratio = np.clip(np.minimum(s, a0) / np.maximum(s, a0), SMALLEST_RATIO, 1 - np.finfo(float).epsneg)
    start, theta = _log_odds(ratio), depth * s**power * clock
    a = s / (1 + np.exp(-logistic.advance(start, theta, power - 1)))
    if np.any(s < a0):
        a = np.where(s < a0, s * (1 + np.exp(-logistic.advance(start, theta, -power))), a)
    return a


def _power(depth: float) -> float:
    if not 1 <= depth < np.inf:
        raise InputError(f"depth is {depth}. Give the number of weight layers, 1 or more.")
    return 2 - 2 / float(depth)


def _log_odds(x: Array) -> Array:
    return np.log(x) - np.log1p(-x)
