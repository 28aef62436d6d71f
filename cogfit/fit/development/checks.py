"""How far a fit can be trusted: what it leaves unexplained, and how far τ rests on its assumptions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.data import JudgedFeatures
from cogfit.fit.development.design import CELLS_FOR_A_CURVE, MatchedSeries
from cogfit.fit.development.estimates import Estimation
from cogfit.fit.development.experience import Experienced, resampled_features
from cogfit.fit.development.free_modes import FreeModes
from cogfit.fit.development.intervals import spread_interval
from cogfit.fit.development.levels import MOST_BINS
from cogfit.fit.development.objective import KnownModes, Objective, prepared
from cogfit.fit.development.parameters import ONSET, PRIOR, TAU, Constraints, LearningParameters
from cogfit.fit.development.population import MeanOfPeople, VariedPeople, with_spreads
from cogfit.fit.development.sampling import People, time_bins
from cogfit.stats.intervals import ALPHA, t_test
from cogfit.stats.optimize import minimize
from cogfit.stats.ranks import standardized

FLIPS = 999


@dataclass(frozen=True)
class Residuals:
    """`explained` is the model's share of the change with time that people agree on: NaN if there is no clear
    change. `left` is the share of all that people of one age agree on that it misses, and `p` tests that."""

    explained: float
    left: float
    p: float


def fitted_values(estimation: Estimation, index: int) -> Array:
    """The deep model's fit (responses, cells) to each standardised response, from its time alone."""
    objective, values = estimation.objective, estimation.design.series[index].values
    each, present = objective.responses[index], np.isfinite(values)
    f = each.in_cells(objective.expected(estimation.x, index))[each.time_of]
    z, fitted = standardized(values), np.full(values.shape, np.nan)
    degree = 3 if estimation.settings.link == "curved" else 1
    for row, kept in enumerate(present):
        terms = np.vander(f[row, kept] * np.sqrt(each.width), degree + 1)
        fitted[row, kept] = terms @ np.linalg.lstsq(terms, z[row, kept], rcond=1e-8)[0]
    return fitted


def residuals(estimation: Estimation, rng: np.random.Generator) -> Residuals | None:
    """From products of different people's responses, in which noise cancels. Under a true model a person's
    residuals are as likely to have the opposite sign. Nothing without people to compare."""
    sampling = estimation.sampling
    if not isinstance(sampling, People) or len(estimation.design.times) < 2:
        return None
    # By pair of people: products of residuals at one age, and those of the data's change with age.
    shared, change = np.zeros((2, sampling.count, sampling.count))
    reliable = missed = 0.0
    for k, series in enumerate(estimation.design.series):
        person, bins = sampling.units.of_row[sampling.slices[k]], time_bins(series.times, MOST_BINS)
        others = person[:, None] != person
        same, apart = others & (bins[:, None] == bins), others & (bins[:, None] != bins)
        if not (same.any() and apart.any()):
            continue
        z, contrast = standardized(series.values), same - apart * same.sum() / apart.sum()
        left = np.nan_to_num(z - fitted_values(estimation, k))
        usual = standardized(z.mean(axis=0) + 0 * series.values)
        moved = z - np.sum(z * usual, axis=1, keepdims=True) * usual
        products = left @ left.T
        np.add.at(shared, (person[:, None], person), products * same)
        np.add.at(change, (person[:, None], person), moved @ moved.T * contrast)
        reliable, missed = reliable + np.sum(z @ z.T * same), missed + np.sum(products * contrast)
    if reliable <= 0:
        return None
    signs = rng.choice([-1.0, 1.0], (FLIPS, sampling.count))
    p, p_change = (
        (1 + np.sum(np.sum(signs @ m * signs, axis=1) >= m.sum())) / (1 + FLIPS) for m in (shared, change)
    )
    explained = np.clip(1 - missed / change.sum(), 0, 1) if p_change < ALPHA else np.nan
    return Residuals(float(explained), float(np.clip(shared.sum() / reliable, 0, 1)), float(p))


FEATURE_RESAMPLES = 10
MOST_STEPS, ROUGH, QUARTILE = 25, 0.05, 0.6745
RESAMPLES, NEARBY, MOST_SPREAD = 30, 20, 1.0
CLEAR_GAIN = 3.3
"""In log-likelihood: p = .01 for one parameter. The spread between people must bear it out too."""


def sensitivity(estimation: Estimation, rng: np.random.Generator) -> pd.DataFrame:
    """τ under other assumptions: assumption, tau, low, high, and whether the fit is "better", "worse" or
    "alike". `low` and `high` are what each adds to the range of τ: nothing if it fits worse, its estimate if
    it fits alike, and its 95% interval if it fits better."""
    rows = [_variant(estimation, *each) for each in _variants(estimation)]
    tau = float(np.exp(estimation.x[TAU]))
    if estimation.design.matched:
        reach = _feature_reach(estimation, rng)
        rows.append(("features", tau, tau / reach, tau * reach, "alike"))
    return pd.DataFrame(rows, columns=["assumption", "tau", "low", "high", "fit"])


