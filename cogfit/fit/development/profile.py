"""Profile intervals, calibrated by the spread between people.

Pin one coordinate and refit the rest. The loss rises by Δ, the sum of each person's share. Near the
optimum Δ = Hδ²/2 and its standard error over people is δ√J, so 2Δ/SE is the sandwich statistic δH/√J. A
value is rejected if that exceeds Student's t and if the plain likelihood ratio rejects it too. The ends of
the range are no longer near, so to rule them out Δ/SE itself must be significant (Vuong 1989).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cogfit.arrays import Array, Indices, Mask
from cogfit.fit.development.optimize import minimize
from cogfit.fit.development.sampling import Sampling
from cogfit.fit.development.surface import Surface
from cogfit.rsa.resampling import LEVEL

OFFSETS = 0.01 * 3.0 ** np.arange(7)
FAR = 0.2
"""Beyond this offset the other coordinates are searched afresh."""
BETTER = 0.2
RESTARTS = 2


@dataclass(frozen=True, eq=False)
class Side:
    """One coordinate pinned further and further to one side, the last time at its bound.

    `points` (steps, d) begins with the optimum. `evidence` is above 1 where the value is rejected.
    """

    coordinate: int
    points: Array
    evidence: Array

    @property
    def open(self) -> bool:
        """Whether the data allow the bound."""
        return bool(self.evidence[-1] <= 1)

    @property
    def end(self) -> float:
        """The furthest value that is not rejected."""
        values, last = self.points[:, self.coordinate], int(np.flatnonzero(self.evidence <= 1)[-1])
        return float(np.interp(1, self.evidence[last : last + 2], values[last : last + 2]))


def profiled(surface: Surface, x: Array, sampling: Sampling) -> tuple[Array, list[Side]]:
    """The lower and the upper side of each free coordinate, and the optimum, which they may improve on."""
    ladders = []
    for _ in range(RESTARTS + 1):
        ladders = [
            _ladder(surface, x, int(j), bound[j])
            for j in surface.clock.free
            for bound in (surface.lower, surface.upper)
        ]
        if not ladders:
            return x, []
        coordinates = np.repeat(surface.clock.free, 2)
        counts = [len(ladder) for ladder in ladders]
        points = _pinned(surface, x, sampling.full, np.repeat(coordinates, counts), np.concatenate(ladders))
        rises = surface.row_losses(points) - surface.row_losses(x[None])
        if (rises @ sampling.full).min() > -BETTER:
            break
        x = surface.refit(points[np.argmin(rises @ sampling.full)], sampling.full[None])[0]
    ends = np.cumsum(counts)
    evidence = _evidence(rises, sampling, np.isin(np.arange(len(points)), ends - 1))
    parts = zip(coordinates, np.split(points, ends[:-1]), np.split(evidence, ends[:-1]), strict=True)
    sides = [Side(int(j), np.vstack([x, path]), np.append(0, each)) for j, path, each in parts]
    return x, _refined(surface, x, sampling, sides)


def _ladder(surface: Surface, x: Array, coordinate: int, bound: float) -> Array:
    span = bound - x[coordinate]
    unit = min(surface.upper[coordinate] - surface.lower[coordinate], 1)
    return np.append(x[coordinate] + np.sign(span) * unit * OFFSETS[unit * OFFSETS < abs(span)], bound)


def _pinned(surface: Surface, x: Array, weights: Array, coordinates: Indices, values: Array) -> Array:
    lower, upper = np.tile(surface.lower, (len(values), 1)), np.tile(surface.upper, (len(values), 1))
    rows = np.arange(len(values))
    lower[rows, coordinates] = upper[rows, coordinates] = values
    starts = np.clip(x, lower, upper)
    for row in np.flatnonzero(np.abs(values - x[coordinates]) > FAR):
        starts[row] = surface.scan(starts[row], weights, lower[row], upper[row])
    crawls = surface.memory > 0  # without the exact curvature, hopeless values take hundreds of steps
    floor = float(surface.loss(x[None], weights)[0]) if crawls else None
    return minimize(surface, starts, weights, lower, upper, surface.tolerance, floor)[0]


def _evidence(rises: Array, sampling: Sampling, at_bound: Mask | bool) -> Array:
    rise = np.maximum(rises @ sampling.full, 0)
    variance, dof = sampling.variance(rises)
    statistic, tail = rise / (np.sqrt(variance) + 1e-12), (1 + LEVEL) / 2
    people = np.where(
        at_bound, statistic / special.stdtrit(dof, LEVEL), 2 * statistic / special.stdtrit(dof, tail)
    )
    return np.minimum(people, np.sqrt(2 * rise) / special.ndtri(tail))


def _refined(surface: Surface, x: Array, sampling: Sampling, sides: list[Side]) -> list[Side]:
    """Add a point where each side seems to cross."""
    closed = [k for k, side in enumerate(sides) if not side.open]
    if not closed:
        return sides
    coordinates = np.array([sides[k].coordinate for k in closed])
    points = _pinned(surface, x, sampling.full, coordinates, np.array([sides[k].end for k in closed]))
    evidence = _evidence(surface.row_losses(points) - surface.row_losses(x[None]), sampling, False)
    refined = list(sides)
    for k, j, point, value in zip(closed, coordinates, points, evidence, strict=True):
        place = int(np.flatnonzero(sides[k].evidence <= 1)[-1]) + 1
        refined[k] = Side(
            j, np.insert(sides[k].points, place, point, axis=0), np.insert(sides[k].evidence, place, value)
        )
    return refined
