"""The figures of a development section."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from cogfit.analyses.development.wording import series_name
from cogfit.analyses.panels import score_panel
from cogfit.arrays import Array
from cogfit.fit.development.checks import fitted_values
from cogfit.fit.development.estimates import Estimation
from cogfit.fit.development.levels import LEVELS, Levels
from cogfit.fit.development.objective import KnownModes
from cogfit.fit.development.parameters import A0, NAMES, TAU
from cogfit.fit.development.population import VariedPeople
from cogfit.models.network import group_name
from cogfit.results import Chart, Estimates, Heatmap, Line, Panel, Points, Rule, Score
from cogfit.results.charts import Layer

if TYPE_CHECKING:
    from cogfit.analyses.development.result import DevelopmentFit

MOST_PANELS, MOST_SETS = 3, 5
GRID = 32
ADULTS_AT = 1.25
"""Adults are drawn at this multiple of the last finite time."""


def charts(fit: DevelopmentFit, scores: Sequence[Score], unit: str, truth: pd.Series) -> tuple[Chart, ...]:
    estimation, found = fit.estimation, []
    in_unit = f" ({unit})" if unit else ""
    if len(estimation.design.times) > 1 and len(estimation.design.ages):
        found.append(_course_chart(fit, in_unit))
    if estimation.changes:
        found.append(_comparison_chart(fit, scores, in_unit))
    if {TAU, A0} <= set(estimation.objective.parameters.free):
        found.append(_surface_chart(fit, in_unit, truth))
    if fit.structure:
        found.append(_modes_chart(fit))
    return tuple(found)


def _course_chart(fit: DevelopmentFit, in_unit: str) -> Chart:
    design, levels = fit.estimation.design, fit.estimation.levels
    largest = sorted(levels.bases if levels else (), key=lambda k: -design.series[k].values.size)[
        :MOST_PANELS
    ]
    panels = [_levels_panel(fit, levels, index, in_unit) for index in sorted(largest) if levels]
    caption = (
        "Points are the weight of each level in the responses, from the data alone, with 95% intervals over "
        "people where there are some. Lines are the same measure of the deep model's fit. Noise lowers all "
        "levels alike."
        if panels
        else ""
    )
    if fit.identified["tau"] or not panels:
        panels.append(_strengths_panel(fit, in_unit))
        caption += " The fitted strengths are those of the strongest modes, in the median person."
    if not fit.identified["tau"]:
        caption += (
            " τ is not identified: the lines are one best fit, and quite different ones may do as well."
        )
    return Chart(
        name="mode strengths", caption=caption.strip(), panels=tuple(panels), columns=min(len(panels), 2)
    )


def _levels_panel(fit: DevelopmentFit, levels: Levels, index: int, in_unit: str) -> Panel:
    design = fit.estimation.design
    data, model = (
        levels.by_time(design, index),
        levels.by_time(design, index, fitted_values(fit.estimation, index)),
    )
    times, layers = _placed(fit, data["time"].unique())
    for color, level in enumerate(data["level"].unique()):
        own = data[data["level"] == level]
        spans = {"low": own["ci_low"], "high": own["ci_high"]} if own["ci_low"].notna().all() else {}
        style: Literal["solid", "dashed"] = "solid" if fit.identified["tau"] else "dashed"
        layers.append(Line(x=times, y=model["strength"][own.index], color=color, style=style))
        layers.append(Points(x=times, y=own["strength"], label=level, color=color, **spans))
    title = series_name(design.series[index]) if len(design.series) > 1 else "Data (points) and fit (lines)"
    return Panel(layers=tuple(layers), title=title, xlabel=f"time{in_unit}", ylabel="weight in the responses")


def _strengths_panel(fit: DevelopmentFit, in_unit: str) -> Panel:
    estimation, objective = fit.estimation, fit.estimation.objective
    design, x = estimation.design, estimation.x[None]
    times = np.linspace(min(design.times[0], 0), 1.1 * design.ages[-1], 120)
    curves = objective.mode_weights(x, 0, times)[0] ** (1 / design.series[0].power)
    if isinstance(objective, KnownModes):
        named = {group_name(group): group[0] for group in objective.modes[0].tied_groups()}
    else:
        named = {str(k): mode for k, mode in enumerate(estimation.visible(x)[0], start=1)}
    lines = [
        Line(x=times, y=curves[:, mode], label=f"mode {name}", color=color)
        for color, (name, mode) in enumerate(list(named.items())[:MOST_SETS], start=len(LEVELS[3]))
        if curves[:, mode].any()
    ]
    return Panel(
        layers=tuple(lines), title="Fitted strengths", xlabel=f"time{in_unit}", ylabel="strength a(t)"
    )


def _surface_chart(fit: DevelopmentFit, in_unit: str, truth: pd.Series) -> Chart:
    parameters, best = (
        fit.estimation.objective.parameters,
        np.log10(fit.table["optimum"][["tau", "a0"]].to_numpy(float)),
    )
    limits = np.sort(
        np.log10(parameters.values(np.array([parameters.lower, parameters.upper]))[:, :2]), axis=0
    ).T
    taus, starts = (_axis(fit, name, ends) for name, ends in zip(("tau", "a0"), limits, strict=True))
    rise = np.log10(1 + landscape(fit.estimation, 10**taus, 10**starts))
    layers: list[Layer] = [
        Heatmap(values=rise, x=taus, y=starts, label="log₁₀(1 + loss of log-likelihood)"),
        Points(x=best[:1], y=best[1:], label="best fit", color=1),
    ]
    if len(truth):
        layers.append(Points(x=[np.log10(truth["tau"])], y=[np.log10(truth["a0"])], label="true", color=3))
    panels = [
        Panel(layers=tuple(layers), title="Fit over τ and a0", xlabel=f"log₁₀ τ{in_unit}", ylabel="log₁₀ a0")
    ]
    caption = (
        "The valley holds the values of τ and a0 that fit, with all other parameters held at their best."
    )
    halves = fit.table[fit.identified & fit.table.index.str.startswith("half_time")].iloc[:8]
    if len(halves):
        panels.append(_half_time_panel(halves, in_unit, truth))
        caption += " Half-times, with 95% intervals, change little along it."
    return Chart(name="surface and half-times", caption=caption, panels=tuple(panels), columns=len(panels))


def _axis(fit: DevelopmentFit, name: str, limits: Array) -> Array:
    """Several intervals around the estimate, or the whole range if there is none."""
    if fit.identified[name]:
        estimate, low, high = np.log10(fit.table.loc[name, ["estimate", "ci_low", "ci_high"]].to_numpy(float))
        reach = max(2.5 * (high - low), 0.1 if name == "tau" else 1)
        limits = np.clip([estimate - reach, estimate + reach], *limits)
    return np.linspace(limits[0], limits[1], GRID)


def _half_time_panel(halves: pd.DataFrame, in_unit: str, truth: pd.Series) -> Panel:
    estimate, low, high = (halves[column].to_numpy(float) for column in ("estimate", "ci_low", "ci_high"))
    names = [name.replace("half_time_", "mode ") for name in halves.index]
    if not len(truth):
        layer = Estimates(names=names, estimate=estimate, low=low, high=high)
        return Panel(layers=(layer,), title="Half-times", xlabel=f"time{in_unit}")
    true = truth[halves.index].to_numpy()
    ends = [0, 1.05 * max(true.max(), estimate.max())]
    layers = (
        Line(x=ends, y=ends, color=None, style="dashed"),
        Points(x=true, y=estimate, low=low, high=high),
    )
    return Panel(layers=layers, title="Half-times", xlabel=f"true{in_unit}", ylabel=f"estimated{in_unit}")


def _comparison_chart(fit: DevelopmentFit, scores: Sequence[Score], in_unit: str) -> Chart:
    metrics = dict.fromkeys(row.metric for row in scores if row.metric.startswith("held_out"))
    panels = tuple(
        score_panel(
            [row for row in scores if row.metric == metric],
            metric.replace("held_out_", "Held-out "),
            "mean Pearson r",
            theory=["deep"],
        )
        for metric in metrics
    )
    caption = (
        "Correlations with data that each model was not fitted to. A band, if any, is the noise ceiling."
    )
    if len(fit.estimation.design.ages) and len(fit.estimation.design.times) > 1:
        panels += (_by_time_panel(fit, in_unit),)
        caption += " A rise over time in every model alike is no evidence of stages: noise may simply fall."
    return Chart(name="deep against its rivals", caption=caption, panels=panels, columns=len(panels))


def _by_time_panel(fit: DevelopmentFit, in_unit: str) -> Panel:
    table = fit.estimation.comparison.by_time
    times, adults = _placed(fit, table.index.to_numpy())
    lines = [
        Line(x=times, y=table[m], label=m, color=k, style="dashed" if k else "solid")
        for k, m in enumerate(table)
    ]
    return Panel(layers=(*lines, *adults), title="By time", xlabel=f"time{in_unit}", ylabel="held-out r")


def _placed(fit: DevelopmentFit, times: Array) -> tuple[Array, list[Layer]]:
    """The times with ∞ moved onto the axis, and a rule to mark it."""
    at = ADULTS_AT * fit.estimation.design.ages[-1]
    return np.minimum(times, at), [Rule(axis="x", at=at, label="t = ∞")] if np.isinf(times).any() else []


def _modes_chart(fit: DevelopmentFit) -> Chart:
    modes = fit.modes.sort_values(1, kind="stable")
    layer = Heatmap(
        values=modes.to_numpy().T,
        rows=[f"mode {mode}" for mode in modes.columns],
        columns=list(modes.index) if len(modes) <= 50 else (),
        label="loading",
        diverging=True,
    )
    caption = "The estimated modes. Signs are arbitrary, and so is the basis within a subspace of tied modes."
    return Chart(name="modes", caption=caption, panels=(Panel(layers=(layer,)),), columns=1)


def landscape(estimation: Estimation, taus: Array, starts: Array) -> Array:
    """The loss above its minimum on a grid (a0 values, τ values), with all else held at the best fit."""
    objective = estimation.objective
    if isinstance(objective, VariedPeople):
        objective = objective.like(objective.alike)
    courses = np.tile(estimation.x[: len(NAMES)], (len(starts), len(taus), 1))
    courses[..., TAU] = np.log(taus)
    courses[..., A0] = np.log(np.log(objective.parameters.strongest / starts))[:, None]
    points = np.vstack(
        [estimation.x, objective.with_parameters(estimation.x, courses.reshape(-1, len(NAMES)))]
    )
    loss = objective.parameter_losses(points) @ estimation.sampling.full
    return np.maximum(loss[1:] - loss[0], 0).reshape(courses.shape[:2])
