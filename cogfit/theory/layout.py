"""Arranging items so that their structure shows: an order for the table, and a plane for trajectories."""

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.theory.modes import Modes

OPTIMAL_ORDER_ITEMS = 300
"""Beyond this, the best of the orders that the clustering allows takes too long to find."""
SCALING_STEPS = 200


def reorder(modes: Modes, rank: int) -> tuple[Indices, Indices]:
    """Orders of items and of features that show the categories of the `rank` strongest modes as blocks.

    Items are clustered at their hidden positions V √S. Each feature goes beside the items that hold it most.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage

    strengths, items = modes.kept(rank) * modes.s, np.arange(len(modes.v))
    if len(items) > 2 and modes.rank:
        positions = (modes.v * np.sqrt(strengths / modes.s[0]))[:, strengths > 0]
        items = leaves_list(linkage(positions, "ward", optimal_ordering=len(items) <= OPTIMAL_ORDER_ITEMS))
    smooth = modes.outputs(strengths / modes.s.max(initial=0))[items]
    held = np.maximum(smooth - smooth.mean(axis=0), 0) ** 2
    centres = np.arange(len(items)) @ held / (held.sum(axis=0) + 1e-20)
    return items.astype(np.intp), np.argsort(centres.round(6), kind="stable")


def flatten(paths: Array) -> Array:
    """One linear view (times, items, 2) of hidden positions (times, items, units), centred at each time.

    The view keeps the last positions' distances as well as a plane can (metric scaling by majorization).
    The two leading modes alone would hide every finer distinction.
    """
    from scipy.spatial.distance import cdist

    centred = paths - paths.mean(axis=1, keepdims=True)
    last = centred[-1]
    axes, spreads, _ = np.linalg.svd(last, full_matrices=False)
    angles = np.pi / 2 * np.arange(len(spreads)) ** 1.5
    points = axes * spreads @ np.column_stack([np.cos(angles), np.sin(angles)])
    wanted = cdist(last, last)
    for _ in range(SCALING_STEPS):
        apart = cdist(points, points)
        pull = np.divide(wanted, apart, out=np.zeros_like(apart), where=apart > 0)
        points = (pull.sum(axis=1)[:, None] * points - pull @ points) / len(points)
    return centred @ np.linalg.lstsq(last, points, rcond=1e-8)[0]
