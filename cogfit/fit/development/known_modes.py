"""The deep model when a feature table gives the modes, so that only the clock is fitted."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.fit.development.clock import Clock
from cogfit.fit.development.likelihood import Responses
from cogfit.fit.development.optimize import Solver, inverse_curvature
from cogfit.fit.development.readouts import Linear, Reading, Readout
from cogfit.fit.development.sampling import Sampling
from cogfit.fit.development.surface import Surface
from cogfit.theory.modes import Modes

STEP = 2e-4
STARTS = 3


def prepared(readings: Sequence[Reading], sampling: Sampling) -> tuple[list[Responses], list[Readout]]:
    """Each series' responses, and its readout onto the same cells or axes."""
    responses, readouts = [], []
    for reading, values, times in zip(readings, sampling.values, sampling.series_times, strict=True):
        readout = reading.readout
        each = Responses(values, times, readout.basis if isinstance(readout, Linear) else None)
        if isinstance(readout, Linear) and each.axes is not None:
            readout = Linear(readout.basis @ each.axes)
        responses.append(each)
        readouts.append(readout)
    return responses, readouts


class KnownModes(Surface):
    """The `rank` strongest modes of each series' feature table, all on one clock."""

    memory = 0

    def __init__(
        self,
        clock: Clock,
        readings: Sequence[Reading],
        parts: tuple[list[Responses], list[Readout]],
        cells: Array,
        rank: int | None,
    ) -> None:
        super().__init__(clock, parts[0], cells)
        self.readouts, self.rank = parts[1], rank
        self.modes = [reading.world.modes for reading in readings]
        self.powers = [reading.series.power for reading in readings]
        self.lower, self.upper, self.tolerance = clock.lower, clock.upper, 1e-5
        self.rough_tolerance = 1e-2
        self._places = [_places(modes) for modes in self.modes]
        self.kept = [modes.kept(rank) for modes in self.modes]
        self.leading = int(np.argmax([modes.s[0] for modes in self.modes]))
        self.places = self._places[self.leading]

    @property
    def parameter_count(self) -> int:
        return len(self.clock.free)

    def final_strengths(self, x: Array) -> Array:
        return np.tile(self.modes[self.leading].s, (len(x), 1))

    def mode_weights(self, x: Array, index: int, times: Array) -> Array:
        s, power = self.modes[index].s, self.powers[index]
        return self.kept[index] * self.clock.weights(x, s, self._places[index], times, power)

    def read_out(self, x: Array, index: int, weights: Array) -> Array:
        return self.readouts[index](weights)

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        grid = self.clock.grid(self.lower, self.upper)
        return grid, self.row_losses(grid)

    def starts(self, weights: Array) -> Array:
        """The best points of the grid, no two of which differ in τ alone."""
        grid, losses = self._grid
        ordered = grid[np.argsort(losses @ weights, kind="stable")]
        return ordered[np.sort(np.unique(ordered[:, 1:], axis=0, return_index=True)[1])[:STARTS]]

    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]:
        """The gradient and the Hessian, by central differences in the free coordinates."""
        free, axes = self.clock.free, np.eye(x.shape[1])
        pairs = list(combinations(free, 2))
        moves = STEP * np.array([*axes[free], *(axes[i] + axes[j] for i, j in pairs)]).reshape(-1, len(axes))
        distinct, which = np.unique(x, axis=0, return_inverse=True)  # folds and refits share their starts
        points = distinct[:, None] + np.vstack([0 * axes[:1], moves, -moves])
        rows = self.row_losses(points.reshape(-1, len(axes))).reshape(*points.shape[:2], -1)[which.ravel()]
        loss = np.einsum("pmr,pr->pm", rows - rows[:, :1], weights)
        ahead, behind = loss[:, 1 : 1 + len(moves)], loss[:, 1 + len(moves) :]
        bends = (ahead + behind) / STEP**2
        gradient, hessian = np.zeros(x.shape), np.zeros((*x.shape, len(axes)))
        gradient[:, free] = (ahead - behind)[:, : len(free)] / (2 * STEP)
        hessian[:, free, free] = bends[:, : len(free)]
        for k, (i, j) in enumerate(pairs, start=len(free)):
            hessian[:, i, j] = hessian[:, j, i] = (bends[:, k] - hessian[:, i, i] - hessian[:, j, j]) / 2

        def solver(direction: Array, held: Mask) -> Array:
            return (inverse_curvature(hessian, held) @ direction[..., None])[..., 0]

        return gradient, solver


def _places(modes: Modes) -> Array:
    """Tied modes share their mean place, so that no basis among them is favoured."""
    return np.concatenate([np.full(len(group), group.mean()) for group in modes.tied_groups()])
