"""Profile and bootstrap intervals, both calibrated by the spread between people."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from cogfit.arrays import Array, Indices, Mask
from cogfit.fit.development.design import DevelopmentDesign
from cogfit.fit.development.objective import Objective
from cogfit.fit.development.parameters import TAU_SD
from cogfit.fit.development.sampling import Sampling
from cogfit.parallel import Workers
from cogfit.stats.intervals import LEVEL, t_test
from cogfit.stats.optimize import minimize

# Profile intervals, calibrated by the spread between people.
#
# Pin one coordinate and refit the rest. The loss rises by Δ, the sum of each person's share. Near the
# optimum Δ = Hδ²/2 and its standard error over people is δ√J, so 2Δ/SE is the sandwich statistic δH/√J. A
# value is rejected if that exceeds Student's t and if the plain likelihood ratio rejects it too. The ends of
# the range are no longer near, so to rule them out Δ/SE itself must be significant (Vuong 1989).


OFFSETS = 0.01 * 3.0 ** np.arange(7)
FAR = 0.2
"""Beyond this offset the other coordinates are searched afresh."""
BETTER = 0.2
RESTARTS = 2


@dataclass(frozen=True, eq=False)
class ProfileSide:
    """One coordinate pinned further and further to one side, the last time at its bound.

    `points` (steps, d) begins with the optimum. `rejection` is above 1 where the value is rejected.
    """

    coordinate: int
    points: Array
    rejection: Array

    @property
    def open(self) -> bool:
        """Whether the data allow the bound."""
        return bool(self.rejection[-1] <= 1)

    @property
    def end(self) -> float:
        """The furthest value that is not rejected."""
        values, last = self.points[:, self.coordinate], int(np.flatnonzero(self.rejection <= 1)[-1])
        return float(np.interp(1, self.rejection[last : last + 2], values[last : last + 2]))


def profiled(objective: Objective, x: Array, sampling: Sampling) -> tuple[Array, list[ProfileSide]]:
    """The lower and the upper side of each free coordinate, and the optimum, which they may improve on."""
    ladders, free = [], objective.parameters.free
    for _ in range(RESTARTS + 1):
        ladders = [
            _ladder(objective, x, int(j), bound[j])
            for j in free
            for bound in (objective.lower, objective.upper)
        ]
        if not ladders:
            return x, []
        coordinates = np.repeat(free, 2)
        counts = [len(ladder) for ladder in ladders]
        points = _pinned(objective, x, sampling.full, np.repeat(coordinates, counts), np.concatenate(ladders))
        rises = objective.row_losses(points) - objective.row_losses(x[None])
        if (rises @ sampling.full).min() > -BETTER:
            break
        better = points[np.argmin(rises @ sampling.full), None]
        x = minimize(objective, better, sampling.full, objective.lower, objective.upper, objective.tolerance)[
            0
        ][0]
    ends = np.cumsum(counts)
    rejected = rejection(rises, sampling, np.isin(np.arange(len(points)), ends - 1))
    parts = zip(coordinates, np.split(points, ends[:-1]), np.split(rejected, ends[:-1]), strict=True)
    sides = [ProfileSide(int(j), np.vstack([x, path]), np.append(0, each)) for j, path, each in parts]
    return x, _refined(objective, x, sampling, sides)


def _ladder(objective: Objective, x: Array, coordinate: int, bound: float) -> Array:
    span = bound - x[coordinate]
    unit = min(objective.upper[coordinate] - objective.lower[coordinate], 1)
    offsets = unit * OFFSETS
    return np.append(x[coordinate] + np.sign(span) * offsets[offsets < abs(span)], bound)


def _pinned(objective: Objective, x: Array, weights: Array, coordinates: Indices, values: Array) -> Array:
    lower, upper = np.tile(objective.lower, (len(values), 1)), np.tile(objective.upper, (len(values), 1))
    rows = np.arange(len(values))
    lower[rows, coordinates] = upper[rows, coordinates] = values
    starts = np.clip(x, lower, upper)
    for row in np.flatnonzero(np.abs(values - x[coordinates]) > FAR):
        starts[row] = objective.scan(starts[row], weights, lower[row], upper[row])
    crawls = objective.memory > 0  # without the exact curvature, hopeless values take hundreds of steps
    floor = float(objective.loss(x[None], weights)[0]) if crawls else None
    return minimize(objective, starts, weights, lower, upper, objective.tolerance, floor)[0]


def rejection(rises: Array, sampling: Sampling, at_bound: Mask | bool) -> Array:
    """Above 1 for the points whose `rises` (points, rows) in loss rule them out."""
    rise = np.maximum(rises @ sampling.full, 0)
    variance, dof = sampling.variance(rises)
    statistic, tail = rise / (np.sqrt(variance) + 1e-12), (1 + LEVEL) / 2
    people = np.where(
        at_bound, statistic / special.stdtrit(dof, LEVEL), 2 * statistic / special.stdtrit(dof, tail)
    )
    return np.minimum(people, np.sqrt(2 * rise) / special.ndtri(tail))


def _refined(
    objective: Objective, x: Array, sampling: Sampling, sides: list[ProfileSide]
) -> list[ProfileSide]:
    """Add a point where each side seems to cross."""
    closed = [k for k, side in enumerate(sides) if not side.open]
    if not closed:
        return sides
    coordinates = np.array([sides[k].coordinate for k in closed])
    points = _pinned(objective, x, sampling.full, coordinates, np.array([sides[k].end for k in closed]))
    rejected = rejection(objective.row_losses(points) - objective.row_losses(x[None]), sampling, False)
    refined = list(sides)
    for k, j, point, value in zip(closed, coordinates, points, rejected, strict=True):
        place = int(np.flatnonzero(sides[k].rejection <= 1)[-1]) + 1
        refined[k] = ProfileSide(
            j, np.insert(sides[k].points, place, point, axis=0), np.insert(sides[k].rejection, place, value)
        )
    return refined


REFITS_A_TASK = 50


@dataclass(frozen=True)
class EqualityTest:
    """A Wald test that data sets, each fitted alone, have the same free learning parameters."""

    statistic: float
    dof: tuple[int, float]
    p: float


def refits(objective: Objective, x: Array, weights: Array, workers: Workers) -> Array:
    """The minimum (resamples, d) for each row of weights."""
    tasks = [weights[start : start + REFITS_A_TASK] for start in range(0, len(weights), REFITS_A_TASK)]
    return np.vstack([x[None][:0], *workers.map(partial(objective.refit, x), tasks, "development refits")])


def spread_interval(estimate: Array, samples: Array, sampling: Sampling) -> tuple[Array, Array]:
    """estimate ± t × the standard error that the `samples` (resamples, ...) give. NaN without samples."""
    if len(samples) < 2:
        return estimate * np.nan, estimate * np.nan
    test = t_test(estimate, sampling.inflation * samples.var(axis=0, ddof=1), sampling.dof)
    return test.low, test.high


def sharing(
    design: DevelopmentDesign,
    sampling: Sampling,
    objective: Objective,
    joint: Array,
    weights: Array,
    workers: Workers,
) -> EqualityTest | None:
    """The same resamples serve every data set, so people who are in several are allowed for."""
    free = objective.parameters.free[objective.parameters.free != TAU_SD]
    size = len(free) * (len(design.names) - 1)
    if not size or len(weights) <= size + 1 or sampling.dof <= size:
        return None
    owner = np.repeat([each.name for each in design.series], [len(each) for each in sampling.values])
    alone = []
    for name in design.names:
        x = objective.optimum_from(joint[None], sampling.full * (owner == name))
        alone.append(np.vstack([x, refits(objective, x, weights * (owner == name), workers)])[:, free])
    contrasts = np.hstack([other - alone[0] for other in alone[1:]])
    covariance = sampling.inflation * np.atleast_2d(np.cov(contrasts[1:].T)) + 1e-8 * np.eye(size)
    dof = min(sampling.dof, len(weights) - 1)
    statistic = contrasts[0] @ np.linalg.solve(covariance, contrasts[0]) * (dof - size + 1) / (dof * size)
    return EqualityTest(
        float(statistic), (size, dof - size + 1), float(special.fdtrc(size, dof - size + 1, statistic))
    )
