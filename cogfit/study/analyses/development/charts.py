"""The figures of a development section."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.fit.development import DevelopmentFit
from cogfit.fit.development.clock import A0, TAU
from cogfit.fit.development.views import courses, landscape
from cogfit.results import Chart, Estimates, Heatmap, Line, Panel, Points, Rule, Score
from cogfit.results.charts import Layer
from cogfit.study.panels import score_panel

MOST_PANELS = 4
GRID = 48
ADULTS_AT = 1.25
"""Adults are drawn at this multiple of the last finite time."""


def charts(fit: DevelopmentFit, scores: Sequence[Score], unit: str, truth: pd.Series) -> tuple[Chart, ...]:
    evidence, found = fit.evidence, []
    in_unit = f" ({unit})" if unit else ""
    if len(evidence.design.times) > 1 and len(evidence.design.ages):
        found.append(_course_chart(fit, in_unit))
    if {TAU, A0} <= set(evidence.surface.clock.free):
        found.append(_surface_chart(fit, in_unit, truth))
    if evidence.has_clock:
        found.append(_contest_chart(fit, scores, in_unit))
    if fit.structure:
        found.append(_modes_chart(fit))
    return tuple(found)


def _course_chart(fit: DevelopmentFit, in_unit: str) -> Chart:
    design = fit.evidence.design
    largest = sorted(range(len(design.series)), key=lambda k: -design.series[k].values.size)[:MOST_PANELS]
    panels = tuple(_course_panel(fit, index, in_unit) for index in sorted(largest))
    caption = (
        "Lines are the fitted strengths of the strongest modes. Points are the strengths that the data show, "
        "with 95% intervals over people where there are some. Each response has its own scale, so the points "
        "test how the modes stand to each other at each time. "
        "Points that the data hardly constrain are left out."
    )
    if not fit.identified["tau"]:
        caption += (
            " τ is not identified: the lines are one best fit, and quite different ones may do as well."
        )
    if fit.structure and not fit.deep_wins:
        caption += " These are the deep model's modes, so their number may differ from the reported rank."
    return Chart(name="mode strengths", caption=caption, panels=panels, columns=min(len(panels), 2))


def _course_panel(fit: DevelopmentFit, index: int, in_unit: str) -> Panel:
    design = fit.evidence.design
    series, last = design.series[index], design.ages[-1]
    times = np.linspace(min(design.times[0], 0), 1.1 * last, 200)
    centres, modes = courses(fit.evidence, index, times)
    top = max(course.curve.max() for course in modes)
    centres, layers = _placed(fit, centres)
    for color, course in enumerate(modes):
        first, final = course.modes[[0, -1]]
        label = f"mode {first}" if first == final else f"modes {first}–{final}"
        y, low, high = course.observed
        shown = np.isfinite(y) & ~(high - low > 1.5 * top)
        spans = {"low": low[shown], "high": high[shown]} if np.isfinite(low[shown]).all() else {}
        layers.append(
            Line(
                x=times,
                y=course.curve,
                label=label,
                color=color,
                style="solid" if fit.identified["tau"] else "dashed",
            )
        )
        layers.append(Points(x=centres[shown], y=y[shown], color=color, **spans))
    name = f"{series.name} {series.block}".strip() if len(design.series) > 1 else ""
    return Panel(
        layers=tuple(layers),
        title=name,
        xlabel=f"time{in_unit}",
        ylabel="strength a(t)",
        ylim=(-0.03 * top, 1.4 * top),
    )


def _surface_chart(fit: DevelopmentFit, in_unit: str, truth: pd.Series) -> Chart:
    clock, best = fit.evidence.surface.clock, np.log10(fit.table["optimum"][["tau", "a0"]].to_numpy(float))
    limits = np.sort(np.log10(clock.values(np.array([clock.lower, clock.upper]))[:, :2]), axis=0).T
    taus, starts = (_axis(fit, name, ends) for name, ends in zip(("tau", "a0"), limits, strict=True))
    rise = np.log10(1 + landscape(fit.evidence, 10**taus, 10**starts))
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


def _contest_chart(fit: DevelopmentFit, scores: Sequence[Score], in_unit: str) -> Chart:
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
    if len(fit.evidence.design.ages) and len(fit.evidence.design.times) > 1:
        panels += (_by_time_panel(fit, in_unit),)
        caption += " A rise over time in every model alike is no evidence of stages: noise may simply fall."
    return Chart(name="deep against its rivals", caption=caption, panels=panels, columns=len(panels))


def _by_time_panel(fit: DevelopmentFit, in_unit: str) -> Panel:
    table = fit.evidence.contest.by_time
    times, adults = _placed(fit, table.index.to_numpy())
    styles: dict[str, Any] = {"deep": (0, "solid"), "shallow": (1, "dotted"), "static": (1, "dashed")}
    lines = [
        Line(x=times, y=table[m], label=m, color=color, style=style) for m, (color, style) in styles.items()
    ]
    return Panel(layers=(*lines, *adults), title="By time", xlabel=f"time{in_unit}", ylabel="held-out r")


def _placed(fit: DevelopmentFit, times: Array) -> tuple[Array, list[Layer]]:
    """The times with ∞ moved onto the axis, and a rule to mark it."""
    at = ADULTS_AT * fit.evidence.design.ages[-1]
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
