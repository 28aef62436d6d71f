"""The likelihood of numbers on a scale of each person's own, such as ratings and RDMs."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.models.likelihoods import Likelihood
from cogfit.stats.intervals import defined_mean
from cogfit.stats.ranks import standard_scores, standardized

LEAST_NOISE = 0.003
"""Added to 1 − r², so that no response outweighs the rest by being fitted exactly."""


def correlation_losses(r: Array, cells: Array) -> Array:
    """(n/2) ln(1 − r²) for each response. A negative correlation is no better than none."""
    return cells / 2 * np.log(1 + LEAST_NOISE - np.clip(r, 0, 1) ** 2)


def loss_slopes(r: Array, cells: Array) -> Array:
    """−∂loss/∂r."""
    r = np.clip(r, 0, 1)
    return cells * r / (1 + LEAST_NOISE - r**2)


BATCH_NUMBERS = 400_000
"""Points are evaluated in batches of about this many predicted numbers, which stay in the cache."""


FLAT = 1e-12
"""A prediction is constant if its variance is below this share of its mean square."""


@dataclass(frozen=True, eq=False)
class _Stack:
    """The times that have one number of responses, stacked so that one matrix product serves them all."""

    times: Indices | slice
    rows: Indices  # (times, responses)
    z: Array  # (times, responses, cells)
    present: Array | None  # like z, if any cell is missing


class ScaledNormal(Likelihood):
    """y = c + g f + σ ε, with c, g ≥ 0 and σ free for each response: one person's `values` at one time.

    With those three at their best, −ln L = (n/2) ln(1 − r²) plus a constant, where r is the correlation of y
    with the prediction f over n `cells`. That gives the estimates. It takes cells to be independent, which
    they are not, so uncertainty must come from resampling instead.

    `span` (modes, cells) holds vectors that all predictions are sums of. If no cell is missing, everything
    then happens on the orthonormal `axes` of that span, and the number of cells no longer matters.
    """

    def __init__(self, values: Array, times: Array, cells: Array, span: Array | None = None) -> None:
        self.cells = cells
        self.times, self.time_of = np.unique(times, return_inverse=True)
        self.z, present = standardized(values), np.isfinite(values)
        self.width, self.ones = values.shape[1], np.ones(values.shape[1])
        self.axes: Array | None = None
        if span is not None and present.all() and len(span) + 1 < self.width:
            self.axes = np.linalg.qr(np.vstack([self.ones, span]).T)[0]
            self.z, self.ones = self.z @ self.axes, self.ones @ self.axes
        self.present = None if present.all() else present
        self._stacks = list(self._stacked())

    def _stacked(self) -> Iterator[_Stack]:
        sizes = np.bincount(self.time_of)
        for size in np.unique(sizes):
            times = np.flatnonzero(sizes == size)
            rows = np.array([np.flatnonzero(self.time_of == time) for time in times])
            present = None if self.present is None else self.present[rows].astype(float)
            yield _Stack(times if len(times) < len(sizes) else slice(None), rows, self.z[rows], present)

    def __len__(self) -> int:
        return len(self.z)

    @cached_property
    def timeless(self) -> "ScaledNormal":
        """The same responses, all at t = ∞, for a geometry that does not change."""
        other = copy(self)
        other.times, other.time_of = np.array([np.inf]), np.zeros_like(self.time_of)
        other._stacks = list(other._stacked())
        vars(other).pop("rows_by_time", None)
        return other

    @cached_property
    def rows_by_time(self) -> list[Indices]:
        return [np.flatnonzero(self.time_of == time) for time in range(len(self.times))]

    def unit(self, predictions: Array) -> Array:
        """Predictions (..., cells or axes) with a mean of 0 and a length of 1, or all 0 if they are flat."""
        total = (predictions @ self.ones)[..., None]
        length = _length(np.sum(predictions**2, axis=-1, keepdims=True), total, self.width)
        return (predictions - total / self.width * self.ones) / length

    def losses(self, predictions: Array, setting: Mapping[str, float] | None = None) -> Array:
        return correlation_losses(self.correlations(predictions), self.cells)

    @staticmethod
    def simulate(predictions: Array, setting: Mapping[str, Any], rng: np.random.Generator) -> Array:
        """Each row over its SD, plus errors with the SD `noise`. People then correlate at 1/(1 + noise²)."""
        varied = standardized(predictions).any(axis=-1, keepdims=True)
        spread = np.sqrt(defined_mean((predictions - defined_mean(predictions, -1)[..., None]) ** 2, -1))
        signal = predictions / np.where(varied, spread[..., None], np.inf)
        return signal + setting["noise"] * rng.normal(size=predictions.shape)

    def of_sums(self, span: Array, weights: Array) -> Array:
        """`correlations(weights @ span)` for many weights (points, times, modes) on a few vectors."""
        if self.present is not None:
            parts = np.array_split(
                weights, min(len(weights), 1 + weights[..., 0].size * self.width // BATCH_NUMBERS)
            )
            return np.vstack([self.correlations(part @ span) for part in parts])
        squares, total = np.sum(weights @ (span @ span.T) * weights, axis=-1), weights @ (span @ self.ones)
        dots = np.einsum("prm,rm->pr", weights[:, self.time_of], self.z @ span.T)
        return dots / _length(squares, total, self.width)[:, self.time_of]

    def in_cells(self, predictions: Array) -> Array:
        return predictions if self.axes is None else predictions @ self.axes.T

    def correlations(self, predictions: Array) -> Array:
        """r of shape (points, responses), from predictions (points, times, cells or axes)."""
        r = np.empty((len(predictions), len(self)))
        for stack in self._stacks:
            f = predictions[:, stack.times].swapaxes(0, 1)
            r[:, stack.rows] = (f @ stack.z.swapaxes(1, 2) / self._moments(f, stack)[1]).swapaxes(0, 1)
        return r

    def gradient(self, predictions: Array, r: Array, weights: Array) -> Array:
        """∂(Σ weights × r)/∂predictions, with `r` and `weights` of shape (points, responses)."""
        gradient = np.empty_like(predictions)
        for stack in self._stacks:
            f = predictions[:, stack.times].swapaxes(0, 1)
            mean, length = self._moments(f, stack)
            towards = weights[:, stack.rows].swapaxes(0, 1) / length
            back = towards * r[:, stack.rows].swapaxes(0, 1) / length
            if stack.present is None:
                own = back.sum(axis=-1, keepdims=True) * (f - mean * self.ones)
            else:
                own = back @ stack.present * f - (back * mean) @ stack.present
            gradient[:, stack.times] = (towards @ stack.z - own).swapaxes(0, 1)
        return gradient

    def by_time(self, quantities: Array) -> Array:
        """Sums (points, times) of `quantities` (points, responses)."""
        sums = np.empty((len(quantities), len(self.times)))
        for stack in self._stacks:
            sums[:, stack.times] = quantities[:, stack.rows].sum(axis=-1)
        return sums

    def _moments(self, f: Array, stack: _Stack) -> tuple[Array, Array]:
        """The mean and the centred length of f (times, points, cells) over each response's cells."""
        if stack.present is None:
            count, total = np.array(self.width), (f @ self.ones)[..., None]
            squares = np.einsum("tpc,tpc->tp", f, f)[..., None]
        else:
            present = stack.present.swapaxes(1, 2)
            count, total = np.maximum(present.sum(axis=1, keepdims=True), 1), f @ present
            squares = f**2 @ present
        return total / count, _length(squares, total, count)


