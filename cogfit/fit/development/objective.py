"""The loss of the deep model over its coordinates, and its form when a feature table gives the modes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import cast

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.fit.development.design import MatchedSeries
from cogfit.fit.development.parameters import LearningParameters, Parameters
from cogfit.fit.development.sampling import Sampling
from cogfit.models.readouts import Linear, Readout
from cogfit.models.scaled_normal import BATCH_NUMBERS, ScaledNormal
from cogfit.stats.optimize import Solver, inverse_curvature, minimize
from cogfit.theory.modes import Modes


class Objective(ABC):
    """Points x (points, d) begin with the learning parameters. Rows run over all `responses` in turn."""

    memory: int
    tolerance: float
    rough_tolerance: float
    lower: Array
    upper: Array
    places: Array
    """For each mode of `final_strengths`, the number of stronger ones."""

    def __init__(self, parameters: Parameters, responses: Sequence[ScaledNormal]) -> None:
        self.parameters, self.responses = cast("LearningParameters", parameters), responses
        self.head = len(parameters.lower)
        self.cells = np.concatenate([each.cells for each in responses])
        self._batch = max(BATCH_NUMBERS // sum(len(r.times) * len(r.ones) for r in responses), 1)

    @property
    @abstractmethod
    def parameter_count(self) -> int: ...

    @abstractmethod
    def final_strengths(self, x: Array) -> Array:
        """s, of shape (points, modes)."""

    @abstractmethod
    def mode_weights(self, x: Array, index: int, times: Array) -> Array:
        """a(t)^p for one series, of shape (points, times, modes)."""

    @abstractmethod
    def read_out(self, x: Array, index: int, weights: Array) -> Array:
        """Predictions (points, times, cells or axes) for one series from its mode weights."""

    @abstractmethod
    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]: ...

    @abstractmethod
    def starts(self, weights: Array) -> Array:
        """A few starting points (starts, d) for one row of weights, from the rows that it weighs alone."""

    def predictions(self, x: Array, index: int, times: Array | None = None) -> Array:
        times = self.responses[index].times if times is None else times
        return self.read_out(x, index, self.mode_weights(x, index, times))

    def expected(self, x: Array, index: int) -> Array:
        """The mean over people of the standardised prediction (times, cells or axes), for one point x."""
        return self.responses[index].unit(self.predictions(x[None], index)[0])

    def half_times(self, x: Array) -> Array:
        """Of shape (points, modes)."""
        return self.parameters.half_times(x, self.final_strengths(x), self.places)

    def held_out(self, x: Array, sampling: Sampling) -> Array:
        """r for each row, from the fits x (folds, d) to the sampling's folds."""
        parts = enumerate(self.responses)
        return np.hstack([sampling.held_out(k, each, self.predictions(x, k)) for k, each in parts])

    def correlations(self, x: Array) -> Array:
        """r of shape (points, rows)."""
        return self._by_row(x, lambda each, f: each.correlations(f))

    def _by_row(self, x: Array, score: Callable[[ScaledNormal, Array], Array]) -> Array:
        parts = [
            np.hstack([score(each, self.predictions(x[part], k)) for k, each in enumerate(self.responses)])
            for part in self.batches(len(x))
        ]
        return np.vstack(parts)

    def parameter_losses(self, x: Array) -> Array:
        """`row_losses`, for points that differ in their courses alone."""
        return self.row_losses(x)

    def row_losses(self, x: Array) -> Array:
        return self._by_row(x, lambda each, f: each.losses(f))

    def loss(self, x: Array, weights: Array) -> Array:
        return np.sum(self.row_losses(x) * weights, axis=-1)

    def batches(self, points: int) -> Iterator[slice]:
        return (slice(start, start + self._batch) for start in range(0, points, self._batch))

    def with_parameters(self, x: Array, courses: Array) -> Array:
        """One point x (d,) with each of these learning parameters in place of its own."""
        return np.hstack([courses, np.tile(x[self.head :], (len(courses), 1))])

    def scan(self, x: Array, weights: Array, lower: Array, upper: Array) -> Array:
        """The best point among x and a grid of other courses within these bounds."""
        courses = np.vstack([x[: self.head], self.parameters.grid(lower, upper)])
        grid = self.with_parameters(x, courses)
        return grid[np.argmin(self.parameter_losses(grid) @ weights)]

    def fit(self, weights: Array) -> Array:
        """The best point (fits, d) for each row of `weights` (fits, rows). No fit starts from another.

        That is close enough for held-out scores. `optimum` goes on for estimates.
        """
        starts = [self.starts(row) for row in weights]
        owner = np.repeat(np.arange(len(weights)), [len(each) for each in starts])
        x, loss = minimize(
            self, np.vstack(starts), weights[owner], self.lower, self.upper, self.rough_tolerance
        )
        return np.array([x[owner == k][np.argmin(loss[owner == k])] for k in range(len(weights))])

    def optimum(self, weights: Array) -> Array:
        """The best point (d,) for one row of weights."""
        starts = self.restarts(self.fit(weights[None])[0])
        x, loss = minimize(self, starts, weights, self.lower, self.upper, self.tolerance)
        return x[np.argmin(loss)]

    def optimum_from(self, starts: Array, weights: Array) -> Array:
        """`optimum`, for a model that cannot afford a search of its own and needs points to start from."""
        return self.optimum(weights)

    def restarts(self, x: Array) -> Array:
        """x, and any points (starts, d) that predict much the same but may lead to another minimum."""
        return x[None]

    def refit(self, x: Array, weights: Array, rough: bool = False) -> Array:
        """The minima (fits, d) nearest to one point x."""
        tolerance = self.rough_tolerance if rough else self.tolerance
        return minimize(self, np.tile(x, (len(weights), 1)), weights, self.lower, self.upper, tolerance)[0]


