"""The figures of a development section."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cogfit.analyses.panels import score_panel
from cogfit.arrays import Array, Indices
from cogfit.fit.development.estimates import Estimation
from cogfit.fit.development.objective import KnownModes
from cogfit.fit.development.parameters import A0, NAMES, TAU
from cogfit.fit.development.sampling import time_bins
from cogfit.results import Chart, Estimates, Heatmap, Line, Panel, Points, Rule, Score
from cogfit.results.charts import Layer
from cogfit.stats.intervals import t_test
from cogfit.stats.ranks import standardized

if TYPE_CHECKING:
    from cogfit.analyses.development.result import DevelopmentFit

MOST_PANELS = 4
GRID = 48
ADULTS_AT = 1.25
"""Adults are drawn at this multiple of the last finite time."""


def charts(fit: DevelopmentFit, scores: Sequence[Score], unit: str, truth: pd.Series) -> tuple[Chart, ...]:
    estimation, found = fit.estimation, []
    in_unit = f" ({unit})" if unit else ""
    if len(estimation.design.times) > 1 and len(estimation.design.ages):
        found.append(_course_chart(fit, in_unit))
    if {TAU, A0} <= set(estimation.objective.parameters.free):
        found.append(_surface_chart(fit, in_unit, truth))
    if estimation.changes:
        found.append(_comparison_chart(fit, scores, in_unit))
    if fit.structure:
        found.append(_modes_chart(fit))
    return tuple(found)


def _course_chart(fit: DevelopmentFit, in_unit: str) -> Chart:
    design = fit.estimation.design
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
    design = fit.estimation.design
    series, last = design.series[index], design.ages[-1]
    times = np.linspace(min(design.times[0], 0), 1.1 * last, 200)
    centres, modes = courses(fit.estimation, index, times)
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


MOST_SETS = 6
MOST_BINS = 8
NUDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Course:
    """One mode, or one set of tied modes. `observed` (3, bins) is the data's estimate, low and high."""

    modes: Indices
    curve: Array
    observed: Array


def courses(estimation: Estimation, index: int, times: Array) -> tuple[Array, list[Course]]:
    """The mean time of each bin of one series, and the strongest modes' a(t) at `times` and in the data.

    The data's strength is the model's, corrected by regressing each response's residual on these modes.
    Scale is arbitrary, so the data show only how the modes stand to each other at each time.
    """
    objective, x, series = estimation.objective, estimation.x[None], estimation.design.series[index]
    final = objective.mode_weights(x, index, np.array([np.inf]))[0, 0]
    if isinstance(objective, KnownModes):
        groups = [group for group in objective.modes[index].tied_groups() if final[group[0]] > 0][:MOST_SETS]
    else:
        groups = list(estimation.visible(x)[0, :MOST_SETS, None])
    sets = np.array([np.isin(np.arange(len(final)), group) for group in groups]) * 1.0
    bins, firsts = time_bins(series.times, MOST_BINS), [group[0] for group in groups]
    weights, changes, r = _corrections(estimation, index, sets)
    observed = np.full((3, bins.max() + 1, len(groups)), np.nan)
    for k in range(bins.max() + 1):
        rows = bins == k
        if r[rows].mean() > 0:
            own = weights[rows][:, firsts] + changes[rows] / r[rows].mean()
            variance = own.var(axis=0, ddof=1) / len(own) if len(own) > 2 else np.full(len(groups), np.nan)
            test = t_test(own.mean(axis=0), variance, len(own) - 1)
            observed[:, k] = test.estimate, test.low, test.high
    observed = np.maximum(observed, 0) ** (1 / series.power)
    curves = objective.mode_weights(x, index, times)[0][:, firsts] ** (1 / series.power)
    shown = groups if isinstance(objective, KnownModes) else list(np.arange(len(groups))[:, None])
    centres = np.array([series.times[bins == k].mean() for k in range(bins.max() + 1)])
    return centres, [Course(group + 1, curves[:, k], observed[..., k]) for k, group in enumerate(shown)]


def _corrections(estimation: Estimation, index: int, sets: Array) -> tuple[Array, Array, Array]:
    """For each response: the model's mode weights, r times the change that each set's needs, and r."""
    objective, x, series = estimation.objective, estimation.x[None], estimation.design.series[index]
    weights, z = objective.mode_weights(x, index, series.times)[0], standardized(series.values)
    changes, r = np.full((len(z), len(sets)), np.nan), np.zeros(len(z))
    for row, w in enumerate(weights):
        present, step = np.isfinite(series.values[row]), NUDGE * w.max()
        moved = objective.read_out(x, index, np.vstack([w, w + step * sets])[None])[0]
        f = objective.responses[index].in_cells(moved)[:, present]
        f -= f.mean(axis=1, keepdims=True)
        if (length := np.linalg.norm(f[0])) > 1e-9 * np.abs(moved[0]).max():
            r[row] = z[row, present] @ f[0] / length
            slopes = (f[1:] - f[0]) / step
            seen = np.linalg.norm(slopes, axis=1) > 1e-6 * length / w.max()
            residual = z[row, present] * length - r[row] * f[0]
            changes[row, seen] = np.linalg.lstsq(slopes[seen].T, residual, rcond=1e-6)[0]
    return weights, changes, r


def landscape(estimation: Estimation, taus: Array, starts: Array) -> Array:
    """The loss above its minimum on a grid (a0 values, τ values), with all else held at the best fit."""
    objective = estimation.objective
    courses = np.tile(estimation.x[: len(NAMES)], (len(starts), len(taus), 1))
    courses[..., TAU] = np.log(taus)
    courses[..., A0] = np.log(np.log(objective.parameters.strongest / starts))[:, None]
    points = np.vstack(
        [estimation.x, objective.with_parameters(estimation.x, courses.reshape(-1, len(NAMES)))]
    )
    loss = objective.parameter_losses(points) @ estimation.sampling.full
    return np.maximum(loss[1:] - loss[0], 0).reshape(courses.shape[:2])
