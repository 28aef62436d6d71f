"""RDMs as one file gives them, and their joining by label into data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np

from cogfit import limits
from cogfit.arrays import Array, Indices, Mask
from cogfit.errors import InputError, warn
from cogfit.io.spelling import spellings
from cogfit.io.tables.cells import as_text
from cogfit.observations import Kind, Measure, RDMs
from cogfit.observations.rdms import pair_index


@dataclass(frozen=True, eq=False)
class Stack:
    """`values` of shape (rdms, pairs). `design` has a text for each RDM under subject, session, time, ..."""

    origin: str
    items: Sequence[str]
    values: Array
    design: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, rdms: RDMs, origin: str) -> Self:
        design = {
            "subject": rdms.subjects,
            "session": rdms.sessions,
            "group": rdms.groups,
            "block": [rdms.block] * len(rdms),
            "time": [as_text(time) for time in rdms.times],
        }
        return cls(
            origin, rdms.items, rdms.values, {role: texts for role, texts in design.items() if any(texts)}
        )

    def __len__(self) -> int:
        return len(self.values)

    def texts(self, role: str) -> Sequence[str]:
        return self.design.get(role, [""] * len(self))

    def described(self, **design: Sequence[str]) -> Self:
        return replace(self, design={**self.design, **design})

    def take(self, keep: Mask) -> Self:
        if keep.all():
            return self
        design = {role: list(compress(texts, keep)) for role, texts in self.design.items()}
        return replace(self, values=self.values[keep], design=design)

    def keep_items(self, keep: Mask) -> Self:
        if keep.all():
            return self
        first, second = np.triu_indices(len(keep), 1)
        items = list(compress(self.items, keep))
        return replace(self, items=items, values=self.values[:, keep[first] & keep[second]])


def check_size(rdms: int, items: int, what: object) -> None:
    limits.ITEMS.check(items, what)
    limits.CELLS.check(rdms * items * (items - 1) // 2, what)


def joined(stacks: Sequence[Stack], measure: Measure, kind: Kind, name: str, block: str = "") -> RDMs:
    """One data set over everybody's items, matched by label. Pairs that a stack lacks are missing."""
    spelt = spellings((item for stack in stacks for item in stack.items), repr(name))
    place = {item: k for k, item in enumerate(dict.fromkeys(spelt.values()))}
    if len(place) < 2:
        raise InputError(f"{stacks[0].origin} has fewer than two items. An RDM needs two or more.")
    check_size(sum(map(len, stacks)), len(place), repr(name))
    parts = [
        _spread(s.values, np.array([place[spelt[item]] for item in s.items]), len(place)) for s in stacks
    ]
    if short := [stack for stack in stacks if len(stack.items) < len(place)]:
        lacking = sorted(set(place) - {spelt[item] for item in short[0].items})
        warn(
            f"{short[0].origin} lacks {len(lacking)} of the items of {name!r}, such as {lacking[0]!r}. Their "
            "pairs count as missing. If it spells them differently, add `aliases`."
        )
    subjects, sessions, groups, times = (
        [text for stack in stacks for text in stack.texts(role)]
        for role in ("subject", "session", "group", "time")
    )
    return RDMs(
        tuple(place),
        parts[0] if len(parts) == 1 else np.vstack(parts),
        measure,
        kind,
        name,
        block,
        tuple(subjects),
        tuple(sessions),
        tuple(groups),
        tuple(float(time or "nan") for time in times),
    )


def _spread(values: Array, places: Indices, count: int) -> Array:
    """RDMs of the items at `places`, as RDMs of all `count` items."""
    if np.array_equal(places, np.arange(count)):
        return values
    whole = np.full((len(values), count * (count - 1) // 2), np.nan)
    first, second = np.triu_indices(len(places), 1)
    whole[:, pair_index(places[first], places[second], count)] = values
    return whole
