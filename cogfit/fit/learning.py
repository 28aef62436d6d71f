"""Fitting a learner to many people, over whom the logarithm of one parameter (as a rule τ) is normal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import logsumexp, softmax

from cogfit.arrays import Array, Indices, Mask
from cogfit.models import Learner
from cogfit.models.choices import LearningTask
from cogfit.parallel import SERIAL, Workers
from cogfit.stats.coordinates import Coordinates
from cogfit.stats.intervals import WIDEST, Interval, TTest, t_test
from cogfit.stats.optimize import Solver, inverse_curvature, minimize
from cogfit.stats.population import COARSE_POINTS, normal_log_weights, posterior_intervals, refined_grid
from cogfit.stats.units import Units

MEDIAN, SPREAD, SHARED = 0, 1, slice(2, None)
SPREAD_RANGE = (0.01, 5.0)
REFINEMENTS = 4

STEP, CURVATURE_STEP = 1e-5, 2e-3
FOLDS = 5


class Population:
    """The marginal loss of each person. A point is ln median, ln SD, and then the parameters that all
    share."""

    memory = 6

    def __init__(
        self, tasks: Sequence[LearningTask], learner: Learner, people: int, grid: Array | None = None
    ) -> None:
        self.tasks, self.learner, self.people = tasks, learner, people
        ranges = {**tasks[0].likelihood.parameters, **learner.parameters}
        ranges[spread := f"{learner.varies}_sd"] = SPREAD_RANGE
        self.coordinates = Coordinates(
            {k: ranges[k] for k in (learner.varies, spread, *learner.parameters, *ranges)}
        )
        ends = self.coordinates.lower[MEDIAN], self.coordinates.upper[MEDIAN]
        self.grid = np.linspace(ends[0] - 2, ends[1] + 2, COARSE_POINTS) if grid is None else grid
        self._responses = [task.responses(learner, people) for task in tasks]
        self._predicted: tuple[list[float], list[Array]] | None = None
        self._known: dict[bytes, Array] = {}

    def setting(self, x: Array) -> dict[str, float]:
        return {name: float(value) for name, value in self.coordinates.values(x).items()}

    def predictions(self, x: Array) -> list[Array]:
        """Each task's ŷ (grid, options, cells). The last are kept, as the response rule does not change
        them."""
        setting = self.setting(x)
        own = {name: setting[name] for name in self.learner.parameters if name != self.learner.varies}
        if self._predicted is None or self._predicted[0] != list(own.values()):
            learner = self.learner.at(own | {self.learner.varies: np.exp(self.grid)[:, None, None, None]})
            self._predicted = list(own.values()), [task.predict(learner) for task in self.tasks]
        return self._predicted[1]

    def log_weights(self, x: Array) -> Array:
        return normal_log_weights(self.grid, x[MEDIAN], np.exp(x[SPREAD]))

    def joint(self, x: Array) -> Array:
        """ln P(a person's responses and their place on the grid), of shape (grid, people)."""
        if (key := x[SHARED].tobytes()) not in self._known:
            pairs = zip(self._responses, self.predictions(x), strict=True)
            self._known = dict(list(self._known.items())[-12:])
            self._known[key] = np.sum([each.losses(f, self.setting(x)) for each, f in pairs], axis=0)
        return self.log_weights(x)[:, None] - self._known[key]

    def row_losses(self, x: Array) -> Array:
        return -logsumexp(self.joint(x), axis=0)

    def row_slopes(self, x: Array) -> Array:
        """Each person's gradient, of shape (coordinates, people)."""
        slopes, here = np.zeros((len(x), self.people)), self.row_losses(x)
        for k in self.coordinates.free[
            ::-1
        ]:  # the response rule comes first, while the predictions are at hand
            slopes[k] = (self.row_losses(x + STEP * np.eye(len(x))[k]) - here) / STEP
        return slopes

    def loss(self, x: Array, weights: Array) -> Array:
        return np.array([self.row_losses(point) @ w for point, w in zip(x, weights, strict=True)])

    def slope(self, x: Array, weights: Array) -> tuple[Array, Solver]:
        """The curvature is taken from the outer products of people's gradients."""
        slopes = np.array([self.row_slopes(point) for point in x])
        weighed = slopes * weights[:, None]
        curvature = weighed @ slopes.swapaxes(1, 2) + 0.1 * np.eye(x.shape[1])
        return weighed.sum(axis=2), lambda g, held: (inverse_curvature(curvature, held) @ g[..., None])[
            ..., 0
        ]

    def fit(self, start: Array, weights: Array, tolerance: float = 0.01) -> Array:
        """The minimum nearest to `start` for each row of `weights` (fits, people)."""
        starts, bounds = np.tile(start, (len(weights), 1)), (self.coordinates.lower, self.coordinates.upper)
        return minimize(self, starts, weights, *bounds, tolerance)[0]

    def refined(self, x: Array) -> "Population":
        grid = refined_grid(self.grid, self.joint(x), x[MEDIAN], np.exp(x[SPREAD]))
        return Population(self.tasks, self.learner, self.people, grid)

    def simulate(self, x: Array, rng: np.random.Generator) -> list[Indices]:
        """Each task's choices by new people, who meet the same trials."""
        place = rng.choice(len(self.grid), self.people, p=np.exp(self.log_weights(x)))
        return [
            task.likelihood.simulate(
                f[place[task.person], :, task.cell_of(self.learner)].T, self.setting(x), rng
            )
            for task, f in zip(self.tasks, self.predictions(x), strict=True)
        ]

    def start(self) -> Array:
        """The best of a grid over the learner's own parameters, two gains and the median."""
        names, lower, upper = self.coordinates.names, self.coordinates.lower, self.coordinates.upper
        own = Coordinates({k: v for k, v in self.learner.parameters.items() if k != self.learner.varies})
        points = []
        for values in own.grid(6):
            for gain in (3, 10):
                usual = {"gain": np.log(gain), "lapse": np.log(0.05)} | dict(
                    zip(own.names, values, strict=True)
                )
                points += [
                    np.clip([median, 0, *map(usual.__getitem__, names[SHARED])], lower, upper)
                    for median in self.grid[::2]
                ]
        return min(points, key=lambda point: self.row_losses(point).sum())


@dataclass(frozen=True, eq=False)
class LearnerFit:
    """The best point `x`, and each person's log likelihood under a fit that did not see them."""

    population: Population
    x: Array
    held_out: Array

    @cached_property
    def posterior(self) -> Array:
        """Of shape (grid, people)."""
        return softmax(self.population.joint(self.x), axis=0)

    @cached_property
    def at_bound(self) -> Mask:
        coordinates = self.population.coordinates
        return (self.x < coordinates.lower + 1e-6) | (self.x > coordinates.upper - 1e-6)

    @cached_property
    def _uncertainty(self) -> tuple[Array, Array]:
        """The inverse of the loss's curvature, and each person's gradient."""
        slopes, curvature = self.population.row_slopes(self.x), np.zeros((len(self.x), len(self.x)))
        for k in np.flatnonzero(~self.at_bound):
            moved = self.population.row_slopes(self.x + CURVATURE_STEP * np.eye(len(self.x))[k])
            curvature[k] = (moved - slopes).sum(axis=1) / CURVATURE_STEP
        return inverse_curvature((curvature + curvature.T)[None] / 2, self.at_bound[None])[0], slopes

    def interval(self, quantity: Callable[[Array], Array]) -> TTest:
        """Of a smooth function of the point, by the delta method. The variance is the sandwich estimate over
        people, or the likelihood's own where that is larger, as it is along a ridge."""
        here, (inverse, slopes) = quantity(self.x), self._uncertainty
        change = np.stack(
            [(quantity(self.x + STEP * step) - here) / STEP for step in np.eye(len(self.x))], -1
        )
        sandwich, dof = Units.each(self.population.people).variance(change @ inverse @ slopes)
        return t_test(here, np.maximum(sandwich, np.sum(change @ inverse * change, axis=-1)), dof)

    def parameters(self) -> dict[str, tuple[Interval, str]]:
        """Each parameter with its interval, and why it is not identified, or "fixed", or ""."""
        coordinates, test = self.population.coordinates, self.interval(lambda x: x)
        ends = np.clip([test.estimate, test.low, test.high], coordinates.lower, coordinates.upper)
        found = {}
        for k, (name, values) in enumerate(coordinates.values(ends).items()):
            if k not in coordinates.free or self.at_bound[k]:
                found[name] = (
                    Interval(values[0]),
                    "at the bound of its range" if k in coordinates.free else "fixed",
                )
            elif test.low[k] < coordinates.lower[k] or test.high[k] > coordinates.upper[k]:
                found[name] = Interval(values[0]), "its interval reaches the bound of its range"
            elif name in (coordinates.names[MEDIAN], "gain") and values[2] > WIDEST * values[1]:
                found[name] = Interval(values[0]), f"its interval spans more than a factor of {WIDEST:g}"
            else:
                found[name] = Interval(*values), ""
        return found

    def by_person(self) -> Array:
        return posterior_intervals(self.population.grid, self.population.joint(self.x))


def people_of_tasks(tasks: Sequence[LearningTask]) -> Units:
    """People, in strata by the first block that they did, if those are all large enough to fill the folds."""
    first = np.zeros(max(task.person.max() for task in tasks) + 1, dtype=np.intp)
    for k, task in reversed(list(enumerate(tasks))):
        first[task.person] = k
    strata = [np.flatnonzero(first == k) for k in np.unique(first)]
    return Units.each(len(first), strata if min(map(len, strata)) >= FOLDS else None)


def fit_learner(tasks: Sequence[LearningTask], fold: Indices, learner: Learner) -> LearnerFit:
    """Fit everybody on a coarse grid and then on finer ones, and refit without each `fold` of people."""
    everybody, population = np.ones((1, len(fold))), Population(tasks, learner, len(fold))
    x = population.fit(population.start(), everybody, tolerance=0.1)[0]
    for _ in range(REFINEMENTS):
        population = population.refined(x)
        x[SPREAD] = max(x[SPREAD], np.log(population.grid[1] - population.grid[0]))
        x = population.fit(x, everybody, tolerance=0.002)[0]
        wanted, grid = population.refined(x).grid, population.grid
        margin = (grid[-1] - grid[0]) / 8
        if (
            wanted[1] - wanted[0] > 0.8 * (grid[1] - grid[0])
            and grid[0] - margin < wanted[0] < wanted[-1] < grid[-1] + margin
        ):
            break
    refits = population.fit(x, 1.0 * (fold != np.arange(fold.max() + 1)[:, None]))
    losses = np.array([population.row_losses(point) for point in refits])
    return LearnerFit(population, x, -losses[fold, np.arange(len(fold))])


def fit_learners(
    tasks: Sequence[LearningTask],
    learners: Sequence[Learner],
    rng: np.random.Generator,
    workers: Workers = SERIAL,
) -> dict[str, LearnerFit]:
    """All on the same folds of people."""
    fits = workers.map(
        partial(fit_learner, tasks, people_of_tasks(tasks).folds(FOLDS, rng)), learners, "Learners"
    )
    return {learner.name: fit for learner, fit in zip(learners, fits, strict=True)}


def held_out_total(by_person: Array) -> TTest:
    """The sum over people, with its interval."""
    return t_test(by_person.sum(), *Units.each(len(by_person)).variance(by_person))
