"""Fitting a `Population`, and what the fit says: medians, effects, each person's own values, and how well
each person is predicted by the others."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cogfit.arrays import Array
from cogfit.engine.importance import SINGLE, Normal, effective_draws, normalised, resampled
from cogfit.engine.population import STEP, Information, Point, Population, Sample, Values
from cogfit.stats.intervals import LEVEL, WIDEST, Interval, TTest, t_test

FEWEST_ROUNDS, MOST_ROUNDS, OPENING_ROUNDS, LEVEL_ROUNDS = 8, 40, 12, 6
EFFECTIVE_DRAWS, FEWEST_DRAWS, FIRST_DRAWS, MOST_DRAWS = 48, 32, 128, 512
"""A round has as many draws as make so many count in the median person, so that all models are integrated
about equally well."""
FINAL_DRAWS, KEPT_DRAWS = 8, 256
"""The last round has this many times the draws of the others, and so many of them are kept."""
LEAST_WHILE_CLIMBING, LEAST_AT_THE_TOP, NOISY_DRAWS = 0.1, 0.01, 8
"""The least share of the complete information that the curvature is taken to be. It is also at least
 `NOISY_DRAWS` over the effective draws, or steps would magnify the error of sampling."""
LONGEST_STEP, RIDGE_STEP, RIDGE_STEPS, STRIDE = 1.5, 0.6, 4, 1.3
REJECTED, AHEAD = 1.92, 8
"""The fall in log likelihood at the end of a 95% profile interval. A refit goes on until so many more rounds
at its present pace would leave it further down."""


@dataclass(frozen=True, eq=False)
class Climb:
    """Where a fit stands. `gain` is what its last step promised, which is infinite while too few draws
    count. `height` is the log likelihood before that step."""

    population: Population
    point: Point
    proposal: Normal
    draws: int
    effort: float
    gain: float = np.inf
    height: float = -np.inf

    @classmethod
    def start(cls, population: Population, point: Point, effort: float) -> Self:
        return cls(population, point, population.distribution(point), _draws(FIRST_DRAWS, effort), effort)

    def round(self, rng: np.random.Generator, held: Sequence[int] = ()) -> Self:
        population = self.population
        sample = population.sample(self.point, self.proposal, self.draws, rng)
        point, gain = _stepped(sample, held)
        proposal = self.proposal.adapted(sample.z, sample.log_weights(point), population.distribution(point))
        effective = np.median(sample.effective_draws)
        # The logarithm of a mean of few draws is too low, by about half its variance.
        height = np.sum(sample.weighed[1] + 0.5 / sample.effective_draws)
        draws = _draws(self.draws * min(EFFECTIVE_DRAWS / effective, 1.5 / self.effort), self.effort)
        gain = gain if effective > min(self.draws / 32, NOISY_DRAWS) else np.inf
        return replace(self, point=point, proposal=proposal, draws=draws, gain=gain, height=height)

    def to_the_top(self, rng: np.random.Generator, rounds: int) -> Self:
        """Until three steps in a row promise no more than the noise of the draws would. On a flat top that
        noise can be larger, so it also stops when `LEVEL_ROUNDS` stand no higher than those before them."""
        climb, population, calm, heights = self, self.population, 0, list[float]()
        free = len(self.point.coefficients) + len(population._directions)
        noise = 0.1 + free / EFFECTIVE_DRAWS / self.effort + population.people / 200
        for done in range(1, rounds + 1):
            climb = climb.round(rng)
            calm = calm + 1 if climb.gain < noise else 0
            heights = [*heights, climb.height][-2 * LEVEL_ROUNDS :] if np.isfinite(climb.gain) else []
            earlier, later = heights[:LEVEL_ROUNDS], heights[LEVEL_ROUNDS:]
            level = len(later) == LEVEL_ROUNDS and sum(later) < sum(earlier)
            if level or (calm >= 3 and done >= FEWEST_ROUNDS):
                break
        return climb

    def shifted(self, step: Array, information: Information) -> Self:
        """With the point moved by a step, and each person's proposal moved as their posterior would."""
        proposal = replace(self.proposal, mean=self.proposal.mean + information.pull @ step)
        return replace(self, point=self.population.moved(self.point, step), proposal=proposal)

    def along_ridges(self, rng: np.random.Generator) -> tuple[Self, Sample]:
        """The last sample, which is large enough to measure the slight curvature of a ridge. If that shows
        the top to be further along, the coefficients go there and the sample is drawn again."""
        climb, population, count = self, self.population, len(self.point.coefficients)
        spreads = range(count, count + len(population._directions))
        for left in range(RIDGE_STEPS, -1, -1):
            sample = population.sample(climb.point, climb.proposal, FINAL_DRAWS * climb.draws, rng)
            information = sample.information
            step = _newton(sample, LEAST_AT_THE_TOP, spreads)
            if not left or step @ information.gradient / 2 < 0.25 + population.people / 100:
                break
            step /= max(np.abs(step).max() / RIDGE_STEP, 1)
            climb = climb.shifted(step, information).round(rng).round(rng)
        return climb, sample


