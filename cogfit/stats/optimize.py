"""Many bounded minimisations at once. Refits are small and come in hundreds, so they run as one batch."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from cogfit.arrays import Array, Mask

Solver = Callable[[Array, Mask], Array]
"""Applies an inverse curvature to gradients (points, d), with the coordinates in the mask held still."""

MOST_STEPS = 200
LEAST_PACE = 0.1 / MOST_STEPS
"""At this pace, all the steps allowed would close a tenth of a gap."""
MOST_SHORTENINGS = 7
RELATIVE_ROUNDING = 1e-12


class Minimisable(Protocol):
    memory: int
    """How many past steps correct the curvature, as in L-BFGS. None are needed if it is exact."""

    def loss(self, x: Array, weights: Array) -> Array: ...

    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]: ...


def minimize(
    objective: Minimisable,
    starts: Array,
    weights: Array,
    lower: Array,
    upper: Array,
    tolerance: float,
    floor: float | None = None,
    steps: int = MOST_STEPS,
) -> tuple[Array, Array]:
    """The minima (points, d) and their losses, by projected quasi-Newton steps from `starts` (points, d).

    `weights` and the bounds have a row for each point, or one row for all. A point stops when a step gains
    less than `tolerance` or, if no loss is expected below `floor`, less than `LEAST_PACE` of the way there.
    """
    lower, upper = np.broadcast_to(lower, starts.shape), np.broadcast_to(upper, starts.shape)
    weights = np.broadcast_to(weights, (len(starts), weights.shape[-1]))
    x = np.clip(starts, lower, upper)
    loss = objective.loss(x, weights)
    active, last_step, last_gradient = np.arange(len(x)), None, np.zeros(x.shape)
    history: list[tuple[Array, Array]] = []
    for _ in range(steps):
        here, low, high = x[active], lower[active], upper[active]
        gradient, solver = objective.slope(here, weights[active])
        held = ((here <= low) & (gradient >= 0)) | ((here >= high) & (gradient <= 0))
        if last_step is not None and objective.memory:
            history = [*history[1 - objective.memory :], (last_step, (gradient - last_gradient) * ~held)]
        step = -_corrected(gradient * ~held, held, solver, history) * ~held
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        there, reached = _shortened(objective, here, step, loss[active], weights[active], (low, high))
        least = tolerance if floor is None else np.maximum(tolerance, LEAST_PACE * (reached - floor))
        going = loss[active] - reached > least
        if history:  # a poor step may be the fault of old curvature, so forget that and try once more
            stale = ~going & (history[0][0] != 0).any(axis=1) & (-np.sum(step * gradient, 1) > 4 * least)
            history = [(s * ~stale[:, None], y) for s, y in history]
            going |= stale
        x[active], loss[active] = there, reached
        active, last_step, last_gradient = active[going], (there - here)[going], gradient[going]
        if not len(active):
            break
        if not going.all():
            history = [(s[going], y[going]) for s, y in history]
    return x, loss


def rough_tolerance(cells: Array) -> float:
    """A gain in loss too small to matter to held-out scores, when modes are fitted to these responses."""
    return float(0.05 + 2e-6 * cells.max() * min(len(cells), 100))


def inverse_curvature(curvature: Array, held: Mask) -> Array:
    """The inverse of symmetric matrices (points, d, d) on the coordinates not held, made positive."""
    loose = ~held[:, :, None] & ~held[:, None, :]
    values, vectors = np.linalg.eigh(curvature * loose)
    sizes = np.maximum(np.abs(values), 1e-10 * np.abs(values).max(axis=1, keepdims=True) + 1e-6)
    return (vectors / sizes[:, None]) @ vectors.swapaxes(1, 2) * loose


def _corrected(gradient: Array, held: Mask, solver: Solver, history: list[tuple[Array, Array]]) -> Array:
    """The two-loop recursion of L-BFGS."""
    terms = []
    for s, y in reversed(history):
        bend = np.einsum("ij,ij->i", s, y)
        rho = 1 / np.where(bend > 1e-14, bend, np.inf)
        alpha = rho * np.einsum("ij,ij->i", s, gradient)
        gradient = gradient - alpha[:, None] * y
        terms.append((s, y, rho, alpha))
    direction = solver(gradient, held)
    for s, y, rho, alpha in reversed(terms):
        direction += s * (alpha - rho * np.einsum("ij,ij->i", y, direction))[:, None]
    return direction


def _shortened(
    objective: Minimisable, x: Array, step: Array, loss: Array, weights: Array, bounds: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Cut each step to a third until it lowers the loss. A point that finds no such step stays."""
    x, loss, waiting = x.copy(), loss.copy(), np.arange(len(x))
    for cuts in range(MOST_SHORTENINGS):
        trial = np.clip(x[waiting] + step[waiting] / 3**cuts, bounds[0][waiting], bounds[1][waiting])
        reached = objective.loss(trial, weights[waiting])
        gain = loss[waiting] - reached
        x[waiting[gain > 0]], loss[waiting[gain > 0]] = trial[gain > 0], reached[gain > 0]
        waiting = waiting[~(gain > -RELATIVE_ROUNDING * np.abs(loss[waiting]))]
        if not len(waiting):
            break
    return x, loss
