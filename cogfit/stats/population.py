"""A parameter whose logarithm is normal over people, integrated on a fixed grid of that logarithm.

Each person's likelihood at each point is summed with the normal weights. That gives the marginal likelihood
and each person's posterior at once, with no sampling. `joint` is ln(weight × likelihood), as (grid, people).
"""

import numpy as np
from scipy.special import logsumexp, softmax

from cogfit.arrays import Array
from cogfit.stats.intervals import LEVEL

COARSE_POINTS, MOST_POINTS, REACH = 41, 401, 4.5
"""A first grid spans the parameter's range. Later ones span `REACH` SDs on either side of the median."""


def normal_log_weights(grid: Array, mean: float, sd: float) -> Array:
    """Of the grid's points. The SD is never much below the grid's step, or the loss would ripple."""
    density = -((grid - mean) ** 2) / (2 * (sd**2 + (0.6 * (grid[1] - grid[0])) ** 2))
    return density - logsumexp(density)


def refined_grid(grid: Array, joint: Array, mean: float, sd: float) -> Array:
    """A grid around the mean, with a step about as fine as the sharpest people's posteriors.

    With a coarser one the loss would ripple as other parameters shift those posteriors along the grid.
    """
    step, peaks = grid[1] - grid[0], np.clip(joint.argmax(axis=0), 1, len(joint) - 2)
    bends = -np.diff(joint, 2, axis=0)[peaks - 1, np.arange(joint.shape[1])] / step**2
    reach = REACH * np.hypot(sd, step)
    points = np.clip(2 * reach * np.sqrt(max(np.quantile(bends, 0.9), 0)), COARSE_POINTS, MOST_POINTS)
    return mean + np.linspace(-reach, reach, int(points))


def posterior_intervals(grid: Array, joint: Array) -> Array:
    """The median and the 95% interval of each person's own value, of shape (people, 3)."""
    posterior, shares = softmax(joint, axis=0), [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]
    return np.exp([np.interp(shares, below, grid) for below in (posterior.cumsum(axis=0) - posterior / 2).T])
