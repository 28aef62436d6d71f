"""The predictions as figures."""

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.results import Chart, Heatmap, Line, Panel, Points
from cogfit.study.analyses.predictions.forecast import Forecast
from cogfit.theory.kernels import layer_weights
from cogfit.theory.layout import flatten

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
    gains = np.sqrt(layer_weights(strengths, model.depth - 1, model.depth))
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
