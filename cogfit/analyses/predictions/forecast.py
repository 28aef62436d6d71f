"""The predictions for one feature table, and their figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.arrays import Array, Indices
from cogfit.data import label_key
from cogfit.errors import InputError
from cogfit.models.network import DeepLinear
from cogfit.results import Chart, Heatmap, Line, Panel, Points
from cogfit.theory.dynamics import learning_times
from cogfit.theory.kernels import last_hidden_layer, layer_weights
from cogfit.theory.layout import clusters, flatten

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


MOST_MODES = 8
MOST_LINES = 4
MOST_PATHS = 16
MOST_CELLS = (100, 160)


def learning(found: Forecast) -> Chart:
    strengths = found.model.strengths(found.times).to_numpy()
    panels = (
        _stages(found, strengths),
        _paths(found, strengths),
        _illusions(found, strengths),
        _reach(found),
    )
    return Chart(
        name="predicted learning",
        caption=f"Learning {found.model.features.name}, as the theory has it. Modes are learned strongest "
        "first, so items part from each other in stages: in the plane they start together and end at their "
        "names. Illusions (item: feature) rise and fall, and so does the reach of a new feature.",
        panels=tuple(panel for panel in panels if panel.layers),
    )


def structure(found: Forecast) -> Chart:
    table = found.model.reordered()
    values = _shrunk(_shrunk(table.to_numpy(), MOST_CELLS[0]).T, MOST_CELLS[1]).T
    averaged = values.shape != table.shape
    low, high = np.quantile(values, [0.005, 0.995])
    layer = Heatmap(
        values=values.round(3 - int(np.floor(np.log10(np.abs(values).max() or 1)))),
        rows=table.index if len(values) == len(table) else (),
        columns=table.columns if values.shape[1] == table.shape[1] else (),
        label="mean value" if averaged else "value",
        limits=(low, high) if averaged and low < high else None,
    )
    return Chart(
        name="reordered table",
        caption=f"The table {found.model.features.name}, ordered by its leading modes to show categories as "
        f"blocks.{' Neighbouring cells are averaged.' if averaged else ''}",
        panels=(Panel(layers=(layer,), xlabel="features", ylabel="items"),),
    )


def _stages(found: Forecast, strengths: Array) -> Panel:
    groups = found.model.modes.tied_groups()[:MOST_MODES]
    lines = [Line(x=found.times, y=strengths[:, group[0]], color=k) for k, group in enumerate(groups)]
    shown, rank = groups[-1][-1] + 1, found.model.modes.rank
    return _over_time(
        lines, "The modes" if shown == rank else f"The first {shown} of {rank} modes", "strength"
    )


def _paths(found: Forecast, strengths: Array) -> Panel:
    """Items are spread over the categories, from the most typical down, and coloured by category."""
    model, categories = found.model, list(found.typicality.values())[:MOST_PATHS]
    each = (
        len(model.features.items)
        if len(model.features.items) <= MOST_PATHS
        else MOST_PATHS // len(categories)
    )
    colors = {
        item: k for k, ranked in enumerate(categories) for item in ranked.index[_spread(len(ranked), each)]
    }
    gains = np.sqrt(layer_weights(strengths, last_hidden_layer(model.depth), model.depth))
    paths = flatten(model.modes.v[model.features.positions(colors)] * gains[:, None, :])
    layers: list[Line | Points] = []
    for (item, color), (x, y) in zip(colors.items(), paths.transpose(1, 2, 0), strict=True):
        layers += [Line(x=x, y=y, color=color), Points(x=x[-1:], y=y[-1:], names=[item], color=color)]
    return Panel(
        layers=tuple(layers), title="Items in the hidden layer", xlabel="dimension 1", ylabel="dimension 2"
    )


def _illusions(found: Forecast, strengths: Array) -> Panel:
    features, modes = found.model.features, found.model.modes
    distinct = found.illusions[~found.illusions[["size", "peak_time"]].round(6).duplicated()][:MOST_LINES]
    lines = [
        Line(
            x=found.times,
            y=strengths @ (modes.v[features.items.index(item)] * modes.u[features.features.index(feature)]),
            label=f"{item}: {feature}",
            color=k,
        )
        for k, (item, feature) in enumerate(zip(distinct["item"], distinct["feature"], strict=True))
    ]
    return _over_time(lines, "Illusory correlations", "the network's answer")


def _reach(found: Forecast) -> Panel:
    places = np.unique(np.geomspace(1, found.reach.shape[1], MOST_LINES).round().astype(int)) - 1
    lines = [
        Line(x=found.times, y=reach, label=f"to {item}", color=k)
        for k, (item, reach) in enumerate(found.reach.iloc[:, places].items())
    ]
    return _over_time(lines, f"A new feature of {found.premise}", "projection")


def _over_time(lines: list[Line], title: str, ylabel: str) -> Panel:
    return Panel(layers=tuple(lines), title=title, xlabel="time", ylabel=ylabel, xlog=True)


def _spread(total: int, most: int) -> Indices:
    return np.arange(min(total, most)) * total // min(total, most)


def _shrunk(values: Array, most: int) -> Array:
    """At most `most` rows, each the mean of neighbouring ones."""
    return np.array([rows.mean(axis=0) for rows in np.array_split(values, min(len(values), most))])
