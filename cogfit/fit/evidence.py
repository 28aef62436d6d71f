"""The evidence that two sets of kernels give on the square law, and the verdict that follows from it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.fit.calibration import UNCALIBRATED, Calibration
from cogfit.fit.power_law import (
    ADVANTAGE,
    BOUNDS,
    LINEAR,
    LINEAR_SHARE,
    LOG_EXPONENT,
    MODES,
    POWER,
    SQUARE,
    Moments,
    hidden_signal,
    profile,
    read_moments,
)
from cogfit.fit.sharing import SHARED, SURELY_SHARED, Mode, Sharing, compare_modes
from cogfit.fit.sides import FEWEST_ITEMS, Sides
from cogfit.fit.spectra import Kernels
from cogfit.stats.intervals import Interval
from cogfit.stats.jackknife import Jackknife, jackknife, ratio

LawVerdict = Literal["square", "linear", "neither", "undecided", "withheld"]

WIDEST = 4.0
"""An exponent is identified only if the ends of its interval are within this factor."""
LEAST_DECLINE = 0.02
"""Modes of one strength fit every exponent alike, so the interval of their decline must clear this."""
ON_ONE_LINE = 0.95
"""The R² at which one power describes all the modes."""
RESTORED_ERROR = 0.2
"""Restoring a brain of high rank takes some signal for noise, and moves log γ by about this. So its interval
is widened by as much, and rules out no noise floor."""
ROUNDING = 0.005


@dataclass(frozen=True, eq=False)
class Evidence:
    """`advantage` is the held-out R² of `square` less that of `linear`. `exponent` may be unidentified.

    `unshared` is whether the sides are shown not to share their modes. `fixed_share` is the share of the
    variance of log γ that more people would not remove.
    """

    sharing: Sharing
    unshared: bool
    modes: tuple[Mode, ...]
    explained: dict[str, Interval]
    advantage: Interval
    p: float
    dof: float
    exponent: Interval
    imbalance: Interval
    fixed_share: float
    graded: bool
    narrow: bool
    scattered: bool
    spectra: pd.DataFrame

    @property
    def shared(self) -> bool:
        return self.sharing.interval.estimate >= SHARED and self.sharing.interval.low > SURELY_SHARED

    @property
    def stray(self) -> bool:
        """Whether the sides are related, and yet some mode fits no plausible exponent."""
        return self.sharing.interval.low > 0 and any(mode.stray for mode in self.modes) and not self._extreme

    @property
    def _extreme(self) -> bool:
        """An exponent beyond the plausible ones takes every mode with it, and none is to blame."""
        outside = self.exponent.high < 1 or self.exponent.low > 2
        return self.shared and self.graded and outside and self.explained["power"].estimate > ON_ONE_LINE

    @property
    def comparable(self) -> bool:
        return self.shared and not self.stray

    @property
    def identified(self) -> bool:
        return self.comparable and self.graded and self.narrow

    @property
    def verdict(self) -> LawVerdict:
        """A model wins if it predicts better and the exponent's interval holds it and not its rival."""
        if not self.comparable:
            return "withheld"
        if not self.graded:
            return "undecided"
        low, high = self.exponent.low - ROUNDING, self.exponent.high + ROUNDING
        if high < 1 or low > 2 or 1 < low < high < 2:
            return "neither"
        if self.advantage.low > 0 and low > 1:
            return "square"
        return "linear" if self.advantage.high < 0 and high < 2 else "undecided"


