"""All data in one shape: responses (one person at one time) by cells (pairs, items or arguments)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Mask
from cogfit.errors import InputError
from cogfit.observations import Induction, JudgedFeatures, RDMs, Typicality
from cogfit.observations.labels import sorted_labels
from cogfit.observations.trials import Trials
from cogfit.rsa.geometry import squared_distances

Data = RDMs | Typicality | Induction | JudgedFeatures
POWERS = {"hidden": 1, "output": 2}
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

    def usable(self) -> Mask:
        """Which responses have enough cells, not all alike."""
        varied = np.fmax.reduce(self.values, axis=1) > np.fmin.reduce(self.values, axis=1)
        return varied & (np.isfinite(self.values).sum(axis=1) >= FEWEST_CELLS)

    def take(self, rows: Mask) -> "Series":
        subjects = tuple(subject for subject, kept in zip(self.subjects, rows, strict=True) if kept)
        return replace(self, values=self.values[rows], subjects=subjects, times=self.times[rows])

    def cell_units(self) -> tuple[pd.Series, ...]:
        """What the cells hang on, and so what is left out in turn where there are no people."""
        if isinstance(self.source, RDMs):
            return self.cells["item1"], self.cells["item2"]
        if isinstance(self.source, Induction):
            return (self.cells["premises"].map(", ".join),)
        return (self.cells["feature" if isinstance(self.source, JudgedFeatures) else "item"],)

    def to_frame(self, values: Array) -> pd.DataFrame:
        """Other `values` of the same shape as a long table, without the cells that the series lacks."""
        rows, columns = np.nonzero(np.isfinite(self.values))
        return (
            self.cells.iloc[columns]
            .reset_index(drop=True)
            .assign(subject=np.array(self.subjects, dtype=object)[rows], time=self.times[rows])
            .assign(block=self.block, value=values[rows, columns])
        )


def groups_of(data: Data) -> tuple[str, ...]:
    return sorted_labels(data.groups if isinstance(data, RDMs) else data.to_frame()["group"])


def in_group(data: Data, group: str) -> Data:
    groups = data.groups if isinstance(data, RDMs) else data.to_frame()["group"]
    return data.take(np.array([each == group for each in groups]))


def series_of(data: Data, kernels: Mapping[str, str]) -> list[Series]:
    """The blocks of one group's data, which count as seen at time 1 if they have no times.

    `kernels` overrides, by name, which kernel a data set is read from.
    """
    if not isinstance(data, RDMs | Typicality | Induction | JudgedFeatures):
        raise InputError(
            f"A {type(data).__name__} cannot be fitted. Give RDMs, typicality, induction or judged features."
        )
    times = np.array(data.times) if isinstance(data, RDMs) else data.to_frame()["time"].to_numpy()
    if data.has_time and not np.all(times > -np.inf):
        raise InputError(f"{data.name!r} lacks a time for some responses. Give each one, or inf for adults.")
    behavioral = isinstance(data, RDMs) and data.kind == "behavioral"
    kernel = kernels.get(data.name, "output" if behavioral else "hidden")
    if kernel not in POWERS:
        raise InputError(f'The kernel of {data.name!r} is {kernel!r}. Choose "hidden" or "output".')
    if isinstance(data, RDMs):
        rdms = data if data.has_time else replace(data, times=(1.0,) * len(data))
        return [_pair_series(rdms.sorted().by_subject(), POWERS[kernel])]
    return list(_trial_series(data, 1 if isinstance(data, JudgedFeatures) else POWERS[kernel]))


def _pair_series(rdms: RDMs, power: int) -> Series:
    first, second = (np.array(rdms.items, dtype=object)[side] for side in np.triu_indices(len(rdms.items), 1))
    cells = pd.DataFrame({"item1": first, "item2": second}, dtype=object)
    return Series(rdms, rdms.block, rdms.values, rdms.subjects, np.array(rdms.times), cells, power)


def _trial_series(data: Typicality | Induction | JudgedFeatures, power: int) -> Iterator[Series]:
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
    return _pair_series(RDMs(items, values, "squared_distance", **described), POWERS["output"])  # type: ignore[arg-type]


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
        data.append(type(source)(table, source.name))  # type: ignore[arg-type]
    return data
