"""Illusory correlations: outputs ŷ_mi(t) = Σ_α a_α(t) u_m^α v_i^α that leave their target and come back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array, Indices, Mask
from cogfit.theory.modes import Modes

SMALLEST = 0.01
"""Illusions below this share of the table's largest value are not listed."""
SPARE_CANDIDATES = 500
SCREENING_STRIDE = 5


@dataclass(frozen=True, eq=False)
class Illusions:
    """Largest first. Each `size` is how far the error |ŷ − y| has risen, by `times`, from its lowest so far.

    `shares` (illusions, modes) is what each mode adds to ŷ at that time. Sum it over tied modes.
    """

    items: Indices
    features: Indices
    times: Array
    sizes: Array
    shares: Array


def find_illusions(modes: Modes, strengths: Callable[[Array], Array], times: Array, count: int) -> Illusions:
    """The `count` largest illusions, where `strengths` maps (times,) to (times, modes).

    Every cell is screened at some of `times`, which should come from `learning_times`. The best are then
    followed through all of them, and their peaks located between.
    """
    table, course = modes.outputs(modes.s), strengths(times)
    smallest = SMALLEST * np.abs(table).max()
    rough = _screen(modes, course[::SCREENING_STRIDE]).ravel()
    cells = np.sort(np.argsort(-rough, kind="stable")[: 2 * count + SPARE_CANDIDATES])
    items, features = np.unravel_index(cells[rough[cells] > smallest / 2], table.shape)
    loadings, targets = modes.v[items] * modes.u[features], table[items, features]

    errors = loadings @ course.T - targets[:, None]
    lowest = np.minimum.accumulate(np.where(_crossed(errors), 0, np.abs(errors)), axis=1)
    rises = np.abs(errors) - lowest
    sizes, peaks = rises.max(axis=1), rises.argmax(axis=1)
    best = _largest_first(sizes, smallest)[: min(count, np.sum(sizes > smallest))]

    when = np.array([_peak(strengths, loadings[k], targets[k], times, peaks[k]) for k in best])
    shares = strengths(when) * loadings[best]
    sizes = np.abs(shares.sum(axis=1) - targets[best]) - lowest[best, peaks[best]]
    order = _largest_first(sizes, smallest)
    return Illusions(items[best[order]], features[best[order]], when[order], sizes[order], shares[order])


def _largest_first(sizes: Array, unit: float) -> Indices:
    """Sizes that differ only by rounding keep their order."""
    return np.argsort(-np.round(sizes / (unit or 1), 6), kind="stable")


def _crossed(errors: Array) -> Mask:
    """Where ŷ has just passed through its target, so that the error was 0 between two of the times."""
    return np.diff(np.sign(errors), axis=1, prepend=np.sign(errors[:, :1])) != 0


def _screen(modes: Modes, course: Array) -> Array:
    """The size in every cell, in single precision, updating only the modes that have moved."""
    scale = modes.s.max(initial=0) or 1.0
    u, v, remaining = (
        np.asarray(x, dtype=np.float32) for x in (modes.u, modes.v, (course - modes.s) / scale)
    )
    applied = remaining[0].copy()
    error = v * applied @ u.T
    side = np.copysign(np.float32(1), error)
    error *= side
    lowest, sizes = error.copy(), np.zeros_like(error)
    for now in remaining[1:]:
        moved = np.abs(now - applied) > 1e-3 * modes.s / scale
        error += side * (v[:, moved] * (now - applied)[moved] @ u[:, moved].T)
        applied[moved] = now[moved]
        np.minimum(lowest, error, out=lowest)
        np.maximum(sizes, np.abs(error) - np.maximum(lowest, 0), out=sizes)
    return scale * sizes.astype(float)


def _peak(
    strengths: Callable[[Array], Array], loadings: Array, target: float, times: Array, near: int
) -> float:
    for _ in range(3):
        times = np.linspace(times[max(near - 1, 0)], times[min(near + 1, len(times) - 1)], 17)
        near = int(np.argmax(np.abs(strengths(times) @ loadings - target)))
    return float(times[near])
