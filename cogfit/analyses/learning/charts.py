"""The figures of learning: each level's curve, data beside model, and the spread of τ."""

import numpy as np
import pandas as pd
from scipy import stats

from cogfit.analyses.learning.comparison import MOST_LEVELS, LearnerComparison
from cogfit.arrays import Array
from cogfit.fit.learning import LearnerFit
from cogfit.models.learners import Deep
from cogfit.results import Chart, Line, Panel, Points
from cogfit.results.charts import Layer
from cogfit.stats.intervals import closest, t_test

MOST_BLOCKS, BINS = 6, 12


def charts(found: LearnerComparison) -> tuple[Chart, ...]:
    curves = Chart(
        name="learning curves",
        caption="How much of each level's distinction the answers hold, from 0 for guessing to 1 for always "
        "right. "
        "Points are the data, with 95% intervals over people, for as long as half of the people remain. "
        "Lines are what the deep network (solid) and its closest rival (dashed) expect of the same people.",
        panels=tuple(_curves(found, k) for k in range(min(len(found.tasks), MOST_BLOCKS))),
    )
    return (curves, _spread(found)) if found.parameter(Deep.name, "tau").identified else (curves,)


def _expected(fit: LearnerFit, index: int) -> Array:
    """P(option) on each trial of one task, (trials, options), under each person's posterior."""
    population, task = fit.population, fit.population.tasks[index]
    cell, setting = task.cell_of(population.learner), population.setting(fit.x)
    pairs = zip(population.predictions(fit.x)[index], fit.posterior, strict=True)
    return sum(
        task.likelihood.probabilities(f, setting)[:, cell] * share[task.person] for f, share in pairs
    ).T  # type: ignore[union-attr]


def _curves(found: LearnerComparison, index: int) -> Panel:
    task, rival = found.tasks[index], closest(found.comparisons).rival
    length = np.median(np.unique(task.person, return_counts=True)[1])
    shown = (task.chosen >= 0) & (task.position < length)
    place = pd.DataFrame(
        {"bin": task.position * BINS // length, "person": task.person, "trial": task.position + 1}
    )[shown]
    answers = {"data": np.eye(len(task.options))[task.chosen]}
    answers |= {name: _expected(found.fits[name], index) for name in (Deep.name, rival)}
    layers: list[Layer] = []
    for color, level in enumerate(task.levels[:MOST_LEVELS]):
        u = task.modes[2][:, level] - task.modes[2][:, level].mean(axis=0)
        right = (u @ u.T)[task.label]
        scores = {
            name: (right * p).sum(axis=1)[shown] / np.mean(np.sum(u**2, axis=1)[task.label])
            for name, p in answers.items()
        }
        by_bin = (
            place.assign(**{f"_{name}": each for name, each in scores.items()})
            .groupby(["bin", "person"])
            .mean()
            .groupby("bin")
        )
        means, people = by_bin.mean(), by_bin.size().to_numpy()
        x, test = (
            means["trial"].to_numpy(),
            t_test(means["_data"], by_bin["_data"].var().to_numpy() / people, people - 1),
        )
        layers += [
            Line(x=x, y=means[f"_{Deep.name}"], color=color),
            Line(x=x, y=means[f"_{rival}"], color=color, style="dashed"),
            Points(
                x=x, y=test.estimate, low=test.low, high=test.high, color=color, label=f"level {color + 1}"
            ),
        ]
    return Panel(
        layers=tuple(layers), title=task.block, xlabel="trial", ylabel="share learned", ylim=(-0.1, 1.05)
    )


def _spread(found: LearnerComparison) -> Chart:
    fit = found.fits[Deep.name]
    own = fit.by_person()
    own = own[np.argsort(own[:, 0])]
    shares, setting = (np.arange(len(own)) + 0.5) / len(own), fit.population.setting(fit.x)
    layers = (
        Points(x=100 * shares, y=own[:, 0], low=own[:, 1], high=own[:, 2], label="each person"),
        Line(
            x=100 * shares,
            y=stats.lognorm.ppf(shares, setting["tau_sd"], scale=setting["tau"]),
            color=1,
            label="fitted distribution",
        ),
    )
    caption = (
        "Each person's τ with its 95% interval, from the fastest to the slowest. For those who never learn, "
        "the data give only a lower limit."
    )
    panel = Panel(layers=layers, xlabel="percentile of people", ylabel="τ (trials)", ylog=True)
    return Chart(name="spread of tau", caption=caption, panels=(panel,), columns=1)
