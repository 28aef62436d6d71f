"""The loss of the deep model over its coordinates: what the fits with and without features share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.development.clock import NAMES, Clock
from cogfit.fit.development.likelihood import BATCH_NUMBERS, Responses, losses
from cogfit.fit.development.optimize import Solver, minimize


class Surface(ABC):
    """Points x (points, d) begin with the clock's coordinates. Rows run over all `responses` in turn."""

    memory: int
    tolerance: float
    rough_tolerance: float
    lower: Array
    upper: Array
    places: Array
    """For each mode of `final_strengths`, the number of stronger ones."""

    def __init__(self, clock: Clock, responses: Sequence[Responses], cells: Array) -> None:
        self.clock, self.responses, self.cells = clock, responses, cells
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

    def correlations(self, x: Array) -> Array:
        """r of shape (points, rows)."""
        parts = [
            np.hstack(
                [each.correlations(self.predictions(x[part], k)) for k, each in enumerate(self.responses)]
            )
            for part in self.batches(len(x))
        ]
        return np.vstack(parts)

    def clock_losses(self, x: Array) -> Array:
        """`row_losses`, for points that differ in their clocks alone."""
        return self.row_losses(x)

    def row_losses(self, x: Array) -> Array:
        return losses(self.correlations(x), self.cells)

    def loss(self, x: Array, weights: Array) -> Array:
        return np.sum(self.row_losses(x) * weights, axis=-1)

    def batches(self, points: int) -> Iterator[slice]:
        return (slice(start, start + self._batch) for start in range(0, points, self._batch))

    def with_clocks(self, x: Array, clocks: Array) -> Array:
        """One point x (d,) with each of these clock coordinates (points, 5) in place of its own."""
        return np.hstack([clocks, np.tile(x[len(NAMES) :], (len(clocks), 1))])

    def scan(self, x: Array, weights: Array, lower: Array, upper: Array) -> Array:
        """The best point among x and a grid of other clocks within these bounds."""
        clocks = np.vstack([x[: len(NAMES)], self.clock.grid(lower, upper)])
        grid = self.with_clocks(x, clocks)
        return grid[np.argmin(self.clock_losses(grid) @ weights)]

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

    def restarts(self, x: Array) -> Array:
        """x, and any points (starts, d) that predict much the same but may lead to another minimum."""
        return x[None]

    def refit(self, x: Array, weights: Array) -> Array:
        """The minima (fits, d) nearest to one point x."""
        return minimize(self, np.tile(x, (len(weights), 1)), weights, self.lower, self.upper, self.tolerance)[
            0
        ]
