"""Data of every kind as responses (one person at one time) by cells, matched to features if there are any."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Mask, first_of
from cogfit.data import Features, JudgedFeatures, RDMs, match_labels
from cogfit.data.features import best_table
from cogfit.data.geometry import squared_distances
from cogfit.data.labels import sorted_labels
from cogfit.data.trials import Trials
from cogfit.data.triplets import Contrasts
from cogfit.errors import InputError
from cogfit.models.readouts import Readout
from cogfit.models.tasks import Categories, KernelTask, RatingTask, SimilarityTask, task_of
from cogfit.models.triplets import ContrastTask
from cogfit.models.world import World
from cogfit.results import Dropped
from cogfit.results.record import unmatched
from cogfit.theory.kernels import LAYER_POWERS

Data = RDMs | Trials
LAYERS = {"hidden": "middle", "output": "output"}
"""The layer that each of the `kernels` is read from. Its modes have the same weights at any depth."""
MOST_LEVELS, CELLS_FOR_A_CURVE = 11, 20
FEWEST_CELLS = 4
"""A scale and an offset fit any two cells, and all but fit three."""


@dataclass(frozen=True, eq=False)
class Series:
    """One block of one data set. `values` (responses, cells) is NaN where a cell is missing.

    `cells` labels the columns. Mode α enters predictions with weight a_α(t)^`power`.
    """

    source: Data
    block: str
    values: Array
    subjects: tuple[str, ...]
    times: Array
    cells: pd.DataFrame
    power: int

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def task(self) -> type[KernelTask]:
        return _task(self.source)

    def usable(self) -> Mask:
        """Which responses have enough cells, not all alike."""
        varied = np.fmax.reduce(self.values, axis=1) > np.fmin.reduce(self.values, axis=1)
        return varied & (np.isfinite(self.values).sum(axis=1) >= FEWEST_CELLS)

    @property
    def ordinal(self) -> bool:
        """Whether the responses are on a scale of a few steps, with cells enough to show how it bends."""
        levels = 2 if self.task.choices else len(np.unique(self.values[np.isfinite(self.values)]))
        return levels <= MOST_LEVELS and np.median(np.isfinite(self.values).sum(axis=1)) >= CELLS_FOR_A_CURVE

    def take(self, rows: Mask) -> "Series":
        subjects = tuple(subject for subject, kept in zip(self.subjects, rows, strict=True) if kept)
        return replace(self, values=self.values[rows], subjects=subjects, times=self.times[rows])

    def to_frame(self, values: Array) -> pd.DataFrame:
        """Other `values` of the same shape as a long table, without the cells that the series lacks."""
        rows, columns = np.nonzero(np.isfinite(self.values))
        return (
            self.cells.iloc[columns]
            .reset_index(drop=True)
            .assign(subject=np.array(self.subjects, dtype=object)[rows], time=self.times[rows])
            .assign(block=self.block, value=values[rows, columns])
        )


def _task(data: Data) -> type[KernelTask]:
    return SimilarityTask if isinstance(data, RDMs) else _rating_task(data)


def _rating_task(data: Trials) -> type[RatingTask]:
    return ContrastTask if isinstance(data, Contrasts) else task_of(data)


def groups_of(data: Data) -> tuple[str, ...]:
    return sorted_labels(data.groups if isinstance(data, RDMs) else data.to_frame()["group"])


def in_group(data: Data, group: str) -> Data:
    groups = data.groups if isinstance(data, RDMs) else data.to_frame()["group"]
    return data.take(np.array([each == group for each in groups]))


def series_of(data: Data, kernels: Mapping[str, str]) -> list[Series]:
    """The blocks of one group's data, which count as seen at time 1 if they have no times.

    `kernels` overrides, by name, which kernel a data set is read from.
    """
    times = np.array(data.times) if isinstance(data, RDMs) else data.to_frame()["time"].to_numpy()
    if data.has_time and not np.all(times > -np.inf):
        raise InputError(f"{data.name!r} lacks a time for some responses. Give each one, or inf for adults.")
    neural = isinstance(data, RDMs) and data.kind != "behavioral"
    kernel = kernels.get(data.name, "hidden" if neural else _task(data).kernel)
    if kernel not in LAYERS:
        raise InputError(f'The kernel of {data.name!r} is {kernel!r}. Choose "hidden" or "output".')
    if isinstance(data, RDMs):
        rdms = data if data.has_time else replace(data, times=(1.0,) * len(data))
        return [_pair_series(rdms.sorted().by_subject(), LAYER_POWERS[LAYERS[kernel]])]
    return list(_trial_series(data, 1 if isinstance(data, JudgedFeatures) else LAYER_POWERS[LAYERS[kernel]]))


def _pair_series(rdms: RDMs, power: int) -> Series:
    first, second = (np.array(rdms.items, dtype=object)[side] for side in np.triu_indices(len(rdms.items), 1))
    cells = pd.DataFrame({"item1": first, "item2": second}, dtype=object)
    return Series(rdms, rdms.block, rdms.values, rdms.subjects, np.array(rdms.times), cells, power)


def _trial_series(data: Trials, power: int) -> Iterator[Series]:
    labels = list(data.labels)
    for block, rows in data.sorted().to_frame().fillna({"time": 1.0}).groupby("block", sort=False):
        cell = rows.groupby(labels, sort=False).ngroup().to_numpy()
        responses = rows.groupby(["time", "subject"])
        totals, counts = np.zeros((2, responses.ngroups, cell.max() + 1))
        where = (responses.ngroup().to_numpy(), cell)
        np.add.at(totals, where, rows[data.response].to_numpy())
        np.add.at(counts, where, 1)
        keys = responses.size().index.to_frame()
        cells = rows[labels].iloc[np.unique(cell, return_index=True)[1]].reset_index(drop=True)
        values = totals / np.where(counts > 0, counts, np.nan)
        yield Series(data, str(block), values, tuple(keys["subject"]), keys["time"].to_numpy(), cells, power)


def as_squared_distances(series: Series) -> Series:
    """The series as the fit without features needs it.

    A judged table Ŷ gives the squared distances of Σ^ŷ = ŶᵀŶ: the mean over the features judged for both.
    """
    source = series.source
    if isinstance(source, RDMs):
        rdms = replace(source, values=squared_distances(source.values, source.measure))
        return _pair_series(replace(rdms, measure="squared_distance"), series.power)
    if not isinstance(source, JudgedFeatures):
        raise InputError(f"{series.name!r} can only be fitted with a feature table. Give one.")
    items, features = sorted_labels(series.cells["item"]), pd.factorize(series.cells["feature"])[0]
    tables = np.full((len(series.values), len(items), features.max() + 1), np.nan)
    tables[:, pd.Index(items).get_indexer(series.cells["item"]), features] = series.values
    judged, filled = np.isfinite(tables).astype(float), np.nan_to_num(tables)
    squares = filled**2 @ judged.swapaxes(1, 2)
    totals = squares + squares.swapaxes(1, 2) - 2 * filled @ filled.swapaxes(1, 2)
    counts = judged @ judged.swapaxes(1, 2)
    values = (totals / np.where(counts > 0, counts, np.nan))[:, *np.triu_indices(len(items), 1)]
    subjects = tuple(subject or "all" for subject in series.subjects)
    described = {"name": series.name, "block": series.block, "subjects": subjects, "times": series.times}
    return _pair_series(RDMs(items, values, "squared_distance", **described), LAYER_POWERS["output"])  # type: ignore[arg-type]


def rebuilt(series: Sequence[Series], values: Sequence[Array], group: str) -> list[Data]:
    """Data sets of the same design as `series` that hold other values. Blocks of ratings are joined again."""
    data: list[Data] = []
    frames: dict[Trials, list[pd.DataFrame]] = {}
    for each, new in zip(series, values, strict=True):
        if isinstance(each.source, RDMs):
            shown = np.where(np.isfinite(each.values), new, np.nan)
            design = {"subjects": each.subjects, "times": each.times, "groups": (group,) * len(new)}
            data.append(replace(each.source, values=shown, sessions=(), **design))  # type: ignore[arg-type]
        else:
            frames.setdefault(each.source, []).append(each.to_frame(new))
    for source, parts in frames.items():
        table = pd.concat(parts).rename(columns={"value": source.response}).assign(group=group)
        data.append(type(source)(table, source.name))
    return data


@dataclass(frozen=True, eq=False)
class MatchedSeries:
    """A series cut down to the cells that `task` predicts, and what was left out of it."""

    series: Series
    task: KernelTask
    dropped: Sequence[Dropped]

    @property
    def world(self) -> World:
        return self.task.world

    @cached_property
    def readout(self) -> Readout:
        return self.task.readout()

    def in_world(self, world: World) -> "MatchedSeries":
        return replace(self, task=replace(self.task, world=world))


def match_series(series: Series, tables: Sequence[Features], categories: Categories) -> MatchedSeries:
    """Match a series to the feature table that holds most of its items."""
    source = series.source
    task: KernelTask
    if isinstance(source, RDMs):
        world = World(best_table(tables, source.items) or tables[0])
        match = match_labels(source.items, world.table.items)
        kept, dropped = (
            series.cells.isin(match.found).all(axis=1).to_numpy(),
            unmatched(source.name, match, world.table.name),
        )
        task = SimilarityTask(world, match.found, source.measure)
        source = source.select(match.found) if kept.any() else source
    else:
        task, kept, dropped = _rating_task(source).match(
            source, list(map(tuple, series.cells.to_numpy())), tables, categories
        )
    name = task.world.table.name
    if not task.world.modes.rank:
        raise InputError(f"{name!r} holds only zeros, so it has no modes. Check the feature table.")
    if not kept.any():
        raise InputError(f"Nothing in {series.name!r} matches the feature table {name!r}. Check the labels.")
    if not kept.all():
        cells = series.cells[kept].reset_index(drop=True)
        series = replace(series, source=source, values=series.values[:, kept], cells=cells)
    return MatchedSeries(series, task.as_answered(series.values), dropped)


FEWEST_ITEMS = 5


@dataclass(frozen=True, eq=False)
class DevelopmentDesign:
    """`matched` runs parallel to `series`, and is empty without features."""

    series: tuple[Series, ...]
    matched: tuple[MatchedSeries, ...]
    group: str
    dropped: tuple[Dropped, ...]
    given: int
    """The number of cells before any was left out."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.name for each in self.series))

    @property
    def used(self) -> int:
        return _cell_count(self.series)

    @property
    def times(self) -> Array:
        """The distinct times."""
        return np.unique(np.concatenate([each.times for each in self.series]))

    @property
    def ages(self) -> Array:
        """The distinct times that say something of speed: after 0 and before ∞."""
        return self.times[np.isfinite(self.times) & (self.times > 0)]

    @property
    def strongest(self) -> float:
        """s_1, which is 1 by convention without features."""
        return max((float(part.world.modes.s[0]) for part in self.matched), default=1.0)

    def usable(self) -> "DevelopmentDesign":
        """Without the responses that any model fits alike."""
        reason = f"fewer than {FEWEST_CELLS} values, or all of them equal"
        dropped, series, matched = list(self.dropped), [], []
        for index, each in enumerate(self.series):
            kept = each.usable()
            for row in np.flatnonzero(~kept):
                what = f"{each.block} {each.subjects[row] or 'the response'} at time {each.times[row]:g}"
                dropped.append(Dropped(data=each.name, what=what.strip(), reason=reason))
            if kept.any():
                series.append(each.take(kept))
                matched += [replace(one, series=series[-1]) for one in self.matched[index : index + 1]]
        if not series:
            raise InputError(f"Every response in {self.names[0]!r} has {reason}. A fit needs more than that.")
        return DevelopmentDesign(tuple(series), tuple(matched), self.group, tuple(dropped), self.given)


