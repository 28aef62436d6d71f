"""The theory's predictions as rsatoolbox models."""

import math
from collections.abc import Sequence
from typing import Any

from cogfit.io.interchange import to_rsatoolbox
from cogfit.models.network import DeepLinear
from cogfit.observations import Measure, RDMs
from cogfit.observations.labels import positions_of
from cogfit.rsa.geometry import predicted_rdm


def to_rsatoolbox_models(
    network: DeepLinear, items: Sequence[str], *, measure: Measure, t: float = math.inf
) -> list[Any]:
    """A `ModelFixed` for each of `deep_hidden` and `deep_output` at time t, for data of this `measure`.

    rsatoolbox matches patterns by position, so `items` must be in the order of the data. The kernels come
    from the whole feature table and are then cut down to these items.
    """
    from rsatoolbox.model import ModelFixed

    models = []
    kernels = {"deep_hidden": network.hidden_similarity(t), "deep_output": network.output_similarity(t)}
    for name, kernel in kernels.items():
        rows = positions_of(items, list(kernel.index), "items of the feature table")
        values = predicted_rdm(kernel.to_numpy()[rows][:, rows], measure)
        rdm = RDMs(tuple(items), values, measure, "model", name, subjects=(name,))
        models.append(ModelFixed(name, to_rsatoolbox(rdm)))
    return models
