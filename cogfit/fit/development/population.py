"""People who differ in pace: ln τ is normal over people, and is integrated out of each person's likelihood.

A person whose τ is e^d times the median is at the stage that the median person reaches in e^−d of the time.
So one table of each response's correlation with every stage serves for all people and all d.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cogfit.arrays import Array, Indices
from cogfit.fit.development.intervals import ProfileSide, rejection
from cogfit.fit.development.objective import KnownModes
from cogfit.fit.development.parameters import TAU
from cogfit.fit.development.sampling import People, Sampling
from cogfit.models.scaled_normal import BATCH_NUMBERS, LEAST_NOISE, correlation_losses
from cogfit.stats.intervals import Interval, t_test
from cogfit.stats.optimize import minimize
from cogfit.stats.population import normal_log_weights, posterior_intervals

STAGE_STEP = 0.02
"""The step of the table in ln time. It is read by cubic interpolation."""
REACH = 4.5
EVEN_STEP, EVEN_GAPS = 0.035, (0.04, 0.5)
"""The step of the even grid in ln τ, and its limits in SDs."""
FINE = 3
MOST_CELLS = 200
"""No response counts as more cells than this. More would magnify the errors of integration, and add little:
its person's pace is then known far better than people's spread."""
ZOOM = np.linspace(-2.7, 2.7, 19)
NARROWING = 0.35
"""A person's own grid is no narrower than this share of the step before."""
NEGLIGIBLE = 0.05
"""Below this SD of ln τ, people are given one τ."""
SPREADS = np.geomspace(0.01, 2.5, 16)
POINTS_A_BATCH, MOST_STEPS = 13, 15


