"""A fit laid out for plotting: each mode's course with the data's own values, and the surface of the loss."""

from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.fit.development.clock import A0, NAMES, TAU
from cogfit.fit.development.estimates import Evidence
from cogfit.fit.development.known_modes import KnownModes
from cogfit.fit.development.likelihood import standardized
from cogfit.fit.development.sampling import time_bins
from cogfit.rsa.resampling import t_test

MOST_SETS = 6
MOST_BINS = 8
STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Course:
    """One mode, or one set of tied modes. `observed` (3, bins) is the data's estimate, low and high."""

    modes: Indices
    curve: Array
    observed: Array


def courses(evidence: Evidence, index: int, times: Array) -> tuple[Array, list[Course]]:
    """The mean time of each bin of one series, and the strongest modes' a(t) at `times` and in the data.

    The data's strength is the model's, corrected by regressing each response's residual on these modes.
    Scale is arbitrary, so the data show only how the modes stand to each other at each time.
    """
    surface, x, series = evidence.surface, evidence.x[None], evidence.design.series[index]
    final = surface.mode_weights(x, index, np.array([np.inf]))[0, 0]
    if isinstance(surface, KnownModes):
        groups = [group for group in surface.modes[index].tied_groups() if final[group[0]] > 0][:MOST_SETS]
    else:
        groups = list(evidence.visible(x)[0, :MOST_SETS, None])
    sets = np.array([np.isin(np.arange(len(final)), group) for group in groups]) * 1.0
    bins, firsts = time_bins(series.times, MOST_BINS), [group[0] for group in groups]
    weights, changes, r = _corrections(evidence, index, sets)
    observed = np.full((3, bins.max() + 1, len(groups)), np.nan)
    for k in range(bins.max() + 1):
        rows = bins == k
        if r[rows].mean() > 0:
            own = weights[rows][:, firsts] + changes[rows] / r[rows].mean()
            variance = own.var(axis=0, ddof=1) / len(own) if len(own) > 2 else np.full(len(groups), np.nan)
            test = t_test(own.mean(axis=0), variance, len(own) - 1)
            observed[:, k] = test.estimate, test.low, test.high
    observed = np.maximum(observed, 0) ** (1 / series.power)
    curves = surface.mode_weights(x, index, times)[0][:, firsts] ** (1 / series.power)
    shown = groups if isinstance(surface, KnownModes) else list(np.arange(len(groups))[:, None])
    centres = np.array([series.times[bins == k].mean() for k in range(bins.max() + 1)])
    return centres, [Course(group + 1, curves[:, k], observed[..., k]) for k, group in enumerate(shown)]


def _corrections(evidence: Evidence, index: int, sets: Array) -> tuple[Array, Array, Array]:
    """For each response: the model's mode weights, r times the change that each set's needs, and r."""
    surface, x, series = evidence.surface, evidence.x[None], evidence.design.series[index]
    weights, z = surface.mode_weights(x, index, series.times)[0], standardized(series.values)
    changes, r = np.full((len(z), len(sets)), np.nan), np.zeros(len(z))
    for row, w in enumerate(weights):
        present, step = np.isfinite(series.values[row]), STEP * w.max()
        moved = surface.read_out(x, index, np.vstack([w, w + step * sets])[None])[0]
        f = surface.responses[index].in_cells(moved)[:, present]
        f -= f.mean(axis=1, keepdims=True)
        if (length := np.linalg.norm(f[0])) > 1e-9 * np.abs(moved[0]).max():
            r[row] = z[row, present] @ f[0] / length
            slopes = (f[1:] - f[0]) / step
            seen = np.linalg.norm(slopes, axis=1) > 1e-6 * length / w.max()
            residual = z[row, present] * length - r[row] * f[0]
            changes[row, seen] = np.linalg.lstsq(slopes[seen].T, residual, rcond=1e-6)[0]
    return weights, changes, r


def landscape(evidence: Evidence, taus: Array, starts: Array) -> Array:
    """The loss above its minimum on a grid (a0 values, τ values), with all else held at the best fit."""
    surface = evidence.surface
    clocks = np.tile(evidence.x[: len(NAMES)], (len(starts), len(taus), 1))
    clocks[..., TAU] = np.log(taus)
    clocks[..., A0] = np.log(np.log(surface.clock.strongest / starts))[:, None]
    points = np.vstack([evidence.x, surface.with_clocks(evidence.x, clocks.reshape(-1, len(NAMES)))])
    loss = surface.clock_losses(points) @ evidence.sampling.full
    return np.maximum(loss[1:] - loss[0], 0).reshape(clocks.shape[:2])
