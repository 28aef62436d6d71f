"""The groups and times of a data set, which every analysis but `development` scores apart."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from cogfit.errors import warn
from cogfit.observations import RDMs
from cogfit.observations.trials import Trials

MOST_TIMES = 12

Data = TypeVar("Data", bound=RDMs | Trials)


def strata(data: Data) -> list[tuple[str, float, Data]]:
    """(group, time, their data) to score apart. Too many times, as with one age a person, are pooled."""
    times = data.times if isinstance(data, RDMs) else data.to_frame()["time"]
    pooled: RDMs | Trials = data
    if (count := len(np.unique(times))) > MOST_TIMES:
        warn(f"{data.name!r} has {count} different times, so analyses other than development pool them.")
        if isinstance(data, RDMs):
            pooled = replace(data, times=())
        else:
            pooled = type(data)(data.to_frame().drop(columns="time"), data.name)
    return cast("list[tuple[str, float, Data]]", list(pooled.strata()))


def blocks_by_stratum(blocks: Iterable[RDMs]) -> list[tuple[str, float, list[RDMs]]]:
    """(group, time, their part of each block), in the order in which the strata are met."""
    found: dict[tuple[str, str], list[RDMs]] = {}
    for block in blocks:
        for group, time, part in strata(block):
            found.setdefault((group, repr(time)), []).append(part)  # as text, so that NaN equals NaN
    return [(group, float(time), parts) for (group, time), parts in found.items()]
