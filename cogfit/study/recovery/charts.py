"""The figures of a recovery study."""

import numpy as np
import pandas as pd

from cogfit.results import Chart, Heatmap, Line, Panel, Points, Rule
from cogfit.study.recovery.tally import Tally
from cogfit.study.recovery.wording import ENOUGH


def charts(tally: Tally) -> tuple[Chart, ...]:
    name = f"{tally.experiment.keys.analysis} {tally.experiment.keys.data}"
    own = tally.estimates[tally.estimates["people"] == tally.own]
    figures = {
        "confusion": (
            f"How often each model wins (columns) when each is true (rows), with {tally.own} people. A "
            "design that tells them all apart has 1 on the diagonal. Models that tie share a win.",
            [_confusion(tally.confusion)],
        ),
        "power": (
            "How often the true model beats each other model in the analysis's own test. The grey line is "
            f"{ENOUGH:.0%}. Lines are moved apart a little so that none is hidden; the table has the "
            "intervals.",
            _power(tally),
        ),
        "parameters": (
            f"Recovered parameters, with {tally.own} people. A parameter on a grid is drawn afresh in each "
            "run, and its panel counts the runs. Others are shown run by run, with 95% intervals and a "
            "line at the truth.",
            [_parameter(rows) for _, rows in own.groupby(["model", "parameter"], sort=False)],
        ),
    }
    return tuple(
        Chart(
            name=f"{kind} {name}", caption=caption, panels=tuple(panels), columns=3 if len(panels) > 4 else 2
        )
        for kind, (caption, panels) in figures.items()
        if panels
    )


def _confusion(shares: pd.DataFrame) -> Panel:
    layer = Heatmap(
        values=shares.where(shares > 0).to_numpy(),
        rows=list(shares.index),
        columns=list(shares.columns),
        label="share of runs",
        limits=(0, 1),
        annotate=True,
    )
    return Panel(layers=(layer,), xlabel="winner", ylabel="true model")


def _power(tally: Tally) -> list[Panel]:
    power = tally.power[tally.power["model"].isin(tally.experiment.powered)]
    colors = {name: k for k, name in enumerate(dict.fromkeys(power["rival"]))}
    panels = []
    for truth, rows in power.groupby("model", sort=False):
        layers: list[Line | Points | Rule] = [Rule(axis="y", at=ENOUGH)]
        for rival, line in rows.groupby("rival", sort=False):
            color = colors[str(rival)]
            x, y = (
                line["people"].to_numpy(),
                line["power"].to_numpy() + 0.006 * (color - (len(colors) - 1) / 2),
            )
            style = "solid" if color < 8 else "dashed"
            layers += [
                Line(x=x, y=y, label=f"against {rival}", color=color, style=style),
                Points(x=x, y=y, color=color),
            ]
        labels = {"title": f"{truth} is true", "xlabel": "people", "ylabel": "power"}
        panels.append(Panel(layers=tuple(layers), ylim=(-0.06, 1.06), **labels))
    return panels


def _parameter(rows: pd.DataFrame) -> Panel:
    first = rows.iloc[0]
    title = f"{first['model']}: {first['parameter']}"
    if first["on_grid"]:
        points = np.unique(rows[["true", "estimate"]])
        counts = pd.crosstab(rows["estimate"], rows["true"]).reindex(index=points[::-1], columns=points)
        names = [f"{point:.3g}".replace("inf", "∞") for point in points]
        values = counts.where(counts > 0).to_numpy(dtype=float)
        grid = Heatmap(
            values=values, rows=names[::-1], columns=names, label="runs", limits=(0, np.nanmax(values))
        )
        return Panel(layers=(grid,), title=title, xlabel="true", ylabel="recovered")
    held = rows.dropna(subset="estimate").sort_values("estimate")
    estimate, low, high = held[["estimate", "ci_low", "ci_high"]].to_numpy(dtype=float).T
    layers = (
        Rule(axis="y", at=first["true"]),
        Points(x=1 + np.arange(len(held)), y=estimate, low=low, high=high),
    )
    xlabel = f"runs in order ({len(held)} of {len(rows)} identify it)"
    return Panel(
        layers=layers, title=title, xlabel=xlabel, ylabel="estimate", ylog=first["parameter"] == "a0"
    )