def design_of(
    sets: Sequence[Data],
    features: Sequence[Features] | None,
    group: str | None = None,
    kernels: Mapping[str, str] | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
) -> DevelopmentDesign:
    if (name := first_of(sorted(set(kernels or {}) - {each.name for each in sets}))) is not None:
        raise InputError(f"kernels names {name!r}, which is not among {[each.name for each in sets]}.")
    groups = sorted({name for each in sets for name in groups_of(each)})
    if group not in groups and (group is not None or len(groups) > 1):
        raise InputError(f"The data hold the groups {groups}. Choose one with group=..., and fit each.")
    group = groups[0] if group is None else group
    chosen = [in_group(each, group) for each in sets if group in groups_of(each)]
    series = [block for each in chosen for block in series_of(each, kernels or {})]
    if features is None:
        converted = _on_one_item_set(series)
        return DevelopmentDesign(converted, (), group, (), _cell_count(converted))
    return _matched(series, features, categories or {}, group)


def _matched(
    series: Sequence[Series], tables: Sequence[Features], categories: Mapping[str, Sequence[str]], group: str
) -> DevelopmentDesign:
    matched, dropped, refusals = [], [], []
    for each in series:
        try:
            matched.append(match_series(each, tables, categories))
        except InputError as error:
            refusals.append(error)
            dropped.append(Dropped(data=each.name, what=f"block {each.block}", reason=str(error)))
    if not matched:
        raise refusals[0]
    dropped += [row for one in matched for row in one.dropped]
    return DevelopmentDesign(
        tuple(one.series for one in matched),
        tuple(matched),
        group,
        tuple(dict.fromkeys(dropped)),
        _cell_count(series),
    )


def _on_one_item_set(series: Sequence[Series]) -> tuple[Series, ...]:
    converted = tuple(map(as_squared_distances, series))
    first = converted[0]
    if len(first.source.items) < FEWEST_ITEMS:
        raise InputError(
            f"{first.name!r} has {len(first.source.items)} items. Modes can be estimated from "
            f"{FEWEST_ITEMS} or more: give more, or a feature table."
        )
    for other in converted[1:]:
        if other.source.items != first.source.items:
            raise InputError(
                f"{first.name!r} and {other.name!r} (blocks {first.block!r} and {other.block!r}) differ in "
                "their items, so they cannot share modes. Fit them apart, or give a feature table."
            )
    return converted


def _cell_count(series: Sequence[Series]) -> int:
    return sum(int(np.isfinite(each.values).any(axis=0).sum()) for each in series)