def weigh(
    sides: Sides,
    sharing: Sharing,
    has_floor: bool,
    calibration: Calibration = UNCALIBRATED,
    centred: bool = True,
) -> Evidence:
    count = min(MODES, *(each.brain.items - 2 for each in sides.each))
    moments = [
        read_moments(each.brain, each.brain.floors() * has_floor, each.behaviour, centred, count)
        for each in sides.each
    ]
    # A calibration already allows for the weak modes that pass for noise.
    hidden = hidden_signal(sides.brain) if has_floor and calibration is UNCALIBRATED else (0.0, 0.0)
    found = profile(sides, moments, hidden, calibration.square)
    chosen, allowed = found.floors_allowed()
    test = found.test(lambda fits: fits)
    entries = [
        Interval(*row) for row in np.c_[test.estimate[chosen], test.low[chosen], test.high[chosen]].tolist()
    ]
    apparent = entries[LOG_EXPONENT]
    allowed |= sides.restored
    ends = np.array([test.low[allowed, LOG_EXPONENT].min(), test.high[allowed, LOG_EXPONENT].max()])
    if sides.restored:
        ends = apparent.estimate + np.hypot(ends - apparent.estimate, RESTORED_ERROR) * [-1, 1]
    exponent = calibration.exponent(Interval(apparent.estimate, *ends))
    lowest, highest = np.log(BOUNDS)
    if not lowest + ROUNDING < apparent.estimate < highest - ROUNDING:
        exponent = Interval(exponent.estimate, 0.0, np.inf)
    # A higher floor and a lower λ fit exactly alike, so the spectra rule out no floor for λ.
    linear = [test.estimate[found.likely], test.low.min(0), test.high.max(0)]
    scatter = (found.scatter[:, chosen, LOG_EXPONENT] ** 2).sum()
    decline = sides.jackknife([each.decline for each in moments])
    # With few items no response curve can be fitted, and a curve adds modes of its own to behaviour.
    few = sides.brain.items < FEWEST_ITEMS
    unshared = sharing.interval.high < (SURELY_SHARED if few else SHARED) and not sides.pooled
    modes = [replace(mode, stray=mode.stray and not few) for mode in compare_modes(sides, moments, unshared)]
    return Evidence(
        sharing=sharing,
        unshared=unshared,
        modes=tuple(modes),
        explained={"square": entries[SQUARE], "linear": entries[LINEAR], "power": entries[POWER]},
        advantage=entries[ADVANTAGE],
        p=float(test.p[chosen, ADVANTAGE]),
        dof=float(found.dof()[chosen, ADVANTAGE]),
        exponent=exponent,
        imbalance=_imbalance(np.array(linear)[:, LINEAR_SHARE], calibration),
        fixed_share=_fixed_share(found.fits[chosen, LOG_EXPONENT], scatter, float(np.ptp(ends)), apparent),
        graded=decline.interval().low > LEAST_DECLINE,
        narrow=bool(lowest < apparent.low and apparent.high < min(highest, apparent.low + np.log(WIDEST))),
        scattered=bool(scatter > max(found.fits.variance()[chosen, LOG_EXPONENT], 1e-4)),
        spectra=_spectra(moments[0], sides.brain, sides.behaviour),
    )


def _imbalance(linear_share: Array, calibration: Calibration) -> Interval:
    """λ/a₁ = w/(1 − w) from the linear share w. It is infinite where the square has no part."""
    share = 1 - ratio(1 - linear_share, 1 - calibration.linear_share)
    return Interval(*np.where(share >= 1, np.inf, ratio(share, 1 - share)).tolist())


def _fixed_share(fit: Jackknife, scatter: float, width: float, at_one_floor: Interval) -> float:
    people = Jackknife(fit.value, fit.influences).variance()
    kept = ratio(at_one_floor.high - at_one_floor.low, width) ** 2
    return float(1 - np.nan_to_num(kept * ratio(people, fit.variance() + scatter)))


def _spectra(moments: Moments, brain: Kernels, behaviour: Kernels) -> pd.DataFrame:
    """Both sides' strengths along behaviour's modes, less their floors and as shares of the largest."""
    heights = moments.behaviour - behaviour.floors()[:, None]
    table: dict[str, np.ndarray] = {"mode": np.arange(1, heights.shape[1])}
    for side, values, people in (("neural", moments.first, brain), ("behavioral", heights, behaviour)):
        test = jackknife(lambda w, x=values[:, :-1]: w @ x / w.sum(1, keepdims=True), people.people).test()
        for suffix, column in (("", test.estimate), ("_low", test.low), ("_high", test.high)):
            table[side + suffix] = ratio(column, test.estimate.max())
    return pd.DataFrame(table)
