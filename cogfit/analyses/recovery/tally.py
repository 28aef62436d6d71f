"""The runs of one experiment, counted up as tables and drawn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from cogfit.analyses.recovery.experiment import Experiment, SimulatedStudy
from cogfit.results import Chart, Heatmap, Line, Panel, Points, Rule
from cogfit.stats.intervals import share

ENOUGH = 0.8


NO_WINNER = "(no verdict)"


@dataclass(frozen=True, eq=False)
class Tally:
    """`runs` is by true model and number of people. `own` is the design's number, one of the `sizes`."""

    experiment: Experiment
    own: int
    sizes: list[int]
    runs: dict[tuple[str, int], list[SimulatedStudy]]

    @property
    def count(self) -> int:
        return len(next(iter(self.runs.values())))

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The share of each true model's runs (rows) that each model wins. Tied winners divide a run."""
        truths = self.experiment.truths
        counts = pd.DataFrame(0.0, truths, [*dict.fromkeys([*truths, *self.experiment.roles]), NO_WINNER])
        for truth in truths:
            for run in self.runs[truth, self.own]:
                counts.loc[truth, list(run.winners or [NO_WINNER])] += 1 / (len(run.winners) or 1)
        return (counts if counts[NO_WINNER].any() else counts.drop(columns=NO_WINNER)) / self.count

    def recovered(self, truth: str) -> tuple[float, float, float]:
        """How often the true model wins, alone or tied, with an interval."""
        return share(sum(truth in run.winners for run in self.runs[truth, self.own]), self.count)

    @cached_property
    def power(self) -> pd.DataFrame:
        """How often the true `model` beats each `rival`, and how often it is wrongly beaten."""
        rows = []
        for (truth, people), runs in self.runs.items():
            for rival in dict.fromkeys(name for run in runs for name in run.verdicts):
                signs = [run.verdicts.get(rival, 0) for run in runs]
                rows.append(
                    (truth, rival, people, *share(signs.count(1), len(runs)), signs.count(-1) / len(runs))
                )
        return pd.DataFrame(rows, columns=["model", "rival", "people", "power", "ci_low", "ci_high", "wrong"])

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Each parameter in each run."""
        rows = [
            (
                truth,
                people,
                k,
                e.parameter,
                e.true,
                e.estimate,
                *(e.interval or (np.nan,) * 2),
                e.interval is None,
            )
            for (truth, people), runs in self.runs.items()
            for k, run in enumerate(runs, start=1)
            for e in run.recovered
        ]
        names = ["model", "people", "run", "parameter", "true", "estimate", "ci_low", "ci_high", "on_grid"]
        return pd.DataFrame(rows, columns=names)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        keys = ["model", "parameter", "people"]
        groups = self.estimates.groupby(keys, sort=False)
        return pd.DataFrame([dict(zip(keys, key, strict=True)) | _summary(rows) for key, rows in groups])


def _summary(rows: pd.DataFrame) -> dict[str, float]:
    """True values are drawn from a model's grid, or else are fixed and have intervals to check."""
    found = dict.fromkeys(
        ("true", "median", "identified", "relative_error", "coverage", "exact", "rank_correlation"), np.nan
    )
    true, estimate = rows["true"], rows["estimate"]
    if rows["on_grid"].all():
        varied = min(true.nunique(), estimate.nunique()) > 1
        rho = spearmanr(true, estimate).statistic if varied else np.nan
        return found | {"exact": (true == estimate).mean(), "rank_correlation": rho}
    held = rows[estimate.notna()]
    found |= {"true": true.iloc[0], "identified": len(held) / len(rows)}
    if held.empty:
        return found
    return found | {
        "median": held["estimate"].median(),
        "relative_error": (held["estimate"] / held["true"] - 1).abs().median(),
        "coverage": held["true"].between(held["ci_low"], held["ci_high"]).mean(),
    }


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
