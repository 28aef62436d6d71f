"""The three steps, for kernels taken at face value."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.fit.jackknife import Interval, interval_of, jackknife, ratio
from cogfit.fit.spectra import Kernels
from cogfit.fit.square_law import power
from cogfit.fit.square_law.calibration import UNCALIBRATED, Calibration
from cogfit.fit.square_law.sharing import mode_sharing

Verdict = Literal["square", "linear", "undecided", "withheld"]

SHARED, SURELY_SHARED = 0.8, 0.5
"""Modes count as shared if the estimate of sharing reaches the first and its interval clears the second."""
WIDEST = 4.0
"""An exponent is identified if the ends of its interval are within this factor."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """`advantage` is the held-out R² of `square` less that of `linear`. `exponent` may be unidentified."""

    sharing: Interval
    reliabilities: tuple[Interval, Interval]
    explained: dict[str, Interval]
    advantage: Interval
    p: float
    exponent: Interval
    identified: bool
    scattered: bool
    spectra: pd.DataFrame

    @property
    def shared(self) -> bool:
        return self.sharing.estimate >= SHARED and self.sharing.low > SURELY_SHARED

    @property
    def verdict(self) -> Verdict:
        """A model wins if it predicts better and the exponent's interval rules out its rival."""
        if not self.shared:
            return "withheld"
        if self.advantage.low > 0 and self.exponent.low > 1:
            return "square"
        return "linear" if self.advantage.high < 0 and self.exponent.high < 2 else "undecided"


def weigh(
    brain: Kernels,
    behaviour: Kernels,
    has_floor: bool,
    calibration: Calibration = UNCALIBRATED,
    centred: bool = True,
) -> Evidence:
    floors = brain.floors() if has_floor else np.zeros(len(brain.people))
    moments = power.read_moments(brain, floors, behaviour, centred)

    def statistic(brains: Array, raters: Array) -> Array:
        return power.fit_power(*moments.means(brains, raters), moments.directions, calibration.square)

    fit = jackknife(statistic, brain.people, behaviour.people)
    scatter, dof = power.scatter_variance(moments, fit, calibration.square)
    places = {"square": power.SQUARE, "linear": power.LINEAR, "power": power.POWER}
    advantage = fit[power.ADVANTAGE].unbiased().test(scatter[power.ADVANTAGE], dof)
    apparent = interval_of(fit[power.LOG_EXPONENT].test(scatter[power.LOG_EXPONENT], dof))
    exponent = Interval(*np.exp(np.clip(calibration.undo(apparent), -50, 50)).tolist())
    inside = np.log(power.BOUNDS[0]) < apparent.low and apparent.high < np.log(power.BOUNDS[1])
    matters = np.ptp(fit.value[list(places.values())]) > 1e-6
    sharing = mode_sharing(brain, behaviour)
    return Evidence(
        sharing=sharing[0].interval(),
        reliabilities=(sharing[1].interval(), sharing[2].interval()),
        explained={name: interval_of(fit[k].test(scatter[k], dof)) for name, k in places.items()},
        advantage=interval_of(advantage),
        p=float(advantage.p),
        exponent=exponent,
        identified=bool(inside and matters and exponent.high < WIDEST * exponent.low),
        scattered=bool(scatter[power.LOG_EXPONENT] > max(fit.variance()[power.LOG_EXPONENT], 1e-4)),
        spectra=_spectra(moments, brain, behaviour),
    )


def _spectra(moments: power.Moments, brain: Kernels, behaviour: Kernels) -> pd.DataFrame:
    """Both sides' strengths along behaviour's modes, less their floors and as shares of the largest."""
    heights = moments.behaviour - behaviour.floors()[:, None]
    table = {"mode": np.arange(1, heights.shape[1])}
    for side, values, people in (("neural", moments.first, brain), ("behavioral", heights, behaviour)):
        test = jackknife(lambda w, x=values[:, :-1]: w @ x / w.sum(1, keepdims=True), people.people).test()
        for suffix, column in (("", test.estimate), ("_low", test.low), ("_high", test.high)):
            table[side + suffix] = ratio(column, test.estimate.max())
    return pd.DataFrame(table)
