"""The three steps, for kernels taken at face value."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from cogfit.fit.jackknife import Interval, jackknife, ratio
from cogfit.fit.spectra import Kernels
from cogfit.fit.square_law import power
from cogfit.fit.square_law.calibration import UNCALIBRATED, Calibration
from cogfit.fit.square_law.profile import hidden_signal, profile
from cogfit.fit.square_law.sharing import mode_sharing

Verdict = Literal["square", "linear", "undecided", "withheld"]

SHARED, SURELY_SHARED = 0.8, 0.5
"""Modes count as shared if the estimate of sharing reaches the first and its interval clears the second."""
WIDEST = 4.0
"""An exponent is identified only if the ends of its interval are within this factor."""
LEAST_DECLINE = 0.02
"""Modes of one strength fit every exponent alike, so the interval of their decline must clear this."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """`advantage` is the held-out R² of `square` less that of `linear`. `exponent` may be unidentified."""

    sharing: Interval
    reliabilities: tuple[Interval, Interval]
    explained: dict[str, Interval]
    advantage: Interval
    p: float
    exponent: Interval
    graded: bool
    narrow: bool
    scattered: bool
    spectra: pd.DataFrame

    @property
    def shared(self) -> bool:
        return self.sharing.estimate >= SHARED and self.sharing.low > SURELY_SHARED

    @property
    def identified(self) -> bool:
        return self.shared and self.graded and self.narrow

    @property
    def verdict(self) -> Verdict:
        """A model wins if it predicts better and the exponent's interval rules out its rival."""
        if not self.shared:
            return "withheld"
        if not self.graded:
            return "undecided"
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
    # A calibration already allows for the weak modes that pass for noise.
    hidden = hidden_signal(brain) if has_floor and calibration is UNCALIBRATED else (0.0, 0.0)
    found = profile(moments, hidden, calibration.square, [brain.people, behaviour.people])
    chosen, allowed = found.floors_allowed()
    test = found.test(lambda fits: fits)
    entries = [
        Interval(*row) for row in np.c_[test.estimate[chosen], test.low[chosen], test.high[chosen]].tolist()
    ]
    apparent = entries[power.LOG_EXPONENT]
    ends = test.low[allowed, power.LOG_EXPONENT].min(), test.high[allowed, power.LOG_EXPONENT].max()
    exponent = np.exp(np.clip(calibration.undo([apparent.estimate, *ends]), -50, 50))
    lowest, highest = np.log(power.BOUNDS)
    scatter = (found.scatter[:, chosen, power.LOG_EXPONENT] ** 2).sum()
    sharing = mode_sharing(brain, behaviour)
    return Evidence(
        sharing=sharing[0].interval(),
        reliabilities=(sharing[1].interval(), sharing[2].interval()),
        explained={
            "square": entries[power.SQUARE],
            "linear": entries[power.LINEAR],
            "power": entries[power.POWER],
        },
        advantage=entries[power.ADVANTAGE],
        p=float(test.p[chosen, power.ADVANTAGE]),
        exponent=Interval(*exponent.tolist()),
        graded=jackknife(moments.decline, brain.people).interval().low > LEAST_DECLINE,
        narrow=bool(lowest < apparent.low and apparent.high < min(highest, apparent.low + np.log(WIDEST))),
        scattered=bool(scatter > max(found.fits.variance()[chosen, power.LOG_EXPONENT], 1e-4)),
        spectra=_spectra(moments, brain, behaviour),
    )


def _spectra(moments: power.Moments, brain: Kernels, behaviour: Kernels) -> pd.DataFrame:
    """Both sides' strengths along behaviour's modes, less their floors and as shares of the largest."""
    heights = moments.behaviour - behaviour.floors()[:, None]
    table: dict[str, np.ndarray] = {"mode": np.arange(1, heights.shape[1])}
    for side, values, people in (("neural", moments.first, brain), ("behavioral", heights, behaviour)):
        test = jackknife(lambda w, x=values[:, :-1]: w @ x / w.sum(1, keepdims=True), people.people).test()
        for suffix, column in (("", test.estimate), ("_low", test.low), ("_high", test.high)):
            table[side + suffix] = ratio(column, test.estimate.max())
    return pd.DataFrame(table)
