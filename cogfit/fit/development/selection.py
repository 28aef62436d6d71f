"""Choosing the number of modes by held-out data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.development.clock import Clock, Settings
from cogfit.fit.development.design import Design
from cogfit.fit.development.free_modes import FreeModes
from cogfit.fit.development.known_modes import KnownModes, prepared
from cogfit.fit.development.likelihood import Responses, losses
from cogfit.fit.development.sampling import Sampling
from cogfit.fit.development.surface import Surface
from cogfit.rsa.resampling import t_test

MOST_MODES = 12
"""The most modes that are tried without features, unless `rank` asks for more."""
PATIENCE = 2
STILL = Settings(tau=1.0, a0=1e-3)
"""A clock that is never read, for geometries that do not change."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model, and the correlation of each row with a prediction that was fitted without it."""

    surface: Surface
    rank: int
    held_out: Array


@dataclass(frozen=True, eq=False)
class Choice:
    """The simplest candidate within a standard error of the best, and the ranks that are not clearly worse.

    `top` is the best itself. `rank_high` is infinite if the largest rank that could be tried is among them.
    """

    best: Candidate
    top: Candidate
    rank_low: int
    rank_high: float
    at_limit: bool


def choose_deep(design: Design, sampling: Sampling, settings: Settings) -> Choice:
    indices = range(len(design.series))
    if not design.readings:
        unchanging = len(design.times) == 1
        return choose_free(design, sampling, indices, STILL if unchanging else settings, settings.rank)
    clock, parts = Clock(settings, sampling.times, design.strongest), prepared(design.readings, sampling)
    most = max(reading.world.modes.rank for reading in design.readings)
    if settings.rank == "free":
        ranks = [*range(1, min(MOST_MODES, most)), *np.geomspace(min(MOST_MODES, most), most, 6).round()]
    else:
        ranks = [min(settings.rank or most, most)]
    candidates = [
        _candidate(KnownModes(clock, design.readings, parts, sampling.cells, rank), rank, sampling, indices)
        for rank in sorted(set(map(int, ranks)))
    ]
    return _choice(candidates, sampling, most)


def choose_free(
    design: Design, sampling: Sampling, indices: Sequence[int], settings: Settings, rank: int | str | None
) -> Choice:
    """Free modes for some of the series, with the general mode visible only if that predicts better."""
    times = [np.full(len(each), np.inf) if settings is STILL else each for each in sampling.series_times]
    responses = [Responses(sampling.values[k], times[k]) for k in indices]
    cells = np.concatenate([sampling.cells[sampling.slices[k]] for k in indices])
    clock, powers = Clock(settings, sampling.times, 1.0), [design.series[k].power for k in indices]
    room = len(design.series[0].source.items) - 1 - (settings is STILL)  # the offset hides a last fixed mode
    given = None if rank is None or isinstance(rank, str) else min(rank, room)
    fewest = given or (1 if settings is STILL else 2)  # one mode alone has no course to show
    most = given or min(room, MOST_MODES)

    def climb(start: int, general: bool) -> list[Candidate]:
        def candidate(modes: int) -> Candidate:
            return _candidate(
                FreeModes(clock, responses, cells, powers, modes, general), modes, sampling, indices
            )

        return _climb(candidate, range(start, most + 1), sampling)

    if settings is STILL:
        return _choice(climb(fewest, False), sampling, most)
    leaning = climb(fewest, True)
    plain = climb(max(_choice(leaning, sampling, most).best.rank - 1, fewest), False)
    upright, either = _choice(plain, sampling, most), _choice(leaning, sampling, most)
    gain, error, dof = _gain(either.best, upright.best, sampling)
    return either if t_test(gain, error**2, dof).low > 0 else upright


def choose_static(design: Design, sampling: Sampling, index: int, deep_rank: int) -> Surface:
    """The unchanging geometry that best predicts one series. It is always offered more modes than the deep
    model has, general mode included, or that could win by its extra mode with no change at all."""
    room = len(design.series[index].source.items) - 2
    larger = {min(deep_rank + extra, room) for extra in (1, 2)}
    tops = [choose_free(design, sampling, [index], STILL, rank).top for rank in (None, *sorted(larger))]
    return max(tops, key=lambda each: each.held_out @ sampling.full).surface


def _climb(candidate: Callable[[int], Candidate], ranks: range, sampling: Sampling) -> list[Candidate]:
    """Add modes until `PATIENCE` more have not helped."""
    tried: list[Candidate] = []
    for rank in ranks:
        tried.append(candidate(rank))
        if rank - _choice(tried, sampling, ranks[-1]).best.rank >= PATIENCE:
            break
    return tried


def _candidate(surface: Surface, rank: int, sampling: Sampling, indices: Sequence[int]) -> Candidate:
    """Rows of the series that are not in `indices` get r = 0."""
    x = surface.fit(np.hstack([sampling.folds[:, sampling.slices[k]] for k in indices]))
    r = np.zeros(len(sampling.full))
    for place, k in enumerate(indices):
        r[sampling.slices[k]] = sampling.held_out(k, surface.responses[place], surface.predictions(x, place))
    return Candidate(surface, rank, r)


def _gain(one: Candidate, other: Candidate, sampling: Sampling) -> tuple[float, float, float]:
    """How much lower the held-out loss of `one` is, with a standard error and degrees of freedom."""
    gains = losses(other.held_out, sampling.cells) - losses(one.held_out, sampling.cells)
    variance, dof = sampling.variance(gains)
    return float(gains @ sampling.full), float(np.sqrt(variance + 0.25)), float(dof)


def _choice(candidates: Sequence[Candidate], sampling: Sampling, most: int) -> Choice:
    top = min(candidates, key=lambda each: losses(each.held_out, sampling.cells) @ sampling.full)
    gain, error, dof = np.array([_gain(top, each, sampling) for each in candidates]).T
    ranks = np.array([each.rank for each in candidates])[t_test(gain, error**2, dof).low <= 0]
    best = candidates[int(np.argmax(gain <= error))]
    endless = ranks.max() == candidates[-1].rank
    return Choice(best, top, int(ranks.min()), np.inf if endless else float(ranks.max()), best.rank == most)
