"""The theory's signatures, measured in the same way in real and simulated answers: stronger modes come first,
after a plateau.

Each run's credit on a level is matched to the curves c·(1 − E)/(1 + (e^plateau − 1)E), with E = e^(−rate·t).
A plateau of 0 gives the exponential, and above ln 2 learning speeds up before it slows down. The half-time
and the height c are each run's own, and are summed over. The plateau is shared.
"""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from cogfit.arrays import Array, Mask
from cogfit.fit.learning.curves import Curves

PLATEAUS = np.array([-1.0, 0, 1, 2, 3, 4.5, 6.5, 9, 13, 20])
HEIGHTS, HALF_TIMES = (0.6, 0.8, 1.0), 24
NUMBERS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Signatures:
    """For each run and study, the log `evidence` (runs, studies, plateaus) for each plateau, and the `delay`
    (runs, studies): the mean of ln(half-time) of a level less that of the next stronger one, in the runs
    that are `staged` by having every level."""

    evidence: Array
    delay: Array
    staged: Mask
    step: float
    """The mean ln s of a level less that of the next stronger one."""

    def measured(self, weights: Array | None = None) -> dict[str, Array]:
        """For each study, or for each set of weights (runs, sets) on the one study."""
        weights = np.ones((len(self.delay), 1)) if weights is None else weights
        staged = weights * self.staged[:, None]
        delay = np.sum(staged * self.delay, axis=0) / np.maximum(staged.sum(axis=0), 1e-9)
        total = np.sum(weights[..., None] * self.evidence, axis=0)
        between = np.arange(PLATEAUS[0], PLATEAUS[-1], 0.05)
        plateau = softmax(CubicSpline(PLATEAUS, total, axis=1)(between), axis=1) @ between
        order = {"rate_ratio": np.exp(-delay), "gamma": -delay / self.step} if self.step else {}
        return order | {"plateau": plateau}


def signatures(curves: Curves, levels: Array) -> Signatures:
    """From the sums of credit (levels, runs, bins, studies)."""
    rule, counts, t = curves.design.main_rule, curves.counts[..., 0], curves.trials
    halves = np.geomspace(t[0] / 2, 4 * t[-1], HALF_TIMES)
    shapes = []
    for plateau, height, half in product(PLATEAUS, HEIGHTS, halves):
        decay = (1 + np.exp(plateau)) ** (-t / half)
        shapes.append(height * (1 - decay) / (1 + np.expm1(plateau) * decay))
    templates = np.array(shapes, np.float32).T
    evidence, times = np.zeros((*levels[0, :, 0].shape, len(PLATEAUS))), np.zeros(levels[:, :, 0].shape)
    guess = curves.design.lessons.questions.guess[curves.design.lessons.question]
    pieces = min(evidence[..., 0].size * len(shapes) // NUMBERS_AT_ONCE + 1, len(counts))
    parts = np.array_split(np.arange(len(counts)), pieces)
    rows = curves.rows & curves.has_level[:, curves.design.run]
    variances = [np.sum(guess * curves.credit[k] ** 2, axis=1)[rows[k]].mean() for k in range(len(levels))]
    for (level, sums), runs in product(enumerate(levels), parts):
        fits = sums[runs].swapaxes(1, 2).astype(np.float32) @ templates
        fits -= (counts[runs] @ templates**2 / 2).astype(np.float32)[:, None]
        fits -= fits.max(axis=2, keepdims=True)
        fits = fits.reshape(*fits.shape[:2], len(PLATEAUS), -1)
        odds = np.exp(np.maximum(fits / np.float32(variances[level]), -40))
        evidence[runs] += np.log(odds.sum(axis=3)) * curves.has_level[level, runs, None, None]
        times[level, runs] = odds.sum(axis=2) @ np.tile(np.log(halves), len(HEIGHTS)) / odds.sum(axis=(2, 3))
    steps = [b - a for a, b in pairwise(np.log([rule.of_level(k)[0] for k in range(rule.levels)]))]
    delay = (times[-1] - times[0]) / max(len(steps), 1)
    return Signatures(evidence, delay, curves.has_level[-1], float(np.mean(steps or 0)))
