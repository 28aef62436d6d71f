"""What exponent these stimuli would show if the law held in the whole world.

A cut of K² is not the square of the cut of K, and distances add a centring. Both bend the exponent, by an
amount that the exact kernels of a feature table reveal. At γ = 1 nothing is bent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from cogfit.arrays import Array
from cogfit.fit.spectra import Kernels
from cogfit.fit.square_law.power import BOUNDS, LOG_EXPONENT, fit_power, read_moments
from cogfit.observations import Features, match_labels
from cogfit.rsa.geometry import double_centred
from cogfit.theory.kernels import kernel
from cogfit.theory.modes import decompose

EXPONENTS = np.array([0.5, 1.0, 1.5, 2.0, 3.0])


@dataclass(frozen=True, eq=False)
class Calibration:
    """The `apparent` exponent of the stimuli for each of the `true` ones. Both rise."""

    true: Array
    apparent: Array

    @property
    def square(self) -> float:
        return float(np.interp(2, self.true, self.apparent))

    def undo(self, log_apparent: ArrayLike) -> Array:
        """log γ of the world, from that of the stimuli."""
        return make_interp_spline(np.log(self.apparent), np.log(self.true), k=1)(log_apparent)


UNCALIBRATED = Calibration(EXPONENTS, EXPONENTS)


def calibrate(features: Features, items: Sequence[str], has_floor: bool) -> Calibration | None:
    """From V S Vᵀ and V S^γ Vᵀ cut to `items`. None if some are absent or γ = 2 leaves no clear mark."""
    match = match_labels(items, features.items)
    modes = decompose(features.values)
    if match.missing or modes.rank < 2:
        return None

    def exact(power: float) -> Kernels:
        cut = kernel(modes.v[match.positions], (modes.s / modes.s[0]) ** power)
        return Kernels(double_centred(cut)[None])

    brain, one = exact(1), np.ones((1, 1))
    floors = brain.floors() if has_floor else np.zeros(1)
    cases = [read_moments(brain, floors, exact(power)) for power in EXPONENTS]
    apparent = np.exp([fit_power(*c.means(one, one), c.directions)[0, LOG_EXPONENT] for c in cases])
    inside = (apparent > 1.01 * BOUNDS[0]) & (apparent < 0.99 * BOUNDS[1])
    usable = np.isin([1, 2], EXPONENTS[inside]).all() and (np.diff(apparent[inside]) > 0.01).all()
    return Calibration(EXPONENTS[inside], apparent[inside]) if usable else None
