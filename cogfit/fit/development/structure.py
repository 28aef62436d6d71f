"""The modes that were estimated without features, and how firmly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from cogfit.arrays import Array, Indices
from cogfit.fit.development.bootstrap import spread_interval
from cogfit.fit.development.estimates import Evidence
from cogfit.fit.development.free_modes import FreeModes
from cogfit.models.network.tables import group_name
from cogfit.rsa.resampling import LEVEL

CLEAR_GAP = 3.5
"""Neighbouring strengths must differ by this many standard errors, or their modes form one subspace."""
LEAST_GAP = 0.03


@dataclass(frozen=True, eq=False)
class Structure:
    """`loadings` has item, mode, subspace, loading, ci_low, ci_high. `subspaces` has subspace and angle:
    the largest principal angle, in degrees, that 95% of the refits stay within."""

    loadings: pd.DataFrame
    subspaces: pd.DataFrame


def structure(evidence: Evidence, surface: FreeModes) -> Structure:
    """Within a subspace the basis is arbitrary, so each refit is turned to match the estimate's first."""
    points = np.vstack([evidence.x, evidence.refits])
    order = evidence.visible(points)
    v = np.take_along_axis(surface.directions(points), order[:, None], axis=2)
    v -= v.mean(axis=1, keepdims=True)
    v /= np.linalg.norm(v, axis=1, keepdims=True)
    v[0] *= np.sign(v[0, np.abs(v[0]).argmax(axis=0), np.arange(surface.rank)])
    s = np.take_along_axis(surface.final_strengths(points), order, axis=1)
    items, loadings, subspaces = evidence.design.series[0].source.items, [], []
    for group in _subspaces(s, evidence.sampling.inflation):
        name = group_name(group)
        best, others = v[0][:, group], v[1:, :, group]
        left, _, right = np.linalg.svd(others.swapaxes(1, 2) @ best)
        low, high = spread_interval(best, others @ left @ right, evidence.sampling)
        subspaces.append((name, _angle(best, others, evidence.sampling.inflation)))
        loadings += [
            (item, int(mode + 1), name, best[i, k], max(low[i, k], -1), min(high[i, k], 1))
            for k, mode in enumerate(group)
            for i, item in enumerate(items)
        ]
    return Structure(
        pd.DataFrame(loadings, columns=["item", "mode", "subspace", "loading", "ci_low", "ci_high"]),
        pd.DataFrame(subspaces, columns=["subspace", "angle"]),
    )


def _subspaces(s: Array, inflation: float) -> list[Indices]:
    gaps = -np.diff(np.log(s), axis=1)
    errors = np.sqrt(inflation) * gaps[1:].std(axis=0, ddof=1) if len(s) > 2 else 0.0
    clear = gaps[0] > np.maximum(CLEAR_GAP * errors, LEAST_GAP)
    return np.split(np.arange(s.shape[1]), np.flatnonzero(clear) + 1)


def _angle(best: Array, others: Array, inflation: float) -> float:
    if len(others) < 2:
        return np.nan
    angles = [linalg.subspace_angles(best, other)[0] for other in others]
    return min(float(np.degrees(np.quantile(angles, LEVEL)) * np.sqrt(inflation)), 90.0)
