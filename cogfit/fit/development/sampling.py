"""What is independent in the data: people or, where only group means are known, items.

A fit minimises a weighted sum of losses over rows. Resamples and folds are other weights on the same rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.data.labels import label_key, sorted_labels
from cogfit.fit.development.design import Series
from cogfit.models.scaled_normal import CurvedNormal, ScaledNormal
from cogfit.stats.units import Units, dealt

FOLDS = 5
SMALLEST_STRATUM = 4
MOST_ITEM_SETS = 20


class Sampling(ABC):
    """`values` holds each series' rows. Over all of those rows in turn, `full` weighs the data as observed,
    `cells` is the size of each row's response, and `folds` (folds, rows) weighs each training set."""

    unit: str
    count: int
    dof: float
    folds: Array
    inflation = 1.0
    """The variance of an estimate, over its variance among the resamples."""

    def __init__(self, series: Sequence[Series], values: list[Array], copies: int) -> None:
        self.values, self._likelihoods = values, [each.task.likelihood for each in series]
        self.series_times = [np.tile(each.times, copies) for each in series]
        self.times = np.concatenate(self.series_times)
        self.cells = (
            np.concatenate([np.tile(np.isfinite(s.values).sum(axis=1), copies) for s in series]) * 1.0
        )
        self.copy = np.concatenate([np.repeat(np.arange(copies), len(each.values)) for each in series])
        self.full = (self.copy == 0) * 1.0
        ends = np.cumsum([0, *map(len, values)])
        self.slices = [slice(ends[k], ends[k + 1]) for k in range(len(values))]

    def responses(self, index: int, span: Array | None = None, curved: bool = False) -> ScaledNormal:
        """The likelihood of one series' rows."""
        return (CurvedNormal if curved else self._likelihoods[index])(
            self.values[index], self.series_times[index], self.cells[self.slices[index]], span
        )

    @abstractmethod
    def resamples(self, count: int, rng: np.random.Generator) -> Array:
        """Weights of shape (resamples, rows)."""

    @abstractmethod
    def variance(self, quantities: Array) -> tuple[Array, Array]:
        """The variance of `quantities @ full` for quantities (..., rows), and its degrees of freedom."""

    @abstractmethod
    def held_out(self, index: int, responses: ScaledNormal, predictions: Array) -> Array:
        """r for each row of one series, from each fold's predictions (folds, times, cells)."""


class People(Sampling):
    """Whole people are resampled, within strata of people who were seen at the same or nearby times."""

    unit = "people"

    def __init__(self, series: Sequence[Series], rng: np.random.Generator) -> None:
        super().__init__(series, [each.values for each in series], 1)
        person = pd.factorize(np.array([label_key(s) for each in series for s in each.subjects]))[0]
        self.units = Units(person, _strata(person, self.times))
        self.count, self.dof = len(self.units), len(self.units) - len(self.units.strata)
        self._fold = self.units.folds(FOLDS, rng)
        self.folds = (self._fold != np.arange(min(FOLDS, self.count))[:, None]) * 1.0

    def resamples(self, count: int, rng: np.random.Generator) -> Array:
        return self.units.bootstrap(count, rng, rescaled=True)

    def variance(self, quantities: Array) -> tuple[Array, Array]:
        return self.units.variance(quantities)

    def held_out(self, index: int, responses: ScaledNormal, predictions: Array) -> Array:
        return responses.correlations(predictions)[self._fold[self.slices[index]], np.arange(len(responses))]


class Items(Sampling):
    """The jackknife over items. Each response has further copies, which lack an item or a fold of cells."""

    unit = "items"

    def __init__(self, series: Sequence[Series], rng: np.random.Generator) -> None:
        units = [each.task.units_of(each.cells) for each in series]
        labels = pd.Index(
            sorted_labels(label for sides in units for side in sides for label in side.unique())
        )
        self.count = min(len(labels), MOST_ITEM_SETS)
        self.dof, self.inflation = max(self.count - 1, 1), (self.count - 1) ** 2 / self.count
        self._cell_folds = [dealt(rng.permutation(len(each.cells)), FOLDS) for each in series]
        values = []
        for each, sides, fold in zip(series, units, self._cell_folds, strict=True):
            sets = np.array([labels.get_indexer(side) % self.count for side in sides])
            gone = [fold < 0, *((sets == k).any(axis=0) for k in range(self.count))]
            gone += [fold == k for k in range(FOLDS)]
            values.append(np.vstack([np.where(cells, np.nan, each.values) for cells in gone]))
        super().__init__(series, values, 1 + self.count + FOLDS)
        weights = (self.copy == np.arange(1, 1 + self.count + FOLDS)[:, None]) * 1.0
        self._jackknife, self.folds = weights[: self.count], weights[self.count :]

    def resamples(self, count: int, rng: np.random.Generator) -> Array:
        return self._jackknife

    def variance(self, quantities: Array) -> tuple[Array, Array]:
        variance = (self.count - 1) * (quantities @ self._jackknife.T).var(axis=-1)
        return variance, np.full(variance.shape, self.dof)

    def held_out(self, index: int, responses: ScaledNormal, predictions: Array) -> Array:
        centred = predictions - predictions.mean(axis=-1, keepdims=True)
        scaled = centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-300)
        fold = self._cell_folds[index]
        return responses.correlations(scaled[fold, :, np.arange(len(fold))].T[None])[0]


def has_people(series: Sequence[Series]) -> bool:
    """Whether there are people enough to resample. A few responses, one a time, are taken as group means."""
    subjects = {label_key(subject) for each in series for subject in each.subjects}
    repeated = all(len(each.times) >= 2 * len(np.unique(each.times)) for each in series)
    return "" not in subjects and len(subjects) >= (3 if repeated else 10)


def _strata(person: Indices, times: Array) -> list[Indices]:
    """People in order of their first time, cut between times once a stratum is large enough."""
    first = np.full(person.max() + 1, np.inf)
    np.minimum.at(first, person, times)
    strata: list[Indices] = []
    for time in np.unique(first):
        people = np.flatnonzero(first == time)
        if strata and (len(strata[-1]) < SMALLEST_STRATUM or np.sum(first >= time) < SMALLEST_STRATUM):
            strata[-1] = np.append(strata[-1], people)
        else:
            strata.append(people)
    return strata


def time_bins(times: Array, most: int) -> Indices:
    """Each time's bin, from 0: its own if times are few, else runs of about equal size, with ∞ apart."""
    distinct, bins = np.unique(times, return_inverse=True)
    if len(distinct) > most:
        finite = np.sort(times[np.isfinite(times)])
        count = most - int(np.isinf(distinct[-1]))
        bins = np.unique(np.searchsorted(finite, times) * count // len(finite), return_inverse=True)[1]
    return bins