def _variants(estimation: Estimation) -> Iterator[tuple[str, Constraints, Sequence[int]]]:
    """Each assumption's name, its settings and the power of each series' kernel."""
    design, settings, free = estimation.design, estimation.settings, estimation.objective.parameters.free
    powers = [series.power for series in design.series]
    if ONSET not in free:
        yield "onset", replace(settings, onset="free"), powers
    # Judged features are outputs, from which no other kernel follows.
    other = [s.power if isinstance(s.source, JudgedFeatures) else 3 - s.power for s in design.series]
    if other != powers:
        yield "kernel", settings, other
    if design.matched and np.median(estimation.sampling.cells) >= CELLS_FOR_A_CURVE:
        yield "link", replace(settings, link="linear" if settings.link == "curved" else "curved"), powers
    if PRIOR not in free and not isinstance(_alike(estimation.objective), Experienced):
        yield "prior", replace(settings, prior="free"), powers
    means = not isinstance(estimation.sampling, People) and settings.tau_sd != 0
    if means and type(estimation.objective) is KnownModes:
        yield "spread", settings, powers


def _alike(objective: Objective) -> Objective:
    return objective.alike if isinstance(objective, VariedPeople) else objective


def _objective(estimation: Estimation, settings: Constraints, powers: Sequence[int]) -> Objective:
    design, sampling, alike = estimation.design, estimation.sampling, _alike(estimation.objective)
    parameters = LearningParameters(settings, sampling.times, design.strongest)
    if isinstance(alike, FreeModes):
        return FreeModes(parameters, alike.responses, powers, alike.rank, alike.general)
    assert isinstance(alike, KnownModes)
    parts = list(alike.responses), alike.readouts
    if settings.link != estimation.settings.link:
        parts = prepared(design.matched, sampling, settings.link == "curved", in_cells=True)
    other = (
        Experienced(parameters, design.matched, parts, alike.experiences)
        if isinstance(alike, Experienced)
        else KnownModes(parameters, design.matched, parts, alike.rank)
    )
    other.powers = list(powers)
    return estimation.objective.like(other) if isinstance(estimation.objective, VariedPeople) else other


def _variant(
    estimation: Estimation, name: str, settings: Constraints, powers: Sequence[int]
) -> tuple[str, float, float, float, str]:
    objective, sampling, start = _objective(estimation, settings, powers), estimation.sampling, estimation.x
    starts = start[None]
    if isinstance(objective, FreeModes) and name == "kernel":
        starts = objective.starts(sampling.full)
    elif name == "spread":
        grid = objective.parameters.grid(objective.lower, objective.upper, coarse=True)
        nearby = grid[np.argsort(objective.loss(grid, sampling.full))[:NEARBY]]
        objective = MeanOfPeople(cast("KnownModes", objective), (0, MOST_SPREAD))
        starts = with_spreads(np.vstack([start, nearby]), [0.15, 0.3, 0.6])
        starts = starts[np.argsort(objective.loss(starts, sampling.full))[:2]]
    elif name != "link" and not isinstance(objective, VariedPeople | FreeModes):
        grid = objective.parameters.grid(objective.lower, objective.upper, coarse=True)
        starts = np.vstack([start, with_spreads(grid, [0])[np.argmin(objective.loss(grid, sampling.full))]])
    tolerance = max(ROUGH, objective.rough_tolerance)
    found, loss = minimize(
        objective,
        starts,
        sampling.full,
        objective.lower,
        objective.upper,
        tolerance,
        steps=MOST_STEPS,
    )
    x = found[np.argmin(loss)]
    # A curve is judged by what it gains at its own optimum over the straight line's, not by its freedom.
    judge = objective if name == "link" and settings.link == "curved" else estimation.objective
    before = judge.row_losses(start[None])[0]
    gains = before - (judge if name == "link" else objective).row_losses(x[None])[0]
    gain = t_test(gains @ sampling.full, *sampling.variance(gains))
    tau = float(np.exp(x[TAU]))
    if gain.high < 0 and gain.estimate < -CLEAR_GAIN:
        return name, tau, np.nan, np.nan, "worse"
    if not (gain.estimate > CLEAR_GAIN and 2 * gain.estimate > gain.high - gain.estimate):
        return name, tau, tau, tau, "alike"
    resamples = sampling.resamples(RESAMPLES, np.random.default_rng(0))
    refits = minimize(
        objective, np.tile(x, (len(resamples), 1)), resamples, objective.lower, objective.upper, np.inf
    )[0]
    low, high = np.exp(spread_interval(x[TAU], refits[:, TAU], sampling))
    return name, tau, float(low), float(high), "better"


def _feature_reach(estimation: Estimation, rng: np.random.Generator) -> float:
    """The factor by which τ may be off because features are a sample. They are drawn again with replacement,
    and the median shift of ln τ is added to two robust SDs, with one τ for all and equal frequencies."""
    design, sampling, alike = estimation.design, estimation.sampling, _alike(estimation.objective)
    assert isinstance(alike, KnownModes)

    def refit(matched: Sequence[MatchedSeries], start: Array) -> Array:
        objective = KnownModes(alike.parameters, matched, prepared(matched, sampling), alike.rank)
        return minimize(objective, start[None], sampling.full, alike.lower, alike.upper, ROUGH)[0][0]

    usual, changes = refit(design.matched, estimation.x), []
    tables = {id(part.world.table): len(part.world.table.features) for part in design.matched}
    for _ in range(FEATURE_RESAMPLES):
        counts = {key: rng.multinomial(n, np.full(n, 1 / n)) for key, n in tables.items()}
        drawn = [resampled_features(part, counts[id(part.world.table)]) for part in design.matched]
        if all(part.world.modes.rank for part in drawn):
            changes.append(refit(drawn, usual)[TAU] - usual[TAU])
    shift = np.median(changes or [0.0])
    return float(np.exp(abs(shift) + 2 * np.median(np.abs((changes or [0.0]) - shift)) / QUARTILE))