def _draws(wanted: float, effort: float) -> int:
    """A power of two, as Sobol points need."""
    return 2 ** max(round(np.log2(effort * np.clip(wanted, FEWEST_DRAWS, MOST_DRAWS))), 4)


def fit_population(
    population: Population,
    seed: int = 0,
    effort: float = 1.0,
    start: Point | None = None,
    rounds: int = MOST_ROUNDS,
) -> "PopulationFit":
    """Use one `seed` for models that are compared. `effort` scales the number of draws. From a `start` there
    is no search, so a shared parameter always has one value for all runs and draws."""
    rng, point = np.random.default_rng(seed), start or population.start
    if population.shared and not start:  # they are first sought as if they varied, over their whole range
        loose = replace(population, vary=None)
        opening = Climb.start(loose, loose.start, effort)
        for _ in range(OPENING_ROUNDS):
            opening = opening.round(rng)
        known = dict(zip(loose.coefficients, opening.point.coefficients, strict=True))
        point = Point(np.array([known[key] for key in population.coefficients]), point.root)
        point = population.moved(point, np.zeros(len(point.coefficients) + len(population._directions)))
    climb, sample = Climb.start(population, point, effort).to_the_top(rng, rounds).along_ridges(rng)
    sample = sample.at(_stepped(sample)[0])

    information, (weights, log_likelihood) = sample.information, sample.weighed
    held_out = np.full(population.people, np.nan)
    if population.people > 1:
        inverses = information.inverse(LEAST_WHILE_CLIMBING / 2, each_left_out=True, held=sample.pinned)
        others = population.moved(sample.point, -(inverses @ information.scores[..., None])[..., 0])
        held_out = normalised(sample.log_weights(others))[1]
    kept = resampled(sample.z, weights, KEPT_DRAWS, rng)
    return PopulationFit(
        *(population, sample.point, climb, information, sample.pinned, kept, seed),
        *(log_likelihood, held_out, effective_draws(weights)),
    )


def _newton(sample: Sample, least: float, held: Sequence[int]) -> Array:
    least = float(np.clip(NOISY_DRAWS / np.median(sample.effective_draws), least, 1))
    return sample.information.inverse(least, held=[*sample.pinned, *held]) @ sample.information.gradient


def _stepped(sample: Sample, held: Sequence[int] = ()) -> tuple[Point, float]:
    """One Newton step, and the gain in log likelihood that it promises."""
    population, information = sample.population, sample.information
    step = _newton(sample, LEAST_WHILE_CLIMBING, held)
    shifts = np.abs(step[: len(population.coefficients)])
    shifts[len(shifts) - len(population.shared) :] *= 3
    step /= max(shifts.max(initial=0) / LONGEST_STEP, 1)
    point = population.moved(sample.point, step)
    step[: len(shifts)] = point.coefficients - sample.point.coefficients
    return point, float(step @ information.gradient / 2)


