"""Choosing the number of modes by held-out data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.development.design import DevelopmentDesign
from cogfit.fit.development.experience import Experience, Experienced
from cogfit.fit.development.free_modes import FreeModes
from cogfit.fit.development.geometries import FixedGeometry
from cogfit.fit.development.objective import KnownModes, Objective, prepared
from cogfit.fit.development.parameters import Constraints, LearningParameters
from cogfit.fit.development.sampling import Sampling
from cogfit.models.scaled_normal import correlation_losses
from cogfit.stats.intervals import t_test

MOST_MODES = 12
"""The most modes that are tried without features, unless `rank` asks for more."""
PATIENCE = 2
STILL = Constraints(tau=1.0, a0=1e-3)
"""Parameters that are never read, for geometries that do not change."""


@dataclass(frozen=True, eq=False)
class RankScore:
    """A rank, and the correlation of each row with a prediction that was fitted without it."""

    rank: int
    held_out: Array


@dataclass(frozen=True, eq=False)
class Candidate(RankScore):
    objective: Objective


Tried = TypeVar("Tried", bound=RankScore)


@dataclass(frozen=True, eq=False)
class RankChoice:
    """The simplest candidate within a standard error of the best, and the ranks that are not clearly worse.

    `rank_high` is infinite if the largest rank that could be tried is among them.
    """

    best: Candidate
    rank_low: int
    rank_high: float
    at_limit: bool


def choose_deep(
    design: DevelopmentDesign, sampling: Sampling, settings: Constraints, experiences: Sequence[Experience]
) -> RankChoice:
    indices = range(len(design.series))
    if not design.matched:
        unchanging = len(design.times) == 1
        return choose_free(design, sampling, indices, STILL if unchanging else settings, settings.rank)
    parameters, parts = (
        LearningParameters(settings, sampling.times, design.strongest),
        prepared(design.matched, sampling, settings.link == "curved", bool(experiences)),
    )
    most = max(part.world.modes.rank for part in design.matched)
    if experiences:
        objective = Experienced(parameters, design.matched, parts, experiences)
        return _choice([_candidate(objective, most, sampling, indices)], sampling, most)
    if settings.rank == "free":
        ranks = [*range(1, min(MOST_MODES, most)), *np.geomspace(min(MOST_MODES, most), most, 6).round()]
    else:
        ranks = [min(settings.rank or most, most)]
    candidates = [
        _candidate(KnownModes(parameters, design.matched, parts, rank), rank, sampling, indices)
        for rank in sorted(set(map(int, ranks)))
    ]
    return _choice(candidates, sampling, most)


def choose_free(
    design: DevelopmentDesign,
    sampling: Sampling,
    indices: Sequence[int],
    settings: Constraints,
    rank: int | str | None,
) -> RankChoice:
    """Free modes for some of the series, with the general mode visible only if that predicts better."""
    responses = [
        sampling.responses(k).timeless if settings is STILL else sampling.responses(k) for k in indices
    ]
    parameters, powers = (
        LearningParameters(settings, sampling.times, 1.0),
        [design.series[k].power for k in indices],
    )
    room = len(design.series[0].source.items) - 1 - (settings is STILL)  # the offset hides a last fixed mode
    given = None if rank is None or isinstance(rank, str) else min(rank, room)
    fewest = given or (1 if settings is STILL else 2)  # one mode alone has no course to show
    most = given or min(room, MOST_MODES)

    def climb(start: int, general: bool) -> list[Candidate]:
        def candidate(modes: int) -> Candidate:
            return _candidate(
                FreeModes(parameters, responses, powers, modes, general), modes, sampling, indices
            )

        return _climb(candidate, range(start, most + 1), sampling)

    if settings is STILL:
        return _choice(climb(fewest, False), sampling, most)
    leaning = climb(fewest, True)
    plain = climb(max(_choice(leaning, sampling, most).best.rank - 1, fewest), False)
    upright, either = _choice(plain, sampling, most), _choice(leaning, sampling, most)
    gain, error, dof = _gain(either.best, upright.best, sampling)
    return either if t_test(gain, error**2, dof).low > 0 else upright


def static_rank(design: DevelopmentDesign, sampling: Sampling, index: int, deep: Objective) -> int:
    """The rank of the unchanging geometry that best predicts one series. It is always offered more modes
    than the deep model has, general mode included, or that could win by its extra mode with no change."""
    rows, responses = sampling.slices[index], deep.responses[index]
    geometry = FixedGeometry(responses, sampling.folds[:, rows])

    @cache
    def candidate(rank: int) -> RankScore:
        r = np.zeros(len(sampling.full))
        r[rows] = sampling.held_out(index, responses.timeless, geometry.fit(rank))
        return RankScore(rank, r)

    room = len(design.series[index].source.items) - 2
    tried = _climb(candidate, range(1, min(room, MOST_MODES) + 1), sampling)
    larger = [candidate(min(len(deep.places) + extra, room)) for extra in (0, 1)]
    return max([*tried, *larger], key=lambda each: each.held_out @ sampling.full).rank


def _climb(candidate: Callable[[int], Tried], ranks: range, sampling: Sampling) -> list[Tried]:
    """Add modes until `PATIENCE` more have not helped."""
    tried: list[Tried] = []
    for rank in ranks:
        tried.append(candidate(rank))
        if rank - _simplest(tried, sampling).rank >= PATIENCE:
            break
    return tried


def _candidate(objective: Objective, rank: int, sampling: Sampling, indices: Sequence[int]) -> Candidate:
    """Rows of the series that are not in `indices` get r = 0."""
    x = objective.fit(np.hstack([sampling.folds[:, sampling.slices[k]] for k in indices]))
    r = np.zeros(len(sampling.full))
    for place, k in enumerate(indices):
        r[sampling.slices[k]] = sampling.held_out(
            k, objective.responses[place], objective.predictions(x, place)
        )
    return Candidate(rank, r, objective)


def _gain(one: RankScore, other: RankScore, sampling: Sampling) -> tuple[float, float, float]:
    """How much lower the held-out loss of `one` is, with a standard error and degrees of freedom."""
    gains = correlation_losses(other.held_out, sampling.cells) - correlation_losses(
        one.held_out, sampling.cells
    )
    variance, dof = sampling.variance(gains)
    return float(gains @ sampling.full), float(np.sqrt(variance + 0.25)), float(dof)


def _shortfalls(candidates: Sequence[RankScore], sampling: Sampling) -> Array:
    """The `_gain` (3, candidates) of the best candidate over each."""
    top = min(candidates, key=lambda each: correlation_losses(each.held_out, sampling.cells) @ sampling.full)
    return np.array([_gain(top, each, sampling) for each in candidates]).T


def _simplest(candidates: Sequence[Tried], sampling: Sampling) -> Tried:
    gain, error, _ = _shortfalls(candidates, sampling)
    return candidates[int(np.argmax(gain <= error))]


def _choice(candidates: Sequence[Candidate], sampling: Sampling, most: int) -> RankChoice:
    gain, error, dof = _shortfalls(candidates, sampling)
    ranks = np.array([each.rank for each in candidates])[t_test(gain, error**2, dof).low <= 0]
    best = _simplest(candidates, sampling)
    endless = ranks.max() == candidates[-1].rank
    return RankChoice(best, int(ranks.min()), np.inf if endless else float(ranks.max()), best.rank == most)