STARTS = 3


def prepared(
    matched: Sequence[MatchedSeries], sampling: Sampling, curved: bool = False, in_cells: bool = False
) -> tuple[list[ScaledNormal], list[Readout]]:
    """Each series' responses, and its readout onto the same cells or, unless `in_cells`, axes."""
    responses, readouts = [], []
    for k, part in enumerate(matched):
        readout = part.readout
        span = readout.basis if isinstance(readout, Linear) and not (curved or in_cells) else None
        each = sampling.responses(k, span, curved)
        if isinstance(readout, Linear) and each.axes is not None:
            readout = Linear(readout.basis @ each.axes)
        responses.append(each)
        readouts.append(readout)
    return responses, readouts


class KnownModes(Objective):
    """The `rank` strongest modes of each series' feature table, all on one time course."""

    memory, step = 0, 2e-4

    def __init__(
        self,
        parameters: Parameters,
        matched: Sequence[MatchedSeries],
        parts: tuple[list[ScaledNormal], list[Readout]],
        rank: int | None,
    ) -> None:
        super().__init__(parameters, parts[0])
        self.readouts, self.rank = parts[1], rank
        self.modes = [part.world.modes for part in matched]
        self.powers = [part.series.power for part in matched]
        self.lower, self.upper, self.tolerance = parameters.lower, parameters.upper, 1e-5
        self.rough_tolerance = 1e-2
        self._places = [_places(modes) for modes in self.modes]
        self.kept = [modes.kept(rank) for modes in self.modes]
        self.leading = int(np.argmax([modes.s[0] for modes in self.modes]))
        self.places = self._places[self.leading]

    @property
    def parameter_count(self) -> int:
        return len(self.parameters.free)

    def final_strengths(self, x: Array) -> Array:
        return np.tile(self.modes[self.leading].s, (len(x), 1))

    def mode_weights(self, x: Array, index: int, times: Array) -> Array:
        s, power = self.modes[index].s, self.powers[index]
        return self.kept[index] * self.parameters.weights(x, s, self._places[index], times, power)

    def read_out(self, x: Array, index: int, weights: Array) -> Array:
        return self.readouts[index](weights)

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        grid = self.parameters.grid(self.lower, self.upper)
        return grid, self.row_losses(grid)

    def starts(self, weights: Array) -> Array:
        """The best points of the grid, no two of which differ in τ alone."""
        grid, losses = self._grid
        ordered = grid[np.argsort(losses @ weights, kind="stable")]
        return ordered[np.sort(np.unique(ordered[:, 1:], axis=0, return_index=True)[1])[:STARTS]]

    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]:
        """The gradient and the Hessian, by central differences in the free coordinates."""
        free, axes = self.parameters.free, np.eye(x.shape[1])
        pairs = list(combinations(free, 2))
        moves = self.step * np.array([*axes[free], *(axes[i] + axes[j] for i, j in pairs)]).reshape(
            -1, len(axes)
        )
        distinct, which = np.unique(x, axis=0, return_inverse=True)  # folds and refits share their starts
        points = distinct[:, None] + np.vstack([0 * axes[:1], moves, -moves])
        rows = self.row_losses(points.reshape(-1, len(axes))).reshape(*points.shape[:2], -1)[which.ravel()]
        loss = np.einsum("pmr,pr->pm", rows - rows[:, :1], weights)
        ahead, behind = loss[:, 1 : 1 + len(moves)], loss[:, 1 + len(moves) :]
        bends = (ahead + behind) / self.step**2
        gradient, hessian = np.zeros(x.shape), np.zeros((*x.shape, len(axes)))
        gradient[:, free] = (ahead - behind)[:, : len(free)] / (2 * self.step)
        hessian[:, free, free] = bends[:, : len(free)]
        for k, (i, j) in enumerate(pairs, start=len(free)):
            hessian[:, i, j] = hessian[:, j, i] = (bends[:, k] - hessian[:, i, i] - hessian[:, j, j]) / 2

        def solver(direction: Array, held: Mask) -> Array:
            return (inverse_curvature(hessian, held) @ direction[..., None])[..., 0]

        return gradient, solver


def _places(modes: Modes) -> Array:
    """Tied modes share their mean place, so that no basis among them is favoured."""
    return np.concatenate([np.full(len(group), group.mean()) for group in modes.tied_groups()])
