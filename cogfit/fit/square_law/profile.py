"""The power fit with all its uncertainty: from people, from modes off the law and from the neural floor.

The floor is read from the weaker half of the neural spectrum, where weak modes pass for noise. So it is an
upper limit, and the fit is repeated with more and more of it given back to the signal.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.fit.jackknife import Jackknife, jackknife, person_mean
from cogfit.fit.spectra import Kernels
from cogfit.fit.square_law.power import POWER, RESIDUALS, Moments, fit_power
from cogfit.rsa.resampling import TTest

GIVEN_BACK = np.linspace(0, 1, 11) ** 2
LIKELY_DROPS, MOST_DROPS = 3, 6
STEP = 0.01


def hidden_signal(brain: Kernels) -> tuple[float, float]:
    """How much of the floor is likely to be signal, and how much can be. Noise is flat, and signal falls.

    If strengths go as α^−0.8, the weaker half averages about 3 times the drop after the third quarter. If
    they go as α^−0.4, it averages 3 times the drop after the second, of which noise may hide half.
    """
    drops = np.column_stack([brain.drop_after(3), brain.drop_after(2)])
    test = jackknife(lambda weights: person_mean(drops, weights), brain.people).test()
    likely, most = np.nan_to_num([LIKELY_DROPS * test.low[0], MOST_DROPS * test.high[1]])
    floor = max(brain.floors().mean(), 0)
    return float(np.clip(likely, 0, floor)), float(np.clip(max(likely, most), 0, floor))


@dataclass(frozen=True, eq=False)
class Profile:
    """`fits` of shape (floors, entries of `fit_power`), and each mode's `scatter` about them."""

    fits: Jackknife
    scatter: Array
    scatter_dof: float
    directions: Array
    likely: int

    def test(self, linear: Callable[[Array], Array]) -> TTest:
        """Of a linear function of the fits."""
        more = np.sum([linear(moved) ** 2 for moved in self.scatter], 0)
        return self.fits.map(linear).test(more, self.scatter_dof)

    def floors_allowed(self) -> tuple[int, Mask]:
        """The floor to report, and all that the spectra's curve does not rule out, with their neighbours.

        A floor is ruled out if its residuals lean clearly in the direction that the best floor mends.
        The likely one is reported unless it is ruled out, and then the best.
        """
        best, residuals = _best(self.fits), self.fits.value[:, RESIDUALS]
        mended = (residuals - residuals[best]) * self.directions
        allowed = ~(self.test(lambda fits: (fits[:, RESIDUALS] * mended).sum(1)).low > 1e-9)
        return self.likely if allowed[self.likely] else best, np.convolve(allowed, np.ones(3))[1:-1] > 0


def profile(
    moments: Moments, hidden: tuple[float, float], square: float, people: list[tuple[str, ...]]
) -> Profile:
    """Fit under each share of the `hidden_signal`. `square` is the exponent that stands for the law."""
    likely, most = hidden
    shifts = np.unique(most * GIVEN_BACK)[:, None]

    def fits_of(m1: Array, m2: Array, observed: Array) -> Array:
        m1, m2 = m1[:, None], m2[:, None]
        shifted = np.broadcast_arrays(m1 + shifts, m2 + 2 * shifts * m1 + shifts**2, observed[:, None])
        m1, m2, observed = (x.reshape(-1, x.shape[-1]) for x in shifted)
        return fit_power(m1, m2, observed, moments.directions, square).reshape(*shifted[0].shape[:2], -1)

    fits = jackknife(lambda brains, raters: fits_of(*moments.means(brains, raters)), *people)
    m1, m2, observed = moments.means(*(np.ones((1, len(group))) for group in people))
    count = observed.shape[1] - 1
    nudged = observed + STEP * (observed - observed[:, -1:]) * np.eye(count, count + 1)
    slopes = (fits_of(m1, m2, nudged) - fits.value) / STEP
    size, dof = _scatter_size(fits[_best(fits), RESIDUALS], slopes[:, _best(fits), RESIDUALS])
    return Profile(fits, size * slopes, dof, moments.directions, int(np.abs(shifts - likely).argmin()))


def _best(fits: Jackknife) -> int:
    return int(np.nan_to_num(fits.value[:, POWER], nan=-1).argmax())


def _scatter_size(residuals: Jackknife, slopes: Array) -> tuple[float, float]:
    """The SD of a relative error in each mode's behavioural strength, and its degrees of freedom.

    The error is the same in everybody. It is what a weighted sum of squared residuals holds beyond the
    mean plus one SD of what the noise of people would give. `slopes` is (modes, residuals).
    """
    noise, spread = residuals.variance(), slopes**2
    weights = np.sqrt(spread.sum(0)) / (noise + noise.mean() + 1e-20)
    excess = (residuals.value**2 - noise) @ weights - np.sqrt(2) * np.linalg.norm(noise * weights)
    shares = spread @ weights + 1e-30
    return float(np.sqrt(np.maximum(excess, 0) / shares.sum())), float(shares.sum() ** 2 / (shares**2).sum())
