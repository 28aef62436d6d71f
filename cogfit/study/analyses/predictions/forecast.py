"""The predictions for one table, worked out once for its tables, charts and sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.models.network import DeepLinear
from cogfit.observations import label_key
from cogfit.theory.dynamics import learning_times
from cogfit.theory.layout import clusters

MOST_CLUSTERS = 6
FAINTEST = 1e-3
"""Modes below this share of the strongest do not lengthen the time axis."""


@dataclass(frozen=True, eq=False)
class Forecast:
    model: DeepLinear
    times: Array
    modes: pd.DataFrame
    illusions: pd.DataFrame
    typicality: dict[str, pd.Series]
    """Each category's members, most typical first."""
    clustered: bool
    """Whether the categories are clusters, for want of the user's own."""
    absent: dict[str, int]
    """How many of each category's members the table lacks."""
    premise: str
    reach: pd.DataFrame
    """How far the premise's new feature projects, as times × the other items, nearest first."""


def forecast(
    model: DeepLinear, categories: Mapping[str, Sequence[str]], premise: str | None, illusions: int
) -> Forecast:
    """`premise` is used if this table holds it."""
    s = model.modes.s
    if len(model.features.items) < 2 or not len(s):
        raise InputError("predictions need two or more items, and a value other than 0")
    if s[0] <= 2 * model.a0:
        raise InputError(
            f"its strongest mode ({s[0]:.2g}) starts half learned; set a smaller a0 in [predictions]"
        )
    spelling = {label_key(item): item for item in model.features.items}
    held = {
        name: [spelling[key] for key in map(label_key, members) if key in spelling]
        for name, members in categories.items()
    }
    own = {name: members for name, members in held.items() if len(members) > 1}
    typicality = {name: _ranked(model, members) for name, members in own.items()} or _clusters(model)
    premise = spelling.get(label_key(premise or ""), max(typicality.values(), key=len).index[0])
    times = _times(model)
    reach = pd.DataFrame([model.induction(premise, t) for t in times], index=times).drop(columns=premise)
    return Forecast(
        model=model,
        times=times,
        modes=model.describe_modes(),
        illusions=model.illusions(illusions),
        typicality=typicality,
        clustered=not own,
        absent={name: lost for name in own if (lost := len(categories[name]) - len(own[name]))},
        premise=premise,
        reach=reach[_falling(model.induction(premise).drop(premise)).index],
    )


def _times(model: DeepLinear) -> Array:
    """Evenly spread on a log axis, with more wherever a mode moves fast."""
    s = model.modes.s
    busy = learning_times(s[s > max(2 * model.a0, FAINTEST * s[0])], model.tau, model.a0, model.depth, 0.1)
    return np.union1d(busy[1:-1], np.geomspace(busy[1] / 3, busy[-1], 80))


def _clusters(model: DeepLinear) -> dict[str, pd.Series]:
    items = np.array(model.features.items, dtype=object)
    count = int(np.clip(len(items) // 2, 1, MOST_CLUSTERS))
    ranked = [_ranked(model, list(items[rows])) for rows in clusters(model.modes, count)]
    return {f"like {members.index[0]}": members for members in ranked}


def _ranked(model: DeepLinear, members: list[str]) -> pd.Series:
    typicality = model.typicality(members)
    return _falling(typicality[typicality.index.isin(members)])


def _falling(values: pd.Series) -> pd.Series:
    """Values that differ only by rounding keep their order."""
    scaled = values.to_numpy() / (values.abs().max() or 1.0)
    return values.iloc[np.argsort(-scaled.round(9), kind="stable")]
