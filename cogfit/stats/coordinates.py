"""Parameters with bounds, as the coordinates that the optimiser moves in."""

import itertools
from collections.abc import Mapping

import numpy as np

from cogfit.arrays import Array


class Coordinates:
    """A parameter whose range is positive is fitted as its logarithm. One that is a number stays fixed."""

    def __init__(self, ranges: Mapping[str, float | tuple[float, float]]) -> None:
        self.names = tuple(ranges)
        ends = np.array([np.broadcast_to(each, 2) for each in ranges.values()], dtype=float).reshape(-1, 2)
        self.logged = ends[:, 0] > 0
        ends[self.logged] = np.log(ends[self.logged])
        self.lower, self.upper = ends.T
        self.free = np.flatnonzero(self.lower < self.upper)

    def values(self, x: Array) -> dict[str, Array]:
        """Each parameter in its own units, from points x (..., parameters)."""
        return {name: np.exp(x[..., k]) if self.logged[k] else x[..., k] for k, name in enumerate(self.names)}

    def grid(self, points: int) -> Array:
        """About so many points (points, parameters), spread evenly inside the bounds."""
        steps = max(int(points ** (1 / max(len(self.free), 1)) + 1e-9), 2)
        shares = (np.arange(steps) + 0.5) / steps
        axes = [
            np.unique(low + shares * (high - low)) for low, high in zip(self.lower, self.upper, strict=True)
        ]
        return np.array(list(itertools.product(*axes)))
