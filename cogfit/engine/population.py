"""The one fit of people who differ: maximum likelihood, with each person's parameters integrated out.

The coordinates of the parameters that vary are jointly normal over people, about a median plus effects. Each
round draws every person's coordinates afresh, and takes a Newton step on what people share. Its gradient and
curvature are posterior moments of the complete-data score (Louis 1982), so a learner needs no derivative.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy import sparse

from cogfit.arrays import Array, Indices
from cogfit.engine.importance import SINGLE, Normal, effective_draws, moments, normalised, propose, resampled
from cogfit.engine.ranges import Range, Scale

Values = dict[str, Array]
"""Each parameter as (runs, draws), and each set of head starts as (parts, runs, draws)."""

USUAL_SD, PSEUDO_PEOPLE = 0.25, 1.0
"""The covariance is shrunk as if by one more person, with this SD on each coordinate."""
STEP, FINE_STEP = 0.02, 0.001
"""Of the finite differences for parameters that do not vary. The first suits a likelihood in single
precision. One that is sharply peaked needs the second, or its curvature is missed and the fit diverges."""
NUMBERS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Point:
    """The `coefficients`, and the root of the covariance of people's own coordinates."""

    coefficients: Array
    root: Array


@dataclass(frozen=True, eq=False)
class Population:
    """A model of many people, whose runs have the `log_likelihood` (runs, draws) at given `Values`.

    `person` numbers each run's person from 0. Draws are dealt by that number, so it must not follow names.
    The free parameters in `vary` differ between people, and by default all do. `effects` holds, for some of
    those, each term's value in every run. A term that changes within a person has a slope that varies too.
    `head_starts` names sets of so many further coordinates, each set with mean 0 and one SD.
    `known_sds` holds the SD of a varying parameter or of a set, and the others are drawn towards `usual_sd`.
    `highest_medians` bounds some medians more tightly than people's own values.
    """

    log_likelihood: Callable[[Values], Array]
    person: Indices
    parameters: Mapping[str, Range]
    usual: Mapping[str, float] = field(default_factory=dict)
    vary: Collection[str] | None = None
    effects: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    head_starts: Mapping[str, int] = field(default_factory=dict)
    known_sds: Mapping[str, float] = field(default_factory=dict)
    usual_sd: float = USUAL_SD
    highest_medians: Mapping[str, float] = field(default_factory=dict)
    step: float = STEP

    @cached_property
    def people(self) -> int:
        return int(self.person.max()) + 1

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """Of the free parameters."""
        every = {name: Scale.of(ends) for name, ends in self.parameters.items()}
        return {name: scale for name, scale in every.items() if scale.low < scale.high}

    @cached_property
    def varying(self) -> list[str]:
        return [n for n in self.scales if self.vary is None or n in self.vary or n in self.effects]

    @cached_property
    def shared(self) -> list[str]:
        return [name for name in self.scales if name not in self.varying]

    @cached_property
    def terms(self) -> dict[tuple[str, str], Array]:
        """By parameter and term, centred so that a median is that of all runs."""
        return {(n, t): x - x.mean() for n, terms in self.effects.items() for t, x in terms.items()}

    @cached_property
    def _first_runs(self) -> Indices:
        return np.unique(self.person, return_index=True)[1]

    @cached_property
    def slopes(self) -> list[tuple[str, str]]:
        """The terms that change within a person."""
        return [key for key, x in self.terms.items() if not np.allclose(x, x[self._first_runs][self.person])]

    @cached_property
    def coefficients(self) -> list[str | tuple[str, str]]:
        """Their names: the medians that vary, the effects, and the shared parameters."""
        return [*self.varying, *self.terms, *self.shared]

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Where each set of head starts lies among a person's coordinates. They follow the slopes."""
        ends = np.cumsum([len(self.varying) + len(self.slopes), *self.head_starts.values()])
        return {name: slice(*ends[k : k + 2]) for k, name in enumerate(self.head_starts)}

    @cached_property
    def size(self) -> int:
        """Of a person's coordinates. If nothing varies there is one, which the likelihood ignores."""
        return max(len(self.varying) + len(self.slopes) + sum(self.head_starts.values()), 1)

    @cached_property
    def _design(self) -> Array:
        """(people, coordinates, coefficients), which gives the mean of each person's coordinates."""
        own = [*self.varying, *self.slopes]
        design = np.zeros((self.people, self.size, len(self.coefficients)))
        for k, key in enumerate(self.coefficients):
            if key in own:
                design[:, own.index(key), k] = 1
            elif isinstance(key, tuple):
                design[:, own.index(key[0]), k] = self.terms[key][self._first_runs]
        return design

    @cached_property
    def _directions(self) -> Array:
        """(directions, coordinates, coordinates): the ways in which the whitened covariance may change."""
        axes, own = np.eye(self.size), [*self.varying, *self.slopes]
        correlated = [k for k, key in enumerate(own) if key not in self.known_sds]
        pairs = [np.outer(axes[j], axes[k]) for j, k in combinations_with_replacement(correlated, 2)]
        sets = [axes[block].T @ axes[block] for n, block in self.blocks.items() if n not in self.known_sds]
        return np.reshape([np.maximum(each, each.T) for each in (*pairs, *sets)], (-1, *axes.shape))

    @cached_property
    def _widths(self) -> Array:
        """Of each coefficient's range, in its own units."""
        widths = {name: np.ptp(scale.ends) for name, scale in self.scales.items()}
        widths_of_terms = [10 / max(np.ptp(x), 1e-9) for x in self.terms.values()]
        return np.array([*map(widths.get, self.varying), *widths_of_terms, *map(widths.get, self.shared)])

    @cached_property
    def start(self) -> Point:
        centres = {
            name: np.clip(scale.coordinate(self.usual[name]), *scale.ends)
            if name in self.usual
            else np.mean(scale.ends)
            for name, scale in self.scales.items()
        }
        spreads = np.ones(self.size)
        for k, name in enumerate(self.varying):
            spreads[k] = min(self._widths[k] / 4, 1.25 if name in self.usual else 2.5)
        for name, sd in self.known_sds.items():
            spreads[self.blocks[name] if name in self.blocks else self.varying.index(name)] = sd
        return Point(np.array([centres.get(key, 0.0) for key in self.coefficients]), np.diag(spreads))  # type: ignore[arg-type]

    def distribution(self, point: Point) -> Normal:
        return Normal(self._design @ point.coefficients, point.root)

    def median_ends(self, name: str) -> tuple[float, float]:
        """Of the range of a median's coordinate."""
        scale = self.scales[name]
        return scale.ends[0], float(scale.coordinate(self.highest_medians.get(name, scale.high)))

    def medians(self, point: Point) -> dict[str, float]:
        known = dict(zip(self.coefficients, point.coefficients, strict=True))
        free = {name: float(scale.value(known[name])) for name, scale in self.scales.items()}
        return {name: float(np.mean(ends)) for name, ends in self.parameters.items()} | free

    def values(self, coefficients: Array, z: Array) -> Values:
        """Of the runs, from people's coordinates (people, coordinates, draws)."""
        z = z if len(self.person) == self.people and (np.diff(self.person) > 0).all() else z[self.person]
        own, shape = dict(zip(self.varying, z.swapaxes(0, 1), strict=False)), z[:, 0].shape
        for k, key in enumerate(self.slopes, len(self.varying)):
            own[key[0]] = own[key[0]] + self.terms[key][:, None].astype(SINGLE) * z[:, k]
        own |= {name: coefficients[self.coefficients.index(name)] for name in self.shared}
        values = {
            name: np.broadcast_to(self.scales[name].value(own[name]) if name in own else np.mean(ends), shape)
            for name, ends in self.parameters.items()
        }
        return values | {name: z[:, block].swapaxes(0, 1) for name, block in self.blocks.items()}

    @cached_property
    def _runs_of_people(self) -> sparse.csr_array:
        return sparse.eye_array(self.people, format="csr", dtype=SINGLE)[self.person].T.tocsr()

    def _by_person(self, coefficients: Array, z: Array) -> Array:
        found = self._runs_of_people @ self.log_likelihood(self.values(coefficients, z))
        return np.where(np.isfinite(found), found, -1e9)

    def sample(self, point: Point, proposal: Normal, draws: int, rng: np.random.Generator) -> "Sample":
        z, log_density = propose(self.distribution(point), proposal, draws, rng)
        here, count = self._by_person(point.coefficients, z), len(self.shared)
        bends = np.zeros((self.people, count, count))
        if not count:
            return Sample(self, point, z, here - log_density, z[:, :0], bends)
        steps = self.step * np.eye(len(self.coefficients))[-count:]

        def rise(step: Array, z: Array, here: Array) -> Array:
            return np.clip(self._by_person(point.coefficients + step, z) - here, -1e3, 1e3)

        weights = normalised(here - log_density + self.distribution(point).log_density(z))[0]
        ahead = np.stack([rise(step, z, here) for step in steps], axis=1)
        # Only the mean curvature is needed, so it is taken on a few draws from the posterior.
        places = np.broadcast_to(np.arange(draws), (self.people, 1, draws))
        places = resampled(places, weights, max(draws // 8, 4), rng)
        few, base, once = (np.take_along_axis(each, places, axis=2) for each in (z, here[:, None], ahead))
        for k, step in enumerate(steps):
            bends[:, k, k] = np.mean(once[:, k] + rise(-step, few, base[:, 0]), axis=1)
        for j, k in combinations(range(count), 2):
            mixed = rise(steps[j] + steps[k], few, base[:, 0]) - once[:, j] - once[:, k]
            bends[:, j, k] = bends[:, k, j] = mixed.mean(axis=1)
        slopes = (2 * ahead - np.diagonal(bends, axis1=1, axis2=2)[..., None]).astype(SINGLE)
        # A draw far from the posterior has a steep slope, and following that would give it all the weight.
        mean = slopes @ weights[..., None]
        reach = 4 * np.sqrt((slopes - mean) ** 2 @ weights[..., None])
        slopes = np.clip(slopes, mean - reach, mean + reach)
        return Sample(self, point, z, here - log_density, slopes / (2 * self.step), -bends / self.step**2)

    def moved(self, point: Point, step: Array) -> Point:
        """By a step, or by one for each person. The covariance changes as in EM, but stays positive."""
        count = len(self.coefficients)
        values, vectors = np.linalg.eigh(np.tensordot(step[..., count:], self._directions, 1))
        factors = np.where(values > 0, 1 + np.minimum(values, 3), np.exp(np.clip(values, -1.5, 0)))
        root = point.root @ np.linalg.cholesky((vectors * factors[..., None, :]) @ vectors.swapaxes(-1, -2))
        coefficients = point.coefficients + step[..., :count]
        for name in self.scales:
            k, (low, high) = self.coefficients.index(name), self.median_ends(name)
            inside = 2 * STEP * (name in self.shared)
            coefficients[..., k] = np.clip(coefficients[..., k], low + inside, high - inside)
        return Point(coefficients, root)

    def penalty(self, point: Point) -> tuple[Array, Array]:
        """The gradient and curvature of a weak prior, which keeps a fit to few people finite.

        Each coefficient has an SD as wide as its range. Variances are drawn towards `usual_sd`, and
        correlations towards 0.
        """
        inverse, variances = np.linalg.inv(point.root), np.sum(point.root**2, axis=1)
        weight = PSEUDO_PEOPLE + self.size
        target = np.diag(PSEUDO_PEOPLE * self.usual_sd**2 + self.size * variances)
        excess = inverse @ target @ inverse.T - weight * np.eye(self.size)
        diagonal = np.trace(self._directions, axis1=1, axis2=2) > 0
        gradient = (self.start.coefficients - point.coefficients) / self._widths**2
        curvature = np.where(diagonal, PSEUDO_PEOPLE, weight) * np.sum(self._directions**2, axis=(1, 2)) / 2
        return (
            np.concatenate([gradient, np.tensordot(self._directions, excess, 2) / 2]),
            np.diag(np.concatenate([self._widths**-2, curvature])),
        )


@dataclass(frozen=True, eq=False)
class Sample:
    """Draws `z`, each with its log likelihood less its proposal's log density as `base`.

    `slopes` (people, shared, draws) and `bends` (people, shared, shared) are the log likelihood's gradient
    and mean curvature in the shared parameters, at the `point` where the draws were made.
    """

    population: Population
    point: Point
    z: Array
    base: Array
    slopes: Array
    bends: Array

    def log_weights(self, point: Point) -> Array:
        """At a nearby point, or at one for each person."""
        population, count = self.population, len(self.population.coefficients)
        coefficients = np.broadcast_to(point.coefficients, (population.people, count))
        means = np.einsum("pdc,pc->pd", population._design, coefficients)
        found = self.base + Normal(means, point.root).log_density(self.z)
        if population.shared:
            shift = (coefficients - self.point.coefficients)[:, -len(population.shared) :]
            bend = np.einsum("pj,pjk,pk->p", shift, self.bends, shift)[:, None]
            found += np.einsum("pk,pks->ps", shift, self.slopes) - np.abs(bend) / 2
        return found

    def at(self, point: Point) -> "Sample":
        """The same draws, for a point nearby."""
        own = self.log_weights(point) - self.population.distribution(point).log_density(self.z)
        first = len(point.coefficients) - len(self.population.shared)
        shift = (point.coefficients - self.point.coefficients)[first:]
        slopes = self.slopes - (self.bends @ shift).astype(SINGLE)[..., None]
        return replace(self, point=point, base=own, slopes=slopes)

    @cached_property
    def weighed(self) -> tuple[Array, Array]:
        """The draws' weights, and each person's log likelihood."""
        return normalised(self.log_weights(self.point))

    @property
    def effective_draws(self) -> Array:
        return effective_draws(self.weighed[0])

    @property
    def pinned(self) -> list[int]:
        """The coefficients at an end of their range that the gradient pushes beyond it."""
        nudged = self.population.moved(self.point, 1e-3 * np.sign(self.information.gradient))
        return list(np.flatnonzero(nudged.coefficients == self.point.coefficients))

    @cached_property
    def information(self) -> "Information":
        population, (people, size, draws), weights = self.population, self.z.shape, self.weighed[0]
        u, (rows, columns) = population.distribution(self.point).whitened(self.z), np.triu_indices(size)
        used = population._directions[:, rows, columns].any(axis=0)
        rows, columns = rows[used], columns[used]
        parts = min(-(-people * draws * (size + len(rows)) // NUMBERS_AT_ONCE), people)
        found = [
            moments(np.concatenate([u[p], self.slopes[p], u[p][:, rows] * u[p][:, columns]], 1), weights[p])
            for p in (slice(each[0], each[-1] + 1) for each in np.array_split(np.arange(people), parts))
        ]
        mean, covariance = (np.concatenate(each) for each in zip(*found, strict=True))

        # The complete-data score is linear in those statistics.
        count, shared = len(population.coefficients), len(population.shared)
        directions, design = population._directions, np.linalg.inv(self.point.root) @ population._design
        linear = np.zeros((people, count + len(directions), mean.shape[1]))
        linear[:, :count, :size] = design.swapaxes(1, 2)
        linear[:, count - shared : count, size : size + shared] = np.eye(shared)
        linear[:, count:, size + shared :] = directions[:, rows, columns] * np.where(rows == columns, 0.5, 1)
        scores = (linear @ mean[..., None])[..., 0]
        scores[:, count:] -= np.trace(directions, axis1=1, axis2=2) / 2

        complete = np.zeros((people, *[linear.shape[1]] * 2))
        complete[:, :count, :count] = design.swapaxes(1, 2) @ design
        values, vectors = np.linalg.eigh(self.bends)
        own = slice(count - shared, count)
        complete[:, own, own] = (vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2)
        complete[:, count:, count:] = np.diag(np.sum(directions**2, axis=(1, 2)) / 2)
        observed = complete - linear @ covariance @ linear.swapaxes(1, 2)
        observed[:, own, own] += self.bends - complete[:, own, own]
        pull = self.point.root @ covariance[:, :size] @ linear.swapaxes(1, 2)
        crossed = np.einsum("jde,dcek->jck", directions, np.tensordot(design, design, (0, 0)))
        return Information(
            scores, observed, complete.sum(axis=0), crossed, pull, *population.penalty(self.point)
        )


@dataclass(frozen=True, eq=False)
class Information:
    """Each person's `scores` and `observed` information about the coefficients and the covariance, the
    `complete` information that everybody's own coordinates would give, and the `pull` of all those on each
    person's posterior mean.

    A coefficient that is held away from its best value leaves people off centre, and that ties the
    coefficients to the covariance. `crossed` (directions, coefficients, coefficients) is that information,
    for each unit by which they are off centre.
    """

    scores: Array
    observed: Array
    complete: Array
    crossed: Array
    pull: Array
    prior_slope: Array
    prior_curvature: Array

    def inverse(self, least: float, each_left_out: bool = False, held: Collection[int] = ()) -> Array:
        """Of the curvature. It is at least the share `least` of the complete information, since below that
        the draws cannot measure it. The coefficients that are `held` do not move."""
        loose = np.delete(np.eye(len(self.complete)), list(held), axis=1)
        scale = loose.T @ (self.complete + self.prior_curvature) @ loose
        basis = loose @ np.linalg.inv(np.linalg.cholesky(scale).T)
        total, count = self.observed.sum(axis=0) + self.prior_curvature, self.crossed.shape[1]
        unmet = self.gradient - loose @ loose.T @ self.gradient
        ties = self.crossed @ np.linalg.solve(self.complete + self.prior_curvature, unmet)[:count]
        total[count:, :count] += ties
        total[:count, count:] += ties.T
        total = total - self.observed if each_left_out else total
        values, vectors = np.linalg.eigh(basis.T @ total @ basis)
        vectors = basis @ vectors
        return (vectors / np.maximum(values, least)[..., None, :]) @ vectors.swapaxes(-1, -2)

    @property
    def gradient(self) -> Array:
        return self.scores.sum(axis=0) + self.prior_slope
