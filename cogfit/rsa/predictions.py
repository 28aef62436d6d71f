"""What models predict for a set of RDMs, in the data's own measure and direction."""

from collections.abc import Sequence

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.models import Model, World
from cogfit.observations import Measure
from cogfit.rsa.gaps import settled
from cogfit.rsa.geometry import condensed, predicted_rdm
from cogfit.theory import kernels

FREE_GROUPS = 8


def oriented(values: Array, measure: Measure, wanted: Measure) -> Array:
    """`values` (pairs,) turned round, if need be, to run the way `wanted` does. Near ties become exact."""
    if (measure == "similarity") != (wanted == "similarity"):
        values = np.fmax.reduce(values) - values
    return settled(values)


def model_rdm(model: Model, world: World, items: Sequence[str], measure: Measure) -> Array:
    """The prediction (pairs,) of a model whose parameters are set. May raise `Unavailable`."""
    matrix = model.similarity(world, items)
    if model.has_kernel:
        return settled(predicted_rdm(matrix, measure))
    return oriented(condensed(matrix), "similarity", measure)


def readouts(kernel: Array, measure: Measure) -> dict[str, tuple[Array, bool]]:
    """The three ways to read a kernel, in the data's direction, and whether `measure` calls for each."""
    ways: dict[str, Measure] = {
        "inner_product": "similarity",
        "normalised": "correlation_distance",
        "distance": measure if measure in ("distance", "crossnobis") else "squared_distance",
    }
    return {
        name: (oriented(predicted_rdm(kernel, way), way, measure), way == measure)
        for name, way in ways.items()
    }


def mode_groups(world: World) -> list[Indices]:
    """The strongest runs of tied modes, and then all the other modes together."""
    groups = world.modes.tied_groups()
    return groups[:FREE_GROUPS] + ([np.concatenate(groups[FREE_GROUPS:])] if groups[FREE_GROUPS:] else [])


def mode_rdms(world: World, items: Sequence[str], measure: Measure) -> Array:
    """The parts (groups, pairs) of Σ^h = Σ_g V_g S_g V_gᵀ. Tied modes share a part, so no basis is favoured.

    Only inner products and squared distances add up over modes, so every distance is given the latter.
    """
    additive: Measure = "similarity" if measure == "similarity" else "squared_distance"
    v = world.modes.v[world.rows(items)]
    v = np.where(np.abs(v) > 1e-12, v, 0)  # or a mode that misses these items would pass off noise as signal
    parts = (kernels.kernel(v[:, group], world.modes.s[group]) for group in mode_groups(world))
    return np.array([settled(predicted_rdm(part, additive)) for part in parts])
