"""Designs without responses: made from a feature table, or copied for other numbers of people."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from cogfit.analyses.study import Study
from cogfit.arrays import Indices
from cogfit.data import Choices, Features, Induction, RDMs
from cogfit.data.geometry import centred_kernel, squared_distances
from cogfit.data.labels import sort_key, sorted_labels
from cogfit.data.trials import Trials
from cogfit.errors import InputError, warn
from cogfit.fit.comparison.ratings import SMALLEST_BLOCK
from cogfit.stats.intervals import defined_mean

WEAKEST = 1e-9
Data = TypeVar("Data", bound=RDMs | Trials)


def _people_and_times(data: RDMs | Trials) -> pd.DataFrame:
    if isinstance(data, RDMs):
        return pd.DataFrame({"subject": data.subjects, "time": data.times})
    return data.to_frame()[["subject", "time"]]


def people_of(parts: Sequence[RDMs | Trials]) -> list[str]:
    """In the order of their first time, and then of their names."""
    first = pd.concat(map(_people_and_times, parts)).fillna({"time": 0}).groupby("subject")["time"].min()
    return sorted(first.index, key=lambda name: (first[name], sort_key(name)))


def recruited(parts: Sequence[Data], people: int) -> list[Data | None]:
    """The same design for so many people, each with the trials of a listed one. None for an empty part."""
    listed = people_of(parts)
    chosen = pd.DataFrame({"subject": [listed[k] for k in reused_people(len(listed), people)]})
    chosen["name"] = chosen["subject"] + "#" + chosen.groupby("subject").cumcount().astype(str)
    return [_for_people(part, chosen) for part in parts]


def _for_people(data: Data, chosen: pd.DataFrame) -> Data | None:
    rows = _people_and_times(data).reset_index(names="row").merge(chosen, on="subject")
    if rows.empty:
        return None
    if isinstance(data, RDMs):
        return replace(data.take(rows["row"].to_numpy()), subjects=tuple(rows["name"]))
    return type(data)(data.to_frame().iloc[rows["row"]].assign(subject=rows["name"].to_numpy()), data.name)


def reused_people(listed: int, wanted: int) -> Indices:
    """Whose trials each of the `wanted` people is given. Even steps keep every part of the list in."""
    return (2 * np.arange(wanted) + 1) * listed // (2 * wanted)


def has_responses(data: RDMs | Trials) -> bool:
    """A design without responses holds one placeholder throughout."""
    if isinstance(data, Choices):
        return bool((frame := data.to_frame())["choice"].ne(frame.get("option1", "")).any())
    values = data.values if isinstance(data, RDMs) else data.to_frame()[data.response].to_numpy()
    return bool(np.nanmax(values) > np.nanmin(values))


def varied(data: Data) -> Data:
    """The same design, with responses that matching will not set aside for being constant."""
    if isinstance(data, RDMs):
        return replace(data, values=0 * data.values + 1 + np.arange(data.values.shape[1]))
    frame = data.to_frame()
    return type(data)(frame.assign(rating=frame.groupby(list(data.labels)).ngroup()), data.name)


def stimuli(study: Study, wanted: int | Sequence[str]) -> tuple[str, ...]:
    """The items named, or so many drawn from the first feature table."""
    if not study.features:
        raise InputError("A design is planned from a feature table. Give the study `features`.")
    if not isinstance(wanted, int):
        table = study.features_for(wanted) or study.features[0]
        return sorted_labels(table.items[row] for row in table.positions(wanted))
    name, items = study.features[0].name, study.features[0].items
    if len(items) < SMALLEST_BLOCK:
        raise InputError(f"{name!r} has {len(items)} items. A design needs {SMALLEST_BLOCK}.")
    if len(items) > wanted:
        warn(f"The design uses {wanted} random items of {len(items)}. To choose them, list them in `items`.")
    return sorted_labels(items[k] for k in np.random.default_rng(study.seed).permutation(len(items))[:wanted])


def all_pairs(items: tuple[str, ...], name: str, times: Iterable[float] = ()) -> RDMs:
    """One person's RDM of placeholders, or theirs at each of these `times`."""
    times = tuple(times)
    values, subjects = np.ones((len(times) or 1, math.comb(len(items), 2))), ("1",) * (len(times) or 1)
    return RDMs(items, values, "squared_distance", "behavioral", name, subjects=subjects, times=times)


def possible_arguments(items: Sequence[str], premises: int) -> int:
    return (premises + 1) * math.comb(len(items), premises + 1)


def random_arguments(items: Sequence[str], count: int, rng: np.random.Generator, size: int = 2) -> Induction:
    """So many different arguments, or all that there are, each with `size` premises."""
    drawn: dict[tuple[tuple[str, ...], str], None] = {}
    while len(drawn) < min(count, possible_arguments(items, size)):
        *premises, conclusion = (items[k] for k in rng.choice(len(items), size + 1, replace=False))
        drawn[sorted_labels(premises), conclusion] = None
    frame = pd.DataFrame(list(drawn), columns=["premises", "conclusion"])
    return Induction(frame.assign(rating=1.0), "planned arguments")


def world_behind(rdms: RDMs, power: float, rank: int | None = None) -> Features:
    """A table with s_1 = 1 whose V S^`power` Vᵀ is the mean RDM's centred kernel, above its floor."""
    if not has_responses(rdms):
        raise InputError("with no responses yet, it takes a feature table that holds all the items")
    mean = defined_mean(squared_distances(rdms.values, rdms.measure))
    strengths, v = np.linalg.eigh(centred_kernel(np.where(np.isnan(mean), np.nanmean(mean), mean)))
    if rdms.measure != "crossnobis":  # noise adds the same to every mode but the constant, which sorts first
        strengths -= max(strengths[1], 0)
    kept = np.flatnonzero(strengths > WEAKEST * np.abs(strengths).max())[::-1][:rank]
    if not len(kept):
        raise InputError("the mean RDM has no modes")
    table = v[:, kept] * (strengths[kept] / strengths[-1]) ** (1 / power)
    return Features(rdms.items, tuple(map(str, kept)), table, f"the modes of {rdms.name}")