@dataclass(frozen=True, eq=False)
class PopulationFit:
    """`posterior` (people, coordinates, draws) holds draws of equal weight.

    `log_likelihood` is each person's marginal one, and `held_out` the same under a fit to everybody else,
    which is one Newton step from the fit to all. So it rests on no deal of folds.
    """

    population: Population
    point: Point
    climb: Climb
    information: Information
    pinned: list[int]
    posterior: Array
    seed: int
    log_likelihood: Array
    held_out: Array
    effective_draws: Array

    @cached_property
    def _inverse(self) -> Array:
        return self.information.inverse(LEAST_AT_THE_TOP)

    def _test(self, estimate: Array | float, change: Array, held: Collection[int] = ()) -> TTest:
        """The variance is the sandwich estimate over people, or the likelihood's own where that is larger."""
        people = self.population.people
        between = {term for _, term in self.population.terms} - {term for _, term in self.population.slopes}
        inverse = self.information.inverse(LEAST_AT_THE_TOP, held=held) if held else self._inverse
        dof, pulls = people - 1 - len(between), change @ inverse
        variance = np.sum(pulls * change, axis=-1)
        if dof < 1:
            return t_test(estimate, variance, np.inf if people == 1 else 1)
        sandwich = np.sum((pulls @ self.information.scores.T) ** 2, axis=-1)
        return t_test(estimate, np.maximum(sandwich, variance) * people / dof, dof)

    def test(self, quantity: Callable[[Point], Array]) -> TTest:
        """Of a smooth function of the point, by the delta method."""
        here, count = quantity(self.point), len(self.point.coefficients)
        steps = 1e-5 * np.eye(len(self._inverse))
        roots = self.population.moved(self.point, steps).root
        points = (Point(self.point.coefficients + s[:count], r) for s, r in zip(steps, roots, strict=True))
        return self._test(here, np.stack([(quantity(point) - here) / 1e-5 for point in points], axis=-1))

    def coefficient(self, key: str | tuple[str, str]) -> TTest:
        """A median's coordinate, or the effect of a (parameter, term) on it."""
        k = self.population.coefficients.index(key)
        return self._test(self.point.coefficients[k], np.eye(len(self._inverse))[k])

    def medians(self, point: Point | None = None) -> dict[str, float]:
        """Every parameter's value in the median person."""
        return self.population.medians(point or self.point)

    def median(self, name: str) -> Interval:
        return Interval(*map(float, self.population.scales[name].value(self.coefficient(name).numbers[:3])))  # type: ignore[arg-type]

    def spread(self, name: str) -> Interval:
        """The SD over people of a parameter's coordinate, or of a set of head starts."""
        population = self.population
        k = population.blocks[name].start if name in population.blocks else population.varying.index(name)
        return Interval(*np.exp(self.test(lambda p: np.log(np.linalg.norm(p.root[k]))).numbers[:3]))

    def bound(self, name: str) -> str:
        """Which end of its range, "lower" or "upper", a median's interval reaches; or else ""."""
        (low, high), test = self.population.median_ends(name), self.coefficient(name)
        gaps = {"lower": test.low - low, "upper": high - test.high}
        nearest = min(gaps, key=lambda end: float(gaps[end]))
        return nearest if gaps[nearest] < 3 * STEP else ""

    def profile(self, key: str | tuple[str, str], reach: float = np.log(WIDEST) / 2) -> Interval:
        """A coefficient's interval, checked by refitting all else with it held at `reach` on either side.

        A side is infinite if the likelihood rejects neither that value nor one at twice the `reach` from the
        other end. Otherwise it is widened to where a parabola through that fall in likelihood would end it.

        The top is no parabola along a curved ridge, or in a coefficient that is pinned at an end of its
        range, and its curvature can then give far too wide an interval. So each end is first sought in
        strides.
        """
        population, k = self.population, self.population.coefficients.index(key)
        unit, rng = np.eye(len(self._inverse))[k], np.random.default_rng(self.seed + 1)
        estimate, wide = self.point.coefficients[k], float(self._test(0.0, unit).high)
        count, half = len(population.coefficients), population.people / 2
        narrow, tangent = float(self._test(0.0, unit, {*self.pinned} - {k}).high), self._inverse[k]
        if wide >= reach:  # the curvature is too slight for the draws to measure
            narrow, tangent = min(narrow, reach / 10), unit

        def below(height: float) -> float:
            """A wider spread takes up part of a shifted mean, so n people fall by
            n/2·ln(1 + shift²/variance), which is undone here."""
            fall = self.log_likelihood.sum() - height
            return fall if key in population.shared else half * np.expm1(min(fall / half, 50))

        def refitted(climb: Climb, shift: float) -> tuple[Climb, float]:
            """With the fall in likelihood. It starts further along the ridge. Shared parameters can bend that
            sharply, so it then also tries leaving the others where they are."""
            gone = climb.point.coefficients - self.point.coefficients
            ridge = np.pad(gone if gone[k] else tangent[:count], (0, len(unit) - count))
            steps = [way / way[k] * (shift - gone[k]) for way in [ridge, unit][: 1 + bool(population.shared)]]
            starts = (climb.shifted(step, self.information).round(rng, [k]) for step in steps)
            climb = max(starts, key=lambda start: start.height)
            top = climb.height
            for _ in range(3 * AHEAD):
                if below(top) < REJECTED:
                    break
                climb = climb.round(rng, [k])
                pace = max(climb.height - top, np.nan_to_num(climb.gain, posinf=0))
                top = max(climb.height, top)
                if below(top + AHEAD * pace) > REJECTED:
                    break
            return climb, below(top)

        def width(sign: int, near: float, reach: float = reach) -> float:
            climb = replace(self.climb, point=self.point)
            while (near := STRIDE * near) < min(wide, reach):
                climb, fall = refitted(climb, sign * near)
                if fall > REJECTED:
                    break
            climb, fall = refitted(climb, sign * reach)
            shift = abs(climb.point.coefficients[k] - estimate)
            return max(shift * np.sqrt(REJECTED / fall), min(near, wide)) if fall > REJECTED else np.inf

        down, up = width(-1, wide), width(1, wide)
        if STRIDE * narrow < wide and np.isfinite(down + up):
            down, up = width(-1, narrow), width(1, narrow)
        if min(down, up) < reach and np.isinf(down + up) and key not in population.shared:
            further = max(width(1 if down < up else -1, wide, 2 * reach - min(down, up)), reach)
            down, up = min(down, further), min(up, further)
        return Interval(estimate, *(estimate + self._confirmed(key, end, reach) for end in (-down, up)))

    def _confirmed(self, key: str | tuple[str, str], shift: float, reach: float) -> float:
        """Shared parameters can have a second top, so a shift grows until a fresh search rejects it too."""
        whole, here = self.population, float(self.coefficient(key).estimate)
        while isinstance(key, str) and key in {*whole.shared} - {*whole.effects} and abs(shift) < reach:
            held = {**whole.parameters, key: float(whole.scales[key].value(here + shift))}
            other = fit_population(replace(whole, parameters=held), self.seed)
            if np.sum(self.log_likelihood - other.log_likelihood) > REJECTED:
                break
            shift *= STRIDE
        return shift

    def own(self, name: str) -> Array:
        """Each person's median and interval (people, 3). Each side of the posterior's interval grows, in
        quadrature, by the uncertainty of what people share."""
        k = self.population.varying.index(name)
        ends = np.quantile(self.posterior[:, k], [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1).T
        shared = self._test(np.zeros(len(ends)), self.information.pull[:, k]).high
        widths = np.hypot(ends - ends[:, :1], shared[:, None])
        return self.population.scales[name].value(ends[:, :1] + [0, -1, 1] * widths)

    def own_values(self, draws: int = KEPT_DRAWS) -> Values:
        """Draws from each person's posterior."""
        return self.population.values(self.point.coefficients, self.posterior[..., :draws])

    def new_values(self, draws: int, rng: np.random.Generator) -> Values:
        """Of new people, who take the places of the real ones."""
        return drawn(self.population, self.point, draws, rng)


def drawn(population: Population, point: Point, draws: int, rng: np.random.Generator) -> Values:
    """The values of people drawn from the population at this point."""
    u = rng.standard_normal((population.people, population.size, draws), SINGLE)
    return population.values(point.coefficients, population.distribution(point).coloured(u))


def held_out_total(by_unit: Array) -> TTest:
    """The sum over people, with its interval. The variance is at least 1, so that a difference within the
    error of integration is never significant, however alike it is in everybody."""
    return t_test(by_unit.sum(), max(len(by_unit) * by_unit.var(ddof=1), 1), len(by_unit) - 1)
