"""Representational (dis)similarity matrices of several people over one set of items."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogfit.arrays import Array, Indices, frozen
from cogfit.data.labels import distinct_labels, positions_of, sort_key, sorted_labels, tidy_label
from cogfit.errors import InputError

Measure = Literal["distance", "squared_distance", "correlation_distance", "crossnobis", "similarity"]
Kind = Literal["neural", "behavioral", "model"]


def pair_index(first: Indices, second: Indices, count: int) -> Indices:
    """Where pairs of different items, in either order, fall in a condensed RDM of `count` items."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * count - low - 1) // 2 + high - low - 1


@dataclass(frozen=True, eq=False, repr=False)
class RDMs:
    """`values` of shape (rdms, pairs), pairs in the order of `numpy.triu_indices`; NaN where missing.

    `subjects`, `sessions`, `groups` and `times` describe each RDM. Without `subjects`, each RDM is a person
    of its own. Among model RDMs, `subjects` holds the models' names. A time is NaN where there is none.
    A data set with several blocks is several `RDMs` of one `name`.
    """

    items: tuple[str, ...]
    values: Array
    measure: Measure
    kind: Kind = "behavioral"
    name: str = "rdm"
    block: str = ""
    subjects: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    times: tuple[float, ...] = ()
    euclidean: "RDMs | None" = None
    """If these came from patterns and lack the items' lengths or are whitened: the same recordings as plain
    squared distances, cross-validated where runs allow. It stays whole under `take` and `select`."""

    def __post_init__(self) -> None:
        for field, choices in (("measure", get_args(Measure)), ("kind", get_args(Kind))):
            if (value := getattr(self, field)) not in choices:
                raise InputError(f"{self.name!r} has {field} {value!r}. Choose from {', '.join(choices)}.")
        object.__setattr__(self, "items", distinct_labels(self.items, f"items of {self.name!r}"))
        object.__setattr__(self, "values", frozen(np.atleast_2d(self.values)))
        pairs = len(self.items) * (len(self.items) - 1) // 2
        if self.values.ndim != 2 or self.values.shape[1] != pairs or not self.values.size:
            raise InputError(
                f"{self.name!r} has {len(self.items)} items, so {pairs} pairs, but values of shape "
                f"{self.values.shape}. Give at least two items, and a row of pairs for each RDM."
            )
        if np.isinf(self.values).any():
            raise InputError(
                f"{self.name!r} holds an infinite value. Give a number, or NaN if it is missing."
            )
        count = len(self.values)
        described = {
            "subjects": tuple(map(tidy_label, self.subjects)) or tuple(str(k + 1) for k in range(count)),
            "sessions": tuple(map(tidy_label, self.sessions)) or ("",) * count,
            "groups": tuple(map(tidy_label, self.groups)) or ("",) * count,
            "times": tuple(map(float, self.times)) or (np.nan,) * count,
        }
        for field, entries in described.items():
            if len(entries) != count:
                raise InputError(f"{self.name!r} has {count} RDMs but {len(entries)} {field}. Give one each.")
            object.__setattr__(self, field, entries)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def has_time(self) -> bool:
        return not np.isnan(self.times).all()

    def matrices(self) -> Array:
        """Square matrices of shape (rdms, items, items). A similarity's diagonal is NaN: it is not kept."""
        count = len(self.items)
        square = np.full((len(self), count, count), np.nan if self.measure == "similarity" else 0.0)
        rows, columns = np.triu_indices(count, 1)
        square[:, rows, columns] = square[:, columns, rows] = self.values
        return square

    def to_frame(self) -> pd.DataFrame:
        """A row for each pair in each RDM: item1, item2, value, whose it is, and the measure and kind."""
        first, second = (
            np.array(self.items, dtype=object)[side] for side in np.triu_indices(len(self.items), 1)
        )
        columns = {
            "item1": np.tile(first, len(self)),
            "item2": np.tile(second, len(self)),
            "value": self.values.flatten(),
        }
        design = {
            "subject": self.subjects,
            "session": self.sessions,
            "group": self.groups,
            "block": [self.block] * len(self),
        }
        columns |= {
            role: np.repeat(np.array(each, dtype=object), len(first))
            for role, each in design.items()
            if any(each)
        }
        if self.has_time:
            columns["time"] = np.repeat(self.times, len(first))
        return pd.DataFrame(columns).assign(measure=self.measure, kind=self.kind)

    def select(self, items: Iterable[str]) -> Self:
        """These items, in this order."""
        place = positions_of(items, self.items, f"items of {self.name!r}")
        if np.array_equal(place, np.arange(len(self.items))):
            return self
        first, second = (place[side] for side in np.triu_indices(len(place), 1))
        pairs = pair_index(first, second, len(self.items))
        return replace(self, items=tuple(self.items[k] for k in place), values=self.values[:, pairs])

    def take(self, which: ArrayLike) -> Self:
        """The RDMs picked by a mask or by positions."""
        rows = np.arange(len(self))[np.asarray(which)]
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(
            self,
            values=self.values[rows],
            subjects=tuple(self.subjects[k] for k in rows),
            sessions=tuple(self.sessions[k] for k in rows),
            groups=tuple(self.groups[k] for k in rows),
            times=tuple(self.times[k] for k in rows),
        )

    def sorted(self) -> Self:
        """Items and RDMs in label order, so that nothing depends on the order in a file."""
        times = np.nan_to_num(self.times, nan=-np.inf, posinf=np.inf)

        def key(k: int) -> tuple[object, ...]:
            return sort_key(self.groups[k]), times[k], sort_key(self.subjects[k]), sort_key(self.sessions[k])

        return self.take(sorted(range(len(self)), key=key)).select(sorted_labels(self.items))

    def by_subject(self) -> Self:
        """One RDM for each person in each group and at each time: the mean over their sessions."""
        rows: dict[tuple[str, str, str], list[int]] = {}
        for k, (subject, group, time) in enumerate(zip(self.subjects, self.groups, self.times, strict=True)):
            rows.setdefault((subject, group, repr(time)), []).append(k)
        if len(rows) == len(self):
            return self
        with np.errstate(invalid="ignore"):
            means = [np.nansum(self.values[k], 0) / np.isfinite(self.values[k]).sum(0) for k in rows.values()]
        return replace(self.take([k[0] for k in rows.values()]), values=np.array(means), sessions=())

    def strata(self) -> Iterator[tuple[str, float, Self]]:
        """(group, time, their RDMs) for each group at each time."""
        groups, times = np.array(self.groups), np.array(self.times)
        for group in sorted_labels(self.groups):
            for time in np.unique(times[groups == group]):
                at_time = np.isnan(times) if np.isnan(time) else times == time
                yield group, float(time), self.take((groups == group) & at_time)

    def __repr__(self) -> str:
        return (
            f"<RDMs {self.name!r}: {len(self)} {self.kind} RDMs ({self.measure}) of "
            f"{len(set(self.subjects))} people, {len(self.items)} items>"
        )
