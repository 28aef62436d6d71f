"""Does broad structure come before fine? Measured from the data, with no model of learning.

The modes are cut into levels, and each response is regressed on what each level adds to the final geometry.
Without features the modes are those of the oldest people, apart from any in the response's own fold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.data.geometry import centred_kernel, mode_distances
from cogfit.fit.development.design import DevelopmentDesign, MatchedSeries
from cogfit.fit.development.sampling import People, Sampling, time_bins
from cogfit.stats.intervals import TTest, defined_mean, t_test
from cogfit.stats.ranks import standardized

LEVELS = {2: ("broad", "fine"), 3: ("broad", "middle", "fine")}
MOST_BINS, MOST_MODES, FEWEST_OLDEST = 8, 6, 4
LEAST_LEFT, MIMICKED = 0.4, 0.99
"""In simulations a curve leaves about 0.3 of a rise that a clipped scale causes, and most of a true one."""
NEGLIGIBLE = 1e-3
"""A geometry that varies so little, beside the final one, is only the trace of the modes left out."""


@dataclass(frozen=True, eq=False)
class Levels:
    """`bases` holds, for each series, each response's levels (responses or 1, levels, cells).

    `order` is the rise, from the youngest to the oldest, in the share that the finer levels have beside the
    broad one, each taken relative to its final strength. `beyond_a_curve` is the same rise when each response
    may also be a cubic in the final geometry.
    """

    bases: dict[int, Array]
    order: TTest
    beyond_a_curve: TTest

    @property
    def from_the_scale(self) -> bool:
        """Whether a response scale that bends differently at each time clearly explains most of the order."""
        order, rest = self.order, self.beyond_a_curve
        clear = not order.low <= 0 <= order.high and not rest.low <= order.estimate <= rest.high
        return bool(clear and rest.estimate / order.estimate < LEAST_LEFT)

    def strengths(self, index: int, values: Array) -> Array:
        """The weights (responses, levels) of the standardised levels in standardised `values`."""
        return _weights(standardized(self.bases[index]), values, np.isfinite(values))

    def by_time(self, design: DevelopmentDesign, index: int, values: Array | None = None) -> pd.DataFrame:
        """time, level, strength, ci_low and ci_high, in the data or in other `values` of the same shape."""
        series, rows = design.series[index], []
        found = self.strengths(
            index, standardized(series.values) + 0 * series.values if values is None else values
        )
        bins = time_bins(series.times, MOST_BINS)
        for k in range(bins.max() + 1):
            own = found[bins == k]
            variance = own.var(axis=0, ddof=1) / len(own) if len(own) > 2 else np.full(own.shape[1], np.nan)
            test, time = t_test(own.mean(axis=0), variance, len(own) - 1), series.times[bins == k].mean()
            rows += [
                (time, *row)
                for row in zip(LEVELS[own.shape[1]], test.estimate, test.low, test.high, strict=True)
            ]
        return pd.DataFrame(rows, columns=["time", "level", "strength", "ci_low", "ci_high"])


def levels_of(design: DevelopmentDesign, sampling: Sampling) -> Levels | None:
    """Nothing if there is one time, or if no series has two levels."""
    bases, (pairs, curved) = {}, np.zeros((2, len(sampling.full), 2))
    ranks = np.zeros(len(sampling.full))
    for k, (series, rows) in enumerate(zip(design.series, sampling.slices, strict=True)):
        if len(np.unique(series.times)) < 2:
            continue
        levels = _known_levels(design.matched[k]) if design.matched else _oldest_levels(design, sampling, k)
        if levels.shape[1] < 2:
            continue
        bases[k], values = levels, sampling.values[k]
        two = np.stack([levels[:, 0], levels[:, 1:].sum(axis=1)], axis=1)
        two /= two.sum(axis=1).std(axis=-1)[:, None, None] * np.sqrt(two.shape[-1]) + 1e-300
        z, present = standardized(values), np.isfinite(values)
        pairs[rows] = _weights(two, z, present)
        curved[rows] = _weights(_with_curve(two), z, present)[:, :2]
        rank = pd.Series(series.times).rank().to_numpy()
        ranks[rows] = np.resize((rank - rank.mean()) / np.ptp(rank), len(values))
    return Levels(bases, _order(pairs, ranks, sampling), _order(curved, ranks, sampling)) if bases else None


def _with_curve(two: Array) -> Array:
    """The two levels, and the square and cube of their sum. If the broad level is itself such a curve, as in
    a perfectly regular tree, no data can tell it from the scale, and none is added."""
    final = standardized(two.sum(axis=1))[:, None] * np.sqrt(two.shape[-1])
    powers = np.hstack([final, final**2, final**3]) / np.sqrt(two.shape[-1])
    broad = standardized(two[:1, 0])
    fitted = _weights(powers[:1], broad, np.isfinite(broad))[0] @ powers[0]
    return two if fitted @ broad[0] > MIMICKED else np.hstack([two, powers[:, 1:]])


def _order(pairs: Array, ranks: Array, sampling: Sampling) -> TTest:
    """The slope of fine/(broad + fine) over the ranks of the times. It is 0 if the two only grow together, as
    they do when noise falls. Its variance is by the delta method."""
    full = sampling.full
    for_mean, for_slope = 1 / full.sum(), ranks / (ranks**2 @ full)
    (broad, fine), (broad_slope, fine_slope) = for_mean * full @ pairs, for_slope * full @ pairs
    influence = for_slope * (pairs @ [-fine, broad]) + for_mean * (pairs @ [fine_slope, -broad_slope])
    scale = (abs(broad) + abs(fine)) ** 2 + 1e-300
    variance, dof = sampling.variance(influence / scale)
    return t_test((broad * fine_slope - fine * broad_slope) / scale, variance + 1e-12, dof)


def _weights(bases: Array, values: Array, present: Array) -> Array:
    """Least squares, with an intercept, on the cells that each response has."""
    found = np.empty((len(values), bases.shape[1]))
    for row, (own, kept) in enumerate(zip(values, present, strict=True)):
        x = bases[row % len(bases)][:, kept]
        x = x - x.sum(axis=1, keepdims=True) / max(kept.sum(), 1)
        found[row] = np.linalg.lstsq(x @ x.T, x @ own[kept], rcond=1e-10)[0]
    return found


def _known_levels(part: MatchedSeries) -> Array:
    modes = part.world.modes
    final, ends = modes.s**part.series.power, np.array([group[-1] + 1 for group in modes.tied_groups()])

    def geometry(counts: Indices) -> Array:
        # Readouts that divide by the kernel need a trace of the modes that are left out.
        return part.readout(final * np.where(np.arange(modes.rank) < counts[:, None], 1, 1e-6))

    return _levels(geometry, _cuts(geometry, ends))[None]


def _oldest_levels(design: DevelopmentDesign, sampling: Sampling, index: int) -> Array:
    """With group means the modes are those of all times together, so that no time's noise is favoured."""
    series = design.series[index]
    z = np.where(np.isfinite(series.values), standardized(series.values), np.nan)
    if not isinstance(sampling, People):
        return _levels(*_own_geometry(z))[None]
    oldest = series.times >= np.sort(series.times)[-min(max(len(z) // 5, FEWEST_OLDEST), len(z))]
    cuts, folds = _own_geometry(z[oldest])[1], sampling.folds[:, sampling.slices[index]] > 0
    others = [oldest & fold if (oldest & fold).any() else fold for fold in folds]
    return np.array([_levels(_own_geometry(z[rows])[0], cuts) for rows in others])[folds.argmin(axis=0)]


def _own_geometry(z: Array) -> tuple[Callable[[Indices], Array], Sequence[int]]:
    kernel = centred_kernel(np.nan_to_num(defined_mean(z)))
    outside = np.linalg.svd(np.ones((1, len(kernel))))[2][1:].T
    values, vectors = np.linalg.eigh(outside.T @ kernel @ outside)
    count = min(MOST_MODES, len(values) - 1)
    sizes = values[::-1][:count] - values[:-count].mean()  # standardising hid the floor
    sums = np.cumsum(sizes[:, None] * mode_distances(outside @ vectors[:, ::-1][:, :count]), axis=0)

    def geometry(counts: Indices) -> Array:
        return sums[counts - 1]

    return geometry, _cuts(geometry, np.arange(1, count + 1))


def _cuts(geometry: Callable[[Indices], Array], ends: Indices) -> Sequence[int]:
    """How many modes each level ends at. A level takes modes until half of what was left is explained."""
    ends = ends[np.unique(np.geomspace(1, len(ends), 40).round().astype(int)) - 1]
    partial = geometry(ends)
    r = np.clip(standardized(partial) @ standardized(partial[-1:])[0], 0, 1)
    r[partial.std(axis=1) < NEGLIGIBLE * partial[-1].std()] = 0
    left, cuts, allowed = 1 - r**2, list[int](), 0.5
    while len(cuts) < len(LEVELS) and left[place := int(np.argmax(left <= allowed))] > 1e-4 and allowed > 0:
        if left[place] > allowed:
            break
        cuts.append(int(ends[place]))
        allowed = left[place] / 2
    return [*cuts, int(ends[-1])]


def _levels(geometry: Callable[[Indices], Array], cuts: Sequence[int]) -> Array:
    return np.diff(geometry(np.array(cuts)), axis=0, prepend=0)
