"""What every simulated design has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from cogfit.fit.recovery import stand_ins
from cogfit.observations import RDMs
from cogfit.observations.labels import sort_key
from cogfit.observations.trials import Trials
from cogfit.results import Comparison, Dropped, Keys
from cogfit.study.recovery.options import Options
from cogfit.study.significance import outcome

DEFAULT_NOISE, DEFAULT_PEOPLE = 1.0, 20

Data = TypeVar("Data", bound=RDMs | Trials)


@dataclass(frozen=True)
class Noise:
    sd: float
    origin: Literal["stated", "matched", "default"]

    @classmethod
    def of(cls, options: Options, matched: float) -> "Noise":
        if options.noise is not None:
            return cls(options.noise, "stated")
        return cls(DEFAULT_NOISE, "default") if math.isnan(matched) else cls(matched, "matched")


@dataclass(frozen=True)
class Recovered:
    """One parameter in one run. `estimate` is NaN if it was withheld. Grid points have no interval."""

    parameter: str
    true: float
    estimate: float
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Run:
    """One simulated study. `verdicts` has 1 for each model that the true one beat, −1 for each that beat
    it, and 0 where the test could not tell."""

    winners: tuple[str, ...]
    verdicts: Mapping[str, int] = field(default_factory=dict)
    recovered: Sequence[Recovered] = ()


class Experiment(ABC):
    """One data set's design, or one pair's. It is sent to workers, so holds predictions and not models.

    `roles` covers every model that can win, and data come from each of `truths`. Power is found at every
    number of people for those in `powered`, and at the design's own for the `challenger`. `listed` is the
    number of people in the design, and `noises` is by data set.
    """

    keys: Keys
    roles: dict[str, str]
    truths: list[str]
    powered: list[str]
    listed: int
    noises: dict[str, Noise]
    method: str
    challenger = ""
    obstacles: Sequence[str] = ()
    """Why the analysis would give no verdict on this design, whatever the responses."""
    caveats: Sequence[str] = ()
    dropped: Sequence[Dropped] = ()

    @abstractmethod
    def runs(self, truth: str, people: int, streams: Sequence[np.random.Generator]) -> list[Run]:
        """Simulate and analyse one study for each generator."""

    @property
    def tested(self) -> list[str]:
        return [name for name in dict.fromkeys([*self.powered, self.challenger]) if name in self.truths]

    def sizes(self, options: Options) -> tuple[int, list[int]]:
        """The design's own number of people, and all the numbers to try."""
        stated = sorted(options.people)
        own = self.listed if self.listed > 1 else stated[(len(stated) - 1) // 2] if stated else DEFAULT_PEOPLE
        return own, sorted({own, *(stated or (max(own // 2, 2), 2 * own))})


def powered(truths: Sequence[str], options: Options, usual: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(options.power or usual) if name in truths]


def verdicts(truth: str, comparisons: Iterable[Comparison], opponents: Iterable[str]) -> dict[str, int]:
    """From the corrected tests that set the true model against one of the `opponents`."""
    signs = {}
    for row in comparisons:
        sign = outcome(row)
        signs[row.model, row.rival], signs[row.rival, row.model] = sign, -sign
    return {other: signs[truth, other] for other in opponents if (truth, other) in signs}


def opponents(roles: Mapping[str, str], fitted: Iterable[str]) -> list[str]:
    """All but the theory's fitted forms, which contain its fixed ones and so cannot lose to them."""
    flexible = set(fitted)
    return [name for name, role in roles.items() if role == "rival" or name not in flexible]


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
    chosen = pd.DataFrame({"subject": [listed[k] for k in stand_ins(len(listed), people)]})
    chosen["name"] = chosen["subject"] + "#" + chosen.groupby("subject").cumcount().astype(str)
    return [_for_people(part, chosen) for part in parts]


def _for_people(data: Data, chosen: pd.DataFrame) -> Data | None:
    rows = _people_and_times(data).reset_index(names="row").merge(chosen, on="subject")
    if rows.empty:
        return None
    if isinstance(data, RDMs):
        return replace(data.take(rows["row"].to_numpy()), subjects=tuple(rows["name"]))
    return type(data)(data.to_frame().iloc[rows["row"]].assign(subject=rows["name"].to_numpy()), data.name)


def has_responses(data: RDMs | Trials) -> bool:
    """A design without responses holds one placeholder throughout."""
    values = data.values if isinstance(data, RDMs) else data.to_frame()[data.response].to_numpy()
    return bool(np.nanmax(values) > np.nanmin(values))