class VariedPeople(KnownModes):
    """`alike`, with its last coordinate, the SD of ln τ, free within `limits`.

    A row's loss is its share of its person's marginal loss, and its correlation is the one with that loss.
    So a model pays for the freedom of each person's τ, and can be compared with one that has none.
    With `ageless`, every response is taken to be from that one age.
    """

    fineness = 1
    """The even grid's step is divided by this."""
    step = 0.04
    """Of finite differences. It is long, to step over the small errors of integration."""

    def __init__(
        self,
        alike: KnownModes,
        people: Indices,
        limits: Sequence[float] | Array,
        ageless: float | None = None,
    ) -> None:
        vars(self).update(vars(alike))
        self.alike, self.people, self.ageless = alike, people, ageless
        self.parameters = alike.parameters.with_spread(limits)
        self.lower, self.upper = self.parameters.lower, self.parameters.upper
        self.tolerance = self.rough_tolerance = 0.05
        self.cells = np.minimum(alike.cells, MOST_CELLS)
        self._zooms = 1 + int(np.bincount(people, self.cells).max() > 300)
        self._ends = np.cumsum([len(each) for each in self.responses])[:-1]
        members = sparse.eye_array(people.max() + 1, format="csr")[people].T
        self._members = None if np.array_equal(people, np.arange(len(people))) else members
        self._visits = np.bincount(people)[people]

    def like(self, alike: KnownModes, most: float = np.inf) -> "VariedPeople":
        """Another model of the same people, whose SD is no more than `most` if it is free."""
        return VariedPeople(
            alike, self.people, (self.lower[-1], np.clip(most, self.lower[-1], self.upper[-1]))
        )

    def follows_time(self, x: Array, sampling: Sampling) -> bool:
        """Whether later responses are at later stages, each stage being read from its response alone.

        People who differ in stage but never change would otherwise pass for people who differ in pace.
        """
        ages = sampling.times[np.isfinite(sampling.times) & (sampling.times > 0)]
        blind = VariedPeople(self.alike, np.arange(len(self.cells)), (0, np.inf), float(np.median(ages)))
        nodes, _, posterior, _ = blind._integrated(with_spreads(x, [np.hypot(x[-1], np.log(ages).std())]))
        stages, ranks = -np.sum(nodes * posterior, axis=-1)[:, 0], pd.Series(sampling.times).rank().to_numpy()
        products = (stages - stages.mean()) * (ranks - ranks.mean())
        return bool(t_test(products.sum(), *sampling.variance(products)).low > 0)

    def mode_weights(self, x: Array, index: int, times: Array) -> Array:
        return self.alike.mode_weights(x, index, times)

    def predictions(self, x: Array, index: int, times: Array | None = None) -> Array:
        """Those of the median person."""
        return self.alike.predictions(x, index, times)

    def expected(self, x: Array, index: int) -> Array:
        onset, each = self.parameters.timescale(x[None])[2][0], self.responses[index]
        mean, grid = np.zeros((len(each.times), len(each.ones))), np.linspace(-3.5, 3.5, 57)
        for node, share in zip(grid, np.exp(normal_log_weights(grid, 0.0, 1.0)), strict=True):
            times = onset + (each.times - onset) * np.exp(-x[-1] * node)
            mean += share * each.unit(self.predictions(x[None], index, times)[0])
        return mean

    def half_times(self, x: Array) -> Array:
        return self.alike.half_times(x)

    def row_losses(self, x: Array) -> Array:
        if len(x) > 1 and (x == x[0]).all():  # refits share their start
            return np.repeat(self._row_losses(x[:1]), len(x), axis=0)
        parts = np.array_split(x, -(-len(x) // POINTS_A_BATCH))
        return np.vstack([self._row_losses(part) for part in parts])

    def _row_losses(self, x: Array) -> Array:
        """−ln ∫ e^−loss = the posterior mean of the loss, plus the posterior's divergence from the prior."""
        _, losses, posterior, marginal = self._integrated(x)
        if self._members is None:
            return marginal.T
        mean = np.einsum("rpk,rpk->rp", losses, posterior[self.people])
        return (mean + (marginal - self._members @ mean)[self.people] / self._visits[:, None]).T

    def correlations(self, x: Array) -> Array:
        unexplained = np.exp(2 * self.row_losses(x) / self.cells)
        return np.sqrt(np.clip(1 + LEAST_NOISE - unexplained, 0, 1))

    def held_out(self, x: Array, sampling: Sampling) -> Array:
        return self.correlations(x)[sampling.folds.argmin(axis=0), np.arange(len(self.cells))]

    def _integrated(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """Each person's nodes (people, points, nodes) in SDs from the median, each row's loss at them, their
        posterior weights, and the person's marginal loss (people, points).

        A response in mid-transition fixes a person's pace to within 1%, which an even grid can find but not
        resolve. So each person also gets a grid that is dense at their posterior mean, and its integral takes
        over from the even grid's as the posterior narrows.
        """
        stages, sd = [self._stages(x, index) for index in range(len(self.responses))], x[:, -1:]

        def integral(nodes: Array, log_gaps: Array) -> tuple[Array, Array, Array]:
            own = nodes if nodes.ndim == 2 else nodes[self.people]
            shifts = np.broadcast_to(np.clip(own, -REACH, REACH) * sd, (len(self.cells), *own.shape[-2:]))
            r = np.concatenate(
                [stage(shift) for stage, shift in zip(stages, np.split(shifts, self._ends), strict=True)]
            )
            losses = totals = correlation_losses(r, self.cells[:, None, None])
            if self._members is not None:
                totals = (self._members @ losses.reshape(len(r), -1)).reshape(-1, *r.shape[1:])
            joint = (log_gaps - nodes**2 / 2) - totals
            top = joint.max(axis=-1, keepdims=True)
            posterior = np.exp(np.maximum(joint - top, -60))
            total = posterior.sum(axis=-1, keepdims=True)
            return losses, posterior / total, np.log(2 * np.pi) / 2 - (top + np.log(total))[..., 0]

        gap = np.clip(EVEN_STEP / (np.abs(sd) + 1e-12), *EVEN_GAPS) / self.fineness
        half = int(REACH / gap.min())
        nodes = gap * np.arange(-half, half + 1)
        losses, posterior, marginal = integral(nodes, np.log(gap))
        for _ in range(self._zooms):
            mean = np.sum(posterior * nodes, axis=-1, keepdims=True)
            variance = np.sum(posterior * (nodes - mean) ** 2, axis=-1, keepdims=True)
            unresolved, width = (
                np.exp(-((variance / gap**2)[..., 0] ** 2)),
                np.sqrt(variance + (NARROWING * gap) ** 2),
            )
            nodes, gap = mean + width * np.sinh(ZOOM), width * (ZOOM[1] - ZOOM[0])
            losses, posterior, closer = integral(nodes, np.log(gap) + np.log(np.cosh(ZOOM)))
            marginal += unresolved * (closer - marginal)
        return nodes, losses, posterior, marginal

    def _stages(self, x: Array, index: int) -> Callable[[Array], Array]:
        """For one series, r (rows, points, nodes) as a function of each person's ln τ less the median's."""
        each, (shapes, log_tau, onset) = self.responses[index], self.parameters.timescale(x)
        shape = pd.factorize(np.array([row.tobytes() for row in shapes], dtype=object))[0]
        shapes = shapes[np.unique(shape, return_index=True)[1]]
        times = np.full(len(each), self.ageless) if self.ageless else each.times[each.time_of]
        timed = np.isfinite(times)
        ages = np.where(timed, times, times[timed].max(initial=1e-300))
        elapsed = np.maximum(ages[:, None] - onset, 1e-4 * np.abs(ages).max() + 1e-300)
        place, reach = (np.log(elapsed) - log_tau) / STAGE_STEP, REACH * np.abs(x[:, -1]) / STAGE_STEP
        lattice = np.arange(np.floor((place - reach).min()) - 2, (place + reach).max() + 3)
        stages = np.append(np.exp(lattice * STAGE_STEP), np.inf)
        parts = np.array_split(
            stages, min(1 + len(shapes) * len(stages) * len(each.ones) // BATCH_NUMBERS, len(stages))
        )
        table = np.concatenate([self._correlations(shapes, index, part) for part in parts], axis=-1)
        table[~timed] = table[~timed, :, -1:]
        start = (np.arange(len(table))[:, None] * len(shapes) + shape) * len(stages)
        place, flat = (place - lattice[0] + start)[..., None], table.ravel()
        # Catmull–Rom, as the coefficients of a cubic for each step of the table.
        a, b, c, d = flat[:-3], flat[1:-2], flat[2:-1], flat[3:]
        terms = (3 * (b - c) + d - a) / 2, a - 2.5 * b + 2 * c - d / 2, (c - a) / 2, b

        def at(shifts: Array) -> Array:
            where = place - shifts / STAGE_STEP
            below = where.astype(np.intp)
            where -= below
            below -= 1
            r = terms[0].take(below)
            for term in terms[1:]:
                r *= where
                r += term.take(below)
            return r

        return at

    def _correlations(self, shapes: Array, index: int, stages: Array) -> Array:
        """Of shape (rows, shapes, stages)."""
        f = self.alike.predictions(shapes, index, stages)
        r = self.responses[index].timeless.correlations(f.reshape(-1, 1, f.shape[-1]))
        return r.T.reshape(-1, len(shapes), len(stages))

    def coarse_grid(self, spread: float) -> Array:
        return with_spreads(self.parameters.grid(self.lower, self.upper, coarse=True), [spread])

    def optimum_from(self, starts: Array, weights: Array) -> Array:
        """The minimum that is reached from the best of these points."""
        starts = np.clip(starts, self.lower, self.upper)
        best = starts[np.argmin(self.row_losses(starts) @ weights)]
        return minimize(self, best[None], weights, self.lower, self.upper, self.tolerance, steps=MOST_STEPS)[
            0
        ][0]

    def refit(self, x: Array, weights: Array, rough: bool = False) -> Array:
        """One Newton step from the optimum x, which for a resample or a fold is all but the whole way.

        `rough` fits, to folds, are few and may lie further off, so their steps are checked against the loss.
        """
        starts = np.tile(x, (len(weights), 1))
        if rough:
            return minimize(self, starts, weights, self.lower, self.upper, 0, steps=1)[0]
        gradient, solver = self.slope(starts, weights)
        held = ((starts <= self.lower) & (gradient >= 0)) | ((starts >= self.upper) & (gradient <= 0))
        return np.clip(starts - np.clip(solver(gradient, held), -1, 1), self.lower, self.upper)

    def sides(self, x: Array, sampling: Sampling) -> list[ProfileSide]:
        """The profiles of the loss's quadratic approximation at its optimum x, which cost a tenth of the true
        ones. As with those, the wider of the sandwich's and the likelihood's intervals is taken."""
        free, axes = self.parameters.free, np.eye(len(x))
        solver = self.slope(x[None], sampling.full[None])[1]
        inverse = np.vstack([solver(axis[None], (self.lower == self.upper)[None]) for axis in axes])
        ahead, behind = (self.row_losses(x + sign * self.step * axes[free]) for sign in (1, -1))
        variance, dof = sampling.variance(inverse[:, free] @ (ahead - behind) / (2 * self.step))
        reach = t_test(0, np.maximum(variance, np.diag(inverse)), dof).high
        found = []
        for j in free[:-1] if free[-1] == len(x) - 1 else free:
            for bound in (self.lower[j], self.upper[j]):
                end = np.clip(x + (bound - x[j]) * inverse[j] / inverse[j, j], self.lower, self.upper)
                found.append(
                    ProfileSide(int(j), np.array([x, end]), np.array([0, abs(bound - x[j]) / reach[j]]))
                )
        return found

    def own_taus(self, x: Array) -> Array:
        """Each person's τ and its interval, of shape (people, 3)."""
        nodes, _, posterior, _ = (each[:, 0] for each in self._integrated(x[None]))
        logs = self.parameters.timescale(x[None])[1][0] + x[-1] * nodes
        joint = np.log(posterior)[..., None]
        return np.vstack([posterior_intervals(*each) for each in zip(logs, joint, strict=True)])


class MeanOfPeople(KnownModes):
    """`alike`, for responses that are each a mean over many people. The last coordinate is the SD of ln τ."""

    nodes = np.linspace(-2.5, 2.5, 21)

    def __init__(self, alike: KnownModes, limits: Sequence[float]) -> None:
        vars(self).update(vars(alike))
        self.alike, self.parameters = alike, alike.parameters.with_spread(limits)
        self.lower, self.upper = self.parameters.lower, self.parameters.upper

    def predictions(self, x: Array, index: int, times: Array | None = None) -> Array:
        shares, each = np.exp(normal_log_weights(self.nodes, 0.0, 1.0)), self.responses[index]
        shifted = (x + node * x[:, -1:] * np.eye(x.shape[1])[TAU] for node in self.nodes)
        parts = (each.unit(self.alike.predictions(points, index, times)) for points in shifted)
        return np.asarray(sum(share * part for share, part in zip(shares, parts, strict=True)))


def with_spreads(x: Array, spreads: Sequence[float] | Array) -> Array:
    """The points x (..., d), each with each of these SDs of ln τ."""
    points = np.repeat(np.atleast_2d(x), len(spreads), axis=0)
    points[:, -1] = np.resize(spreads, len(points))
    return points


@dataclass(frozen=True, eq=False)
class Spread:
    """The fit in which people differ, the SD of ln τ, and whether that is large and clear enough to use."""

    population: VariedPeople
    x: Array
    sd: Interval
    matters: bool


def fit_spread(alike: KnownModes, x: Array, sampling: People, limits: Array) -> Spread:
    """From x, the optimum with one τ for all, and from a coarse grid, since a wide spread misleads that."""
    population, full = VariedPeople(alike, sampling.units.of_row, limits), sampling.full
    starts = np.vstack([with_spreads(x, SPREADS[:-3:2]), population.coarse_grid(0.7)[::2]])
    starts = np.clip(starts, population.lower, population.upper)
    x = starts[np.argmin(population.row_losses(starts) @ full)]
    if x[-1] > NEGLIGIBLE / 2:
        x = population.optimum_from(x[None], full)
    near = x[-1] * np.geomspace(0.6, 1.67, 7) if x[-1] > NEGLIGIBLE / 2 else ()
    spreads = np.unique(np.clip([0, *SPREADS[0.12 + 3 * x[-1] > SPREADS], *near], *limits))
    losses = population.row_losses(with_spreads(x, spreads))
    best = int(np.argmin(losses @ full))
    if best == len(spreads) - 1 or rejection(losses[-1:] - losses[best], sampling, False)[0] <= 1:
        spreads = np.unique(np.clip([*spreads, *SPREADS], *limits))
        losses = population.row_losses(with_spreads(x, spreads))
        best = int(np.argmin(losses @ full))
    rejected = rejection(losses - losses[best], sampling, False)
    low, high = (_crossing(spreads[side], rejected[side]) for side in (np.s_[best::-1], np.s_[best:]))
    sd = Interval(float(spreads[best]), low, high)
    matters = bool(limits[0] > 0 or (low > 0 and sd.estimate >= NEGLIGIBLE))
    if matters:  # the estimate and its curvature need more precision than a search does
        population.fineness = FINE
        x = minimize(population, x[None], full, population.lower, population.upper, 0.05, steps=2)[0][0]
        sd = Interval(float(x[-1]), min(low, x[-1]), max(high, x[-1]))
    return Spread(population, x, sd, matters)


def _crossing(values: Array, rejected: Array) -> float:
    """Where `rejected` first passes 1, or else the last value."""
    first = int(np.argmax(rejected > 1))
    return float(
        np.interp(1, rejected[first - 1 : first + 1], values[first - 1 : first + 1]) if first else values[-1]
    )