RIDGE = 1e-6


class CurvedNormal(ScaledNormal):
    """y = h(f) + σ ε, where h is a cubic of each response's own. It follows a scale that saturates, or one of
    a few ordered steps, whose mean is a smooth function of f. r is the multiple correlation, and is negative
    where y falls with f on the whole. `gradient` and `of_sums` are those of the straight line."""

    def correlations(self, predictions: Array) -> Array:
        r = np.empty((len(predictions), len(self)))
        for stack in self._stacks:
            f = self.unit(predictions[:, stack.times].swapaxes(0, 1)) * np.sqrt(self.width)
            powers = [f]
            for _ in range(5):
                powers.append(powers[-1] * f)
            present = np.ones((1, 1, self.width)) if stack.present is None else stack.present
            count = np.maximum(present.sum(axis=-1), 1)[:, None]
            m1, m2, m3, m4, m5, m6 = (power @ present.swapaxes(1, 2) / count for power in powers)
            y1, y2, y3 = (power @ stack.z.swapaxes(1, 2) / np.sqrt(count) for power in powers[:3])
            # Gram–Schmidt on f, f² and f³, from their covariances.
            c11, c12, c13 = m2 - m1 * m1 + RIDGE**2, m3 - m1 * m2, m4 - m1 * m3
            c22, c23 = m4 - m2 * m2 - c12**2 / c11 + RIDGE, m5 - m2 * m3 - c12 * c13 / c11
            c33 = m6 - m3 * m3 - c13**2 / c11 - c23**2 / c22 + RIDGE
            y2 = y2 - y1 * c12 / c11
            y3 = y3 - y1 * c13 / c11 - y2 * c23 / c22
            explained = np.clip(y1**2 / c11 + y2**2 / c22 + y3**2 / c33, 0, 1)
            r[:, stack.rows] = (np.sign(y1) * np.sqrt(explained)).swapaxes(0, 1)
        return r


def _length(squares: Array, total: Array, count: Array | int) -> Array:
    """The length about its mean of a vector with this sum of squares and sum: infinite if it is flat."""
    centred = squares - total**2 / count
    return np.sqrt(np.where(centred > FLAT * squares, centred, np.inf))


AGREEMENT_RANGE = (0.01, 0.9999)


def matched_noise(blocks: Iterable[Array]) -> float:
    """σ = √(1/r − 1), with r the mean product of two people's standard scores of one case.

    Each block is (people, cases), with NaN where there is no response. NaN if no two people with varied
    responses share a case.
    """
    products = pairs = 0.0
    for values in blocks:
        z = standard_scores(values)
        raters = (np.isfinite(values) & z.any(axis=1, keepdims=True)).sum(axis=0)
        products += (z.sum(axis=0) ** 2 - (z**2).sum(axis=0)).sum()
        pairs += (raters * (raters - 1)).sum()
    return float(np.sqrt(1 / np.clip(products / pairs, *AGREEMENT_RANGE) - 1)) if pairs else np.nan


def responses_to(prediction: Array, design: Array, noise: float, rng: np.random.Generator) -> Array:
    """Responses (people, cases) to a standardised `prediction` (cases,), NaN wherever `design` is."""
    signal = np.where(np.isfinite(design).any(axis=0), prediction, np.nan)
    signal = np.broadcast_to(signal - defined_mean(signal), design.shape)
    return np.where(np.isfinite(design), ScaledNormal.simulate(signal, {"noise": noise}, rng), np.nan)
