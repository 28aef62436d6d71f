"""Do brain and behaviour have the same modes? If not, which ones differ?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.power_law import Moments, read_moments
from cogfit.fit.sides import Sides
from cogfit.fit.spectra import (
    between_people,
    directions_in,
    leading_modes,
    shape_products,
    spectrum_correlation,
)
from cogfit.stats.intervals import ALPHA, Interval
from cogfit.stats.jackknife import Jackknife, pair_mean, person_mean, ratio

SHARED, SURELY_SHARED = 0.8, 0.5
"""Modes count as shared if the estimate of sharing reaches the first and its interval clears the second."""
LEAST_ALIKE = 0.7
"""Spectra that correlate less are mostly noise, and dividing by that would inflate the sharing."""


@dataclass(frozen=True)
class Sharing:
    """`interval` is NaN if a side is `silent`: its people have no geometry in common, beyond doubt."""

    interval: Interval
    reliabilities: tuple[Interval, Interval]
    silent: tuple[bool, bool]


def mode_sharing(sides: Sides) -> Sharing:
    """r(A, B) / r(a, b).

    r(A, B) correlates the two kernels. Its norms are products of different people's kernels, so noise does
    not lower it. No two kernels with the spectra a and b correlate more than r(a, b), which they reach
    when their modes are the same (von Neumann's trace inequality). A reliability is the mean correlation
    between two people's kernels.
    """
    found = sides.jackknife([_sharing(each) for each in sides.each])
    brain, behaviour = (Jackknife(found.value, found.influences)[side].interval() for side in (1, 2))
    silent = brain.low <= 0, behaviour.low <= 0
    return Sharing(Interval() if any(silent) else found[0].interval(), (brain, behaviour), silent)


def _sharing(sides: Sides) -> Callable[[Array, Array], Array]:
    both = sides.brain, sides.behaviour
    across = shape_products(both[0].values, both[1].values)
    own = [shape_products(side.values, side.values) for side in both]
    within = [between_people(p) - side.noise * (side.items - 1) for p, side in zip(own, both, strict=True)]
    spectra = [side.spectrum() for side in both]
    directions = directions_in(spectra[0].shape[1], sides.brain.items)

    def statistic(*weights: Array) -> Array:
        signal = [pair_mean(products, w, w) for products, w in zip(within, weights, strict=True)]
        norm = np.sqrt(np.maximum(signal[0], 0) * np.maximum(signal[1], 0))
        a, b = (person_mean(spectrum, w) for spectrum, w in zip(spectra, weights, strict=True))
        most = np.fmax(spectrum_correlation(a, b, directions), LEAST_ALIKE)
        sharing = ratio(pair_mean(across, *weights), norm) / most
        whole = [person_mean(np.diag(products), w) for products, w in zip(own, weights, strict=True)]
        reliable = [ratio(s, w * (len(p) > 1)) for s, w, p in zip(signal, whole, own, strict=True)]
        return np.stack(np.broadcast_arrays(sharing, *reliable), 1)

    return statistic


MARGIN = 0.1
"""A mode departs only by more than this share of the strongest mode, beyond its error."""
MOST_BENT = 3.0
"""Stimuli that are a small part of the world can show a true exponent of 2 as this."""


@dataclass(frozen=True, eq=False)
class Mode:
    """The `number`th mode of one `side`, with strengths as shares of each side's strongest.

    `predicted` is the behavioural strength under the law. The mode `departs` from that, and is `stray` if no
    exponent from 1 to `MOST_BENT` fits it either, so that no noise floor or choice of stimuli explains it.
    """

    side: str
    number: int
    loadings: Array
    neural: float
    behavioral: Interval
    predicted: float
    departs: bool
    stray: bool


def compare_modes(sides: Sides, moments: Sequence[Moments], unshared: bool) -> list[Mode]:
    """Behaviour's modes. If the sides are `unshared`, the brain's own modes follow, and set its scale."""
    if not unshared:
        return _modes(sides, "behavioral", [partial(_along_behaviour, each, None) for each in moments])
    count = len(moments[0].directions) - 1
    own = [read_moments(s.behaviour, s.behaviour.floors(), s.brain, count=count) for s in sides.each]
    statistics = [partial(_along_behaviour, *both) for both in zip(moments, own, strict=True)]
    behavioral = _modes(sides, "behavioral", list(statistics))
    return behavioral + _modes(
        sides, "neural", [partial(_along_brain, *both) for both in zip(moments, own, strict=True)]
    )


def _heights(strengths: Array) -> Array:
    return strengths[:, :-1] - strengths[:, -1:]


def _shares(heights: Array, least: Array | float = 0.0) -> Array:
    return ratio(heights, np.maximum(heights.max(1, keepdims=True), least))


def _along_behaviour(moments: Moments, own: Moments | None, brains: Array, raters: Array) -> Array:
    """(samples, 3, modes): the neural strength, the behavioural one, and that which the law predicts."""
    m1, m2, observed = map(_heights, moments.means(brains, raters))
    top = np.zeros(1) if own is None else _heights(own.means(raters, brains)[2]).max(1, keepdims=True)
    return np.stack([_shares(m1, top), _shares(observed), _shares(m2, top**2)], 1)


def _along_brain(moments: Moments, own: Moments, brains: Array, raters: Array) -> Array:
    observed, _, neural = map(_heights, own.means(raters, brains))
    top = _heights(moments.means(brains, raters)[2]).max(1, keepdims=True)
    return np.stack([_shares(neural), _shares(observed, top), _shares(neural) ** 2], 1)


def _modes(sides: Sides, side: str, statistics: list[Callable[[Array, Array], Array]]) -> list[Mode]:
    def with_gaps(statistic: Callable[[Array, Array], Array], brains: Array, raters: Array) -> Array:
        linear, observed, square = statistic(brains, raters).swapaxes(0, 1)
        steep = np.maximum(square, 0) ** (MOST_BENT / 2)
        return np.stack([linear, observed, square, *(observed - x for x in (linear, square, steep))], 1)

    found = sides.jackknife([partial(with_gaps, statistic) for statistic in statistics])
    test, count = found.test(), found.value.shape[1]
    gaps = found[3:]
    beyond = Jackknife(np.maximum(np.abs(gaps.value) - MARGIN, 0), gaps.influences, gaps.errors).test()
    signs = np.where(beyond.p * count < ALPHA, np.sign(gaps.value), 0)
    kernels = sides.brain if side == "neural" else sides.behaviour
    loadings = leading_modes(kernels.values.mean(0), count).T
    return [
        Mode(
            side=side,
            number=k + 1,
            loadings=u * np.sign(u[np.abs(u).argmax()]),
            neural=float(found.value[0, k]),
            behavioral=Interval(*(float(x[1, k]) for x in (test.estimate, test.low, test.high))),
            predicted=float(found.value[2, k]),
            departs=bool(signs[1, k]),
            stray=bool(abs(signs[:, k].sum()) == len(signs)),
        )
        for k, u in enumerate(loadings)
    ]
