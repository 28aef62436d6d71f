"""The deep model against its rivals, on data that none of them was fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize

from cogfit.arrays import Array
from cogfit.fit.development.design import DevelopmentDesign
from cogfit.fit.development.geometries import FixedGeometry, blend
from cogfit.fit.development.objective import KnownModes, Objective
from cogfit.fit.development.parameters import Constraints, Course, LearningParameters
from cogfit.fit.development.sampling import Sampling, time_bins
from cogfit.fit.development.selection import Candidate, static_rank
from cogfit.models import Learner
from cogfit.models.learners import Static
from cogfit.models.readouts import Correlations, Linear
from cogfit.models.scaled_normal import ScaledNormal, correlation_losses, loss_slopes
from cogfit.results import Dropped
from cogfit.stats.intervals import t_test
from cogfit.stats.ranks import standard_scores

# A rival's signal and noise are free at each time, like the deep model's. So one whose modes grow at one
# pace, such as `shallow`, has the geometry of t = ∞ throughout. `static` gives each mode a free weight, or
# else the weights of one stage of the deep model, whichever predicts held-out data better. Without features
# the strengths are free in both, so the two are one model.


MOST_KNOTS = 20
STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Geometry:
    """A rival's prediction (fits, times or 1, cells or axes) for one series, for each row of weights."""

    predictions: Array
    parameter_count: int

    def at_each_time(self, responses: ScaledNormal) -> Array:
        return np.repeat(self.predictions, len(responses.times) // self.predictions.shape[1], axis=1)


def fit_rivals(
    learners: Sequence[Learner],
    design: DevelopmentDesign,
    sampling: Sampling,
    deep: Objective,
    x: Array,
    weights: Array,
) -> dict[str, list[Geometry]]:
    """Each rival's fit to each series. `x` is the deep model's fit.

    `weights` (fits, rows) covers all series, and begins with the full data and then the folds.
    """
    indices = range(len(design.series))
    if not isinstance(deep, KnownModes):
        still = [_free_geometry(design, sampling, deep, k, weights) for k in indices]
        return dict.fromkeys((learner.name for learner in learners), still)
    fits = {}
    for learner in learners:
        if isinstance(learner, Static):
            fits[learner.name] = [_free_weights(design, sampling, deep, x, k, weights) for k in indices]
        elif keeps_its_geometry(learner):
            final = [deep.readouts[k](deep.kept[k] * deep.modes[k].s ** deep.powers[k]) for k in indices]
            fits[learner.name] = [Geometry(np.tile(f, (len(weights), 1, 1)), 0) for f in final]
        else:
            course = KnownModes(
                Course(learner), design.matched, (list(deep.responses), deep.readouts), deep.rank
            )
            best, counts = course.fit(weights), [course.parameter_count * (k == 0) for k in indices]
            fits[learner.name] = [Geometry(course.predictions(best, k), counts[k]) for k in indices]
    return fits


def usable_rivals(
    learners: Sequence[Learner], design: DevelopmentDesign
) -> tuple[list[Learner], list[Dropped]]:
    """The learners that can be fitted to this design, and why the others cannot."""
    kept, dropped = [], []
    for learner in learners:
        if learner._defines("strengths") and (design.matched or keeps_its_geometry(learner)):
            kept.append(learner)
        else:
            lacks = "a feature table" if learner._defines("strengths") else "the method `strengths`"
            what = f"the learner {learner.name}"
            dropped.append(
                Dropped(data=design.names[0], what=what, reason=f"it needs {lacks} for these data")
            )
    return kept, dropped


def keeps_its_geometry(learner: Learner) -> bool:
    """Whether all modes grow in proportion, whatever the parameters."""
    course, s = Course(learner), np.geomspace(10, 0.1, 5)
    shares = course.weights(course.coordinates.grid(30), s, s, np.geomspace(1e-3, 1e9, 25), 1) / s
    return bool(np.allclose(shares, shares[..., :1], rtol=1e-9, atol=0))


def _free_geometry(
    design: DevelopmentDesign, sampling: Sampling, deep: Objective, index: int, weights: Array
) -> Geometry:
    rank = static_rank(design, sampling, index, deep)
    still = FixedGeometry(deep.responses[index], weights[:, sampling.slices[index]])
    return Geometry(still.fit(rank), still.parameter_count(rank))


def _free_weights(
    design: DevelopmentDesign, sampling: Sampling, deep: KnownModes, x: Array, index: int, weights: Array
) -> Geometry:
    rows, responses, static = sampling.slices[index], deep.responses[index], _Static(deep, x, index)
    fitted = np.array([static.fit(row) for row in weights[:, rows]])
    options = [Geometry(fitted[:, None], len(static.sets) - 1)]
    if len(design.times) > 1 and len(design.ages):
        stopped = _Stopped(design, deep, index)
        options.append(Geometry(stopped.predictions(stopped.fit(weights[:, rows]), 0), 2))

    def held_out(option: Geometry) -> float:
        folds = option.at_each_time(responses)[1 : 1 + len(sampling.folds)]
        return sampling.held_out(index, responses, folds) @ sampling.full[rows]

    return max(options, key=held_out)


class _Stopped(KnownModes):
    """The deep model with every response at one age. Free weights alone are too easily beaten: if learning
    has stopped at one of its stages, the deep model can win by having fewer parameters, with no change."""

    def __init__(self, design: DevelopmentDesign, deep: KnownModes, index: int) -> None:
        self.age = design.ages[-1:]
        parameters = LearningParameters(Constraints(), self.age, design.strongest)
        parts = [deep.responses[index].timeless], [deep.readouts[index]]
        super().__init__(parameters, [design.matched[index]], parts, deep.rank)

    def mode_weights(self, x: Array, index: int, times: Array) -> Array:
        return super().mode_weights(x, index, self.age)


class _Static:
    """Non-negative weights, one for each set of tied modes.

    Readouts that are not linear are costly and turn on ratios of weights. For them the weights are fitted
    as logarithms, which beyond `MOST_KNOTS` sets are interpolated between that many of the sets.
    """

    def __init__(self, deep: KnownModes, x: Array, index: int) -> None:
        self.readout, self.responses, self.cells = (
            deep.readouts[index],
            deep.responses[index].timeless,
            deep.responses[index].cells,
        )
        groups = deep.modes[index].tied_groups()
        place = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        self.linear = isinstance(self.readout, Linear)
        knots = np.arange(len(groups))
        if not self.linear and len(groups) > MOST_KNOTS:
            knots = np.unique(np.geomspace(1, len(groups), MOST_KNOTS).round().astype(int)) - 1
        self.sets = np.array([np.interp(place, knots, unit) for unit in np.eye(len(knots))])
        stages = deep.mode_weights(x[None], index, np.append(deep.responses[index].times, np.inf))[0]
        stages = stages[:, [groups[knot][0] for knot in knots]]
        if self.linear:
            basis, ones = self.readout(self.sets), self.responses.ones
            lengths = np.linalg.norm(basis - np.outer(basis @ ones, ones) / self.responses.width, axis=1)
            lengths = np.where(lengths > 1e-9, lengths, np.inf)
            self.basis, stages = basis / lengths[:, None], stages * np.where(lengths < np.inf, lengths, 0)
        stages = stages / (stages.max(axis=1, keepdims=True) + 1e-300)
        self.starts = stages if self.linear else np.log(np.maximum(stages, 1e-12))

    def predict(self, u: Array) -> Array:
        return u @ self.basis if self.linear else self.readout(np.exp(u @ self.sets))

    def fit(self, weights: Array) -> Array:
        """The prediction, from the best of the geometries that the deep model passes through."""
        scale = self.cells @ weights + 1

        def objective(u: Array) -> tuple[float, Array]:
            f = self.predict(u[None])[:, None]
            r = self.responses.correlations(f)
            by_f = -self.responses.gradient(f, r, weights * loss_slopes(r, self.cells))[0, 0]
            return float(correlation_losses(r[0], self.cells) @ weights / scale), self._gradient(
                u, f[0, 0], by_f
            ) / scale

        r = self.responses.correlations(self.predict(self.starts)[:, None])
        start = self.starts[np.argmin(correlation_losses(r, self.cells) @ weights)]
        bounds = optimize.Bounds(0, np.inf) if self.linear else optimize.Bounds(-30, 10)
        limits = {"ftol": 1e-7, "maxiter": 200}
        return self.predict(optimize.minimize(objective, start, jac=True, bounds=bounds, options=limits).x)

    def _gradient(self, u: Array, f: Array, by_f: Array) -> Array:
        """The gradient in u, from that in its prediction f."""
        if self.linear:
            return self.basis @ by_f
        if isinstance(self.readout, Correlations):
            weights = np.exp(u @ self.sets)
            return self.sets @ (weights * self.readout.gradient(weights, f, by_f))
        return (self.predict(u + STEP * np.eye(len(u))) - f) @ by_f / STEP


TIME_FOLDS = 6
LARGE_SHORTFALL = 0.02
SPARE_MODES = 3
"""The blend has room for the general mode and for two that the deep model left out."""
LEAST_DIFFERENCE = 1e-5
"""Differences in r below this come from where the optimiser stopped, however regular they are."""


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """`scores` has model, metric, estimate, ci_low, ci_high; `comparisons` has rival, metric, difference,
    ci_low, ci_high, p. `geometries` holds each rival's predictions (responses, cells) for each series."""

    scores: pd.DataFrame
    comparisons: pd.DataFrame
    by_time: pd.DataFrame
    """Each model's mean held-out r, by the mean time of each run of times."""
    metric: str
    geometries: dict[str, list[Array]]
    shortfall: tuple[float, float, float]
    """How far the deep model's held-out r is below the lower noise ceiling, with an interval."""
    behind_blend: tuple[float, float, float]
    """Without features, how far it is below that of a blend of two geometries, with an interval."""

    @property
    def loses_to_blend(self) -> bool:
        return self.behind_blend[1] > 0

    @property
    def falls_short(self) -> bool:
        """Whether the deep model is clearly, and more than slightly, below the noise ceiling."""
        return self.shortfall[1] > 0 and self.shortfall[0] > LARGE_SHORTFALL

    @property
    def unbeaten(self) -> tuple[str, ...]:
        """The rivals that the deep model does not clearly beat. Needing all calls for no correction."""
        rows = self.comparisons[self.comparisons["metric"] == self.metric]
        return tuple(rows["rival"][~(rows["ci_low"] > 0)])


def compare_models(
    design: DevelopmentDesign, sampling: Sampling, deep: Candidate, x: Array, learners: Sequence[Learner]
) -> ModelComparison:
    """Mean correlations of held-out people (or cells) and of held-out times, and AIC and BIC."""
    objective, bins = deep.objective, time_bins(sampling.times, TIME_FOLDS)
    by_time = sampling.full * (bins != np.arange(bins.max() + 1 if bins.max() >= 2 else 0)[:, None])
    weights, folds = np.vstack([sampling.full, sampling.folds, by_time]), len(sampling.folds)
    metric = "held_out_people" if sampling.unit == "people" else "held_out_cells"
    fitted, held = {"deep": objective.correlations(x[None])[0]}, {metric: {"deep": deep.held_out}}
    counts = {"deep": objective.parameter_count}
    rivals, geometries = fit_rivals(learners, design, sampling, objective, x, weights), {}
    rows = np.arange(len(bins))
    if len(by_time):
        held["held_out_times"] = {"deep": objective.correlations(objective.fit(by_time))[bins, rows]}
    for name, fits in rivals.items():
        parts = [(each, fit.at_each_time(each)) for each, fit in zip(objective.responses, fits, strict=True)]
        geometries[name] = [each.in_cells(f[0, each.time_of]) for each, f in parts]
        r = np.hstack([each.correlations(f) for each, f in parts])
        fitted[name], counts[name] = r[0], sum(fit.parameter_count for fit in fits)
        held[metric][name] = np.hstack(
            [sampling.held_out(k, each, f[1 : 1 + folds]) for k, (each, f) in enumerate(parts)]
        )
        if len(by_time):
            held["held_out_times"][name] = r[1 + folds + bins, rows]
    ceilings = _ceilings(design) if sampling.unit == "people" else {}
    shortfall = _mean(ceilings["ceiling_lower"] - deep.held_out, sampling)[:3] if ceilings else (np.nan,) * 3
    scores = [
        (model, name, *_mean(r, sampling)[:3]) for name, each in held.items() for model, r in each.items()
    ]
    scores += [(model, metric, *_mean(r, sampling)[:3]) for model, r in ceilings.items()]
    scores = [(model, name, r, max(low, -1.0), min(high, 1.0)) for model, name, r, low, high in scores]
    scores += _criteria(fitted, counts, sampling)
    comparisons = [
        (rival, name, *_mean(each["deep"] - each[rival], sampling))
        for name, each in held.items()
        for rival in rivals
    ]
    return ModelComparison(
        pd.DataFrame(scores, columns=["model", "metric", "estimate", "ci_low", "ci_high"]),
        pd.DataFrame(comparisons, columns=["rival", "metric", "difference", "ci_low", "ci_high", "p"]),
        _by_time(held[metric], sampling),
        metric,
        geometries,
        shortfall,
        _behind_blend(design, sampling, deep),
    )


def _behind_blend(
    design: DevelopmentDesign, sampling: Sampling, deep: Candidate
) -> tuple[float, float, float]:
    if design.matched or len(design.times) < 2:
        return np.nan, np.nan, np.nan
    r = []
    for k, each in enumerate(deep.objective.responses):
        folds = [blend(each, row, deep.rank + SPARE_MODES) for row in sampling.folds[:, sampling.slices[k]]]
        r.append(sampling.held_out(k, each, np.array(folds)))
    return _mean(np.hstack(r) - deep.held_out, sampling)[:3]


def _by_time(held_out: dict[str, Array], sampling: Sampling) -> pd.DataFrame:
    rows = pd.DataFrame({"time": sampling.times, **held_out})[sampling.full > 0]
    bins = time_bins(rows["time"].to_numpy(), TIME_FOLDS)
    times = np.bincount(bins, rows["time"]) / np.bincount(bins)
    return rows.drop(columns="time").groupby(bins).mean().set_axis(pd.Index(times, name="time"))


def _mean(quantities: Array, sampling: Sampling) -> tuple[float, float, float, float]:
    """The mean over responses, its interval and its two-sided p against zero."""
    count = sampling.full.sum()
    variance, dof = sampling.variance(quantities / count)
    return t_test(quantities @ sampling.full / count, variance + LEAST_DIFFERENCE**2, dof).numbers


def _criteria(
    fitted: dict[str, Array], counts: dict[str, int], sampling: Sampling
) -> list[tuple[str, str, float, float, float]]:
    """AIC and BIC, each less that of the best model. The responses' own parameters cancel."""
    rows = []
    for name, price in {"aic": 2, "bic": np.log(sampling.cells @ sampling.full)}.items():
        values = {
            m: 2 * correlation_losses(fitted[m], sampling.cells) @ sampling.full + price * counts[m]
            for m in fitted
        }
        rows += [(m, name, float(values[m] - min(values.values())), np.nan, np.nan) for m in fitted]
    return rows


def _ceilings(design: DevelopmentDesign) -> dict[str, Array]:
    """Each response against the mean of those at its time: without it, and with it. Nothing if some
    response has no other at its time."""
    lower, upper = [], []
    for series in design.series:
        _, time_of, sizes = np.unique(series.times, return_inverse=True, return_counts=True)
        if sizes.min() < 2:
            return {}
        present = np.isfinite(series.values) * 1.0
        z = standard_scores(series.values)
        same = (time_of == np.arange(len(sizes))[:, None]) * 1.0
        totals, counts = (same @ z)[time_of], (same @ present)[time_of]
        alone = ScaledNormal(series.values, np.arange(len(z), dtype=float), present.sum(axis=1))
        lower.append(alone.correlations(((totals - z) / np.maximum(counts - present, 1))[None])[0])
        upper.append(alone.correlations((totals / np.maximum(counts, 1))[None])[0])
    return {"ceiling_lower": np.concatenate(lower), "ceiling_upper": np.concatenate(upper)}
