"""The generalised logistic equation dx/dθ = x^(1 + m) (1 − x), which networks of every depth obey.

In log odds z = ln(x/(1 − x)) it reads dθ/dz = (1 + e^(−z))^m. That integral is tabulated once for each m
and read in either direction, to about 1e-8, so whole arrays are solved without stepping through time.
"""

from functools import lru_cache

import numpy as np

from cogfit.arrays import Array

STEP = 1 / 32
EDGE = 40.0
"""Beyond this many log odds, x is 1 (or 1 − x is) in floating point."""


def elapsed(start: Array, end: Array, m: float) -> Array:
    """The θ that takes the log odds from `start` up to `end`."""
    z, theta, slope = _table(m, _lowest(start))
    return _hermite(end, z, theta, slope) - _hermite(start, z, theta, slope)


def advance(start: Array, duration: Array, m: float) -> Array:
    """The log odds reached from `start` after θ = `duration` ≥ 0."""
    z, theta, slope = _table(m, _lowest(start))
    return _hermite(_hermite(start, z, theta, slope) + duration, theta, z, 1 / slope)


def _lowest(start: Array) -> float:
    return float(EDGE * np.floor(np.min(start, initial=-EDGE) / EDGE))


@lru_cache(maxsize=32)
def _table(m: float, lowest: float) -> tuple[Array, Array, Array]:
    """z, θ(z) and dθ/dz, by Simpson's rule. θ is zero wherever that loses the fewest digits."""
    fine = np.arange(lowest, EDGE + STEP / 4, STEP / 2)
    slope = (1 + np.exp(-fine)) ** m
    pieces = (slope[:-1:2] + 4 * slope[1::2] + slope[2::2]) * STEP / 6
    if m < -0.01:
        theta = np.cumsum(np.concatenate([[slope[0] / -m], pieces]))
    else:
        zero = round(-lowest / STEP)
        theta = np.concatenate([-np.cumsum(pieces[:zero][::-1])[::-1], [0.0], np.cumsum(pieces[zero:])])
    return fine[::2].copy(), theta, slope[::2].copy()


def _hermite(at: Array, x: Array, y: Array, slope: Array) -> Array:
    """Cubic Hermite interpolation, held at the ends. SciPy's overflows on knots as close as these can be."""
    at = np.clip(at, x[0], x[-1])
    left = np.minimum(np.searchsorted(x, at, side="right") - 1, len(x) - 2)
    width, rise = x[left + 1] - x[left], y[left + 1] - y[left]
    part = (at - x[left]) / width
    bend = (1 - part) * (slope[left] * width - rise) - part * (slope[left + 1] * width - rise)
    return y[left] + part * (rise + (1 - part) * bend)
