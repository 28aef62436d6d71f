"""Refits to resampled people, and what is inferred from their spread."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from cogfit.arrays import Array
from cogfit.fit.development.design import Design
from cogfit.fit.development.sampling import Sampling
from cogfit.fit.development.surface import Surface
from cogfit.parallel import Workers
from cogfit.rsa.resampling import t_test

REFITS_A_TASK = 50


@dataclass(frozen=True)
class Sharing:
    """A Wald test that data sets, each fitted alone, have the same free clock parameters."""

    statistic: float
    dof: tuple[int, float]
    p: float


def refits(surface: Surface, x: Array, weights: Array, workers: Workers) -> Array:
    """The minimum (resamples, d) for each row of weights."""
    tasks = [weights[start : start + REFITS_A_TASK] for start in range(0, len(weights), REFITS_A_TASK)]
    return np.vstack([x[None][:0], *workers.map(partial(surface.refit, x), tasks, "development refits")])


def spread_interval(estimate: Array, samples: Array, sampling: Sampling) -> tuple[Array, Array]:
    """estimate ± t × the standard error that the `samples` (resamples, ...) give. NaN without samples."""
    if len(samples) < 2:
        return estimate * np.nan, estimate * np.nan
    test = t_test(estimate, sampling.inflation * samples.var(axis=0, ddof=1), sampling.dof)
    return test.low, test.high


def sharing(
    design: Design, sampling: Sampling, surface: Surface, weights: Array, workers: Workers
) -> Sharing | None:
    """The same resamples serve every data set, so people who are in several are allowed for."""
    free = surface.clock.free
    size = len(free) * (len(design.names) - 1)
    if not size or len(weights) <= size + 1 or sampling.dof <= size:
        return None
    owner = np.repeat([each.name for each in design.series], [len(each) for each in sampling.values])
    alone = []
    for name in design.names:
        x = surface.optimum(sampling.full * (owner == name))
        alone.append(np.vstack([x, refits(surface, x, weights * (owner == name), workers)])[:, free])
    contrasts = np.hstack([other - alone[0] for other in alone[1:]])
    covariance = sampling.inflation * np.atleast_2d(np.cov(contrasts[1:].T)) + 1e-8 * np.eye(size)
    dof = min(sampling.dof, len(weights) - 1)
    statistic = contrasts[0] @ np.linalg.solve(covariance, contrasts[0]) * (dof - size + 1) / (dof * size)
    return Sharing(
        float(statistic), (size, dof - size + 1), float(special.fdtrc(size, dof - size + 1, statistic))
    )
