"""The jackknife over the people of several groups, some of whom may be in more than one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array
from cogfit.data import label_key
from cogfit.stats.intervals import Interval, TTest, t_test
from cogfit.stats.units import Units

BATCH = 16
ERROR_DOF = 10


@dataclass(frozen=True, eq=False)
class Jackknife:
    """A `value` of any shape, and for each group how far each person moves it.

    A person's influence is √((n − 1)/n) (θ without them − the mean of such θ), among the n of their group.
    `errors` are further independent standard errors, which count for `ERROR_DOF` degrees of freedom together.
    """

    value: Array
    influences: tuple[Mapping[str, Array], ...]
    errors: tuple[Array, ...] = ()

    def __getitem__(self, index: Any) -> "Jackknife":
        return self.map(lambda values: values[index])

    def map(self, linear: Callable[[Array], Array]) -> "Jackknife":
        groups = tuple({person: linear(x) for person, x in group.items()} for group in self.influences)
        return Jackknife(linear(self.value), groups, tuple(map(linear, self.errors)))

    def variance(self) -> Array:
        """The sum of squared influences. Those of one person in two groups are added first."""
        parts = [*_added(self.influences).values(), *self.errors]
        return np.sum(np.square(parts), 0) if parts else np.full_like(self.value, np.nan)

    def test(self, more_variance: Array | float = 0.0, its_dof: float = 1.0) -> TTest:
        """t intervals, with any further variance added."""
        return t_test(self.value, self.variance() + more_variance, self.dof(more_variance, its_dof))

    def dof(self, more_variance: Array | float = 0.0, its_dof: float = 1.0) -> Array:
        """Satterthwaite's degrees of freedom over the groups, the errors and any further variance."""
        groups = [np.array(list(group.values())) for group in self.influences if group]
        further = sum(map(np.square, self.errors), 0 * self.value), more_variance + 0 * self.value
        parts = np.array([*((group**2).sum(0) for group in groups), *further]) + 1e-30
        dofs = np.array([*(len(group) - 1 for group in groups), ERROR_DOF, its_dof])
        dof = parts.sum(0) ** 2 / np.tensordot(1 / dofs, parts**2, 1)
        most = max(len(_added(self.influences)) - 1, ERROR_DOF if self.errors else 1)
        return np.asarray(np.minimum(dof, most))

    def interval(self) -> Interval:
        """Of a single number."""
        return Interval(*self.test().numbers[:3])

    def correlation(self) -> Interval:
        """Of a single correlation: the interval is made on Fisher's z, so it stays within ±1."""
        r, low, high = self.interval()
        if abs(r) > 1 - 1e-9:
            return Interval(r, max(low, -1.0), min(high, 1.0))
        ends = np.tanh(np.arctanh(r) + np.array([low - r, high - r]) / (1 - r**2))
        return Interval(r, *ends.tolist())


def jackknife(statistic: Callable[..., Array], *groups: Sequence[str]) -> Jackknife:
    """Leave out each person of each group in turn. A group of one is held fixed.

    `statistic` takes for each group weights of shape (samples, people), or (1, people) to be broadcast,
    which are 0 or 1. It returns (samples, ...).
    """
    everybody = [np.ones((1, len(group))) for group in groups]
    value = statistic(*everybody)[0]
    influences: list[Mapping[str, Array]] = []
    for place, group in enumerate(groups):
        if (count := len(group)) < 2:
            influences.append({})
            continue
        batches = Units.each(count).jackknife(BATCH)
        without = np.concatenate([statistic(*everybody[:place], w, *everybody[place + 1 :]) for w in batches])
        moved = np.sqrt((count - 1) / count) * (without - without.mean(0))
        influences.append(dict(zip(map(label_key, group), moved, strict=True)))
    return Jackknife(value, tuple(influences))


def mean_over_blocks(blocks: Sequence[Jackknife]) -> Jackknife:
    """The unweighted mean of estimates that may rest on the same people."""
    by_group = zip(*(block.influences for block in blocks), strict=True)
    return Jackknife(
        np.mean([block.value for block in blocks], 0),
        tuple({person: x / len(blocks) for person, x in _added(group).items()} for group in by_group),
    )


def person_mean(values: Array, weights: Array) -> Array:
    """The mean of `values` (people, ...) under `weights` (samples, people), skipping NaN: (samples, ...)."""
    missing = np.isnan(values)
    if not missing.any():
        return np.tensordot(weights / weights.sum(1, keepdims=True), values, 1)
    return ratio(np.tensordot(weights, np.where(missing, 0, values), 1), np.tensordot(weights, ~missing, 1))


def pair_mean(table: Array, rows: Array, columns: Array) -> Array:
    """The mean of `table` (people, people, ...) over pairs of people, skipping NaN: (samples, ...)."""

    def total(cells: Array) -> Array:
        return np.einsum("sq...,sq->s...", np.tensordot(rows, cells, 1), columns)

    return ratio(total(np.nan_to_num(table)), total(1.0 * ~np.isnan(table)))


def ratio(top: ArrayLike, bottom: ArrayLike) -> Array:
    """top / bottom, and NaN unless the bottom is positive."""
    return np.asarray(top) / np.where(np.greater(bottom, 0), bottom, np.nan)


def _added(groups: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    people: dict[str, Array] = {}
    for group in groups:
        for person, moved in group.items():
            people[person] = people.get(person, 0) + moved
    return people
