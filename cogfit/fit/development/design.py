"""Data made ready for fitting or simulating: one group's series, matched to features if there are any."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.fit.development.readouts import Reading, read
from cogfit.fit.development.series import (
    FEWEST_CELLS,
    Data,
    Series,
    as_squared_distances,
    groups_of,
    in_group,
    series_of,
)
from cogfit.observations import Features
from cogfit.results import Dropped

Tables: TypeAlias = Features | pd.DataFrame | Sequence[Features]
FEWEST_ITEMS = 5


@dataclass(frozen=True, eq=False)
class Design:
    """`readings` runs parallel to `series`, and is empty without features."""

    series: tuple[Series, ...]
    readings: tuple[Reading, ...]
    group: str
    dropped: tuple[Dropped, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.name for each in self.series))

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
        return max((float(reading.world.modes.s[0]) for reading in self.readings), default=1.0)

    def usable(self) -> "Design":
        """Without the responses that any model fits alike."""
        reason = f"fewer than {FEWEST_CELLS} values, or all of them equal"
        dropped, series, readings = list(self.dropped), [], []
        for index, each in enumerate(self.series):
            kept = each.usable()
            for row in np.flatnonzero(~kept):
                what = f"{each.block} {each.subjects[row] or 'the response'} at time {each.times[row]:g}"
                dropped.append(Dropped(data=each.name, what=what.strip(), reason=reason))
            if kept.any():
                series.append(each.take(kept))
                readings += [replace(one, series=series[-1]) for one in self.readings[index : index + 1]]
        if not series:
            raise InputError(f"Every response in {self.names[0]!r} has {reason}. A fit needs more than that.")
        return Design(tuple(series), tuple(readings), self.group, tuple(dropped))


def design_of(
    data: Data | Iterable[Data],
    features: Tables | None,
    group: str | None = None,
    kernels: Mapping[str, str] | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
) -> Design:
    sets: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not sets or not all(isinstance(each, Data) for each in sets):
        raise InputError("Give RDMs, typicality, induction or judged features, or a list of them.")
    for name in sorted(set(kernels or {}) - {each.name for each in sets}):
        raise InputError(f"kernels names {name!r}, which is not among {[each.name for each in sets]}.")
    groups = sorted({name for each in sets for name in groups_of(each)})
    if group not in groups and (group is not None or len(groups) > 1):
        raise InputError(f"The data hold the groups {groups}. Choose one with group=..., and fit each.")
    group = groups[0] if group is None else group
    chosen = [in_group(each, group) for each in sets if group in groups_of(each)]
    series = [block for each in chosen for block in series_of(each, kernels or {})]
    if features is None:
        return Design(_on_one_item_set(series), (), group, ())
    if isinstance(features, pd.DataFrame):
        features = Features.from_frame(features)
    return _matched(
        series, [features] if isinstance(features, Features) else features, categories or {}, group
    )


def _matched(
    series: Sequence[Series], tables: Sequence[Features], categories: Mapping[str, Sequence[str]], group: str
) -> Design:
    readings, dropped, refusals = [], [], []
    for each in series:
        try:
            readings.append(read(each, tables, categories))
        except InputError as error:
            refusals.append(error)
            dropped.append(Dropped(data=each.name, what=f"block {each.block}", reason=str(error)))
    if not readings:
        raise refusals[0]
    dropped += [
        Dropped(data=one.series.name, what=label, reason=f"not in {one.world.table.name}", suggestions=near)
        for one in readings
        for match in one.unmatched
        for label, near in match.missing.items()
    ]
    return Design(
        tuple(one.series for one in readings), tuple(readings), group, tuple(dict.fromkeys(dropped))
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
