"""The deep model against its rivals, on data that none of them was fitted to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize

from cogfit.arrays import Array
from cogfit.fit.development.design import DevelopmentDesign
from cogfit.fit.development.geometries import FixedGeometry, blend
from cogfit.fit.development.objective import KnownModes, Objective
from cogfit.fit.development.parameters import Constraints, LearningParameters
from cogfit.fit.development.responses import StandardResponses
from cogfit.fit.development.sampling import Sampling, time_bins
from cogfit.fit.development.selection import Candidate, static_rank
from cogfit.models.likelihoods import loss_slopes, losses
from cogfit.models.readouts import Correlations, Linear
from cogfit.stats.intervals import t_test
from cogfit.stats.ranks import standardized

# The two rivals. Neither changes its geometry with time, though its signal and noise are free to.
#
# shallow   every mode grows at one pace, so the geometry is that of t = ∞ throughout
# static    each mode has a free weight of its own, or else the weights of one stage of the deep model:
#           whichever predicts held-out data better
#
# Without features the strengths are free in both, so the two are one model.


RIVALS = ("shallow", "static")
MOST_KNOTS = 20
STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Geometry:
    """A rival's prediction (fits, 1, cells or axes) for one series, for each row of weights it was given."""

    predictions: Array
    parameter_count: int


def fit_rivals(
    design: DevelopmentDesign, sampling: Sampling, deep: Objective, x: Array, index: int, weights: Array
) -> dict[str, Geometry]:
    """Both rivals for one series. `x` is the deep model's fit.

    `weights` (fits, rows) covers all series, and begins with the full data and then the folds.
    """
    rows = sampling.slices[index]
    if not isinstance(deep, KnownModes):
        rank = static_rank(design, sampling, index, deep)
        still = FixedGeometry(deep.responses[index], sampling.cells[rows], weights[:, rows])
        return dict.fromkeys(RIVALS, Geometry(still.fit(rank), still.parameter_count(rank)))
    learned = deep.kept[index] * deep.modes[index].s ** deep.powers[index]
    shallow = deep.readouts[index](np.tile(learned, (len(weights), 1, 1)))
    static = _Static(deep, x, index, sampling.cells[rows])
    fitted = np.array([static.fit(row) for row in weights[:, rows]])
    options = [Geometry(fitted[:, None], len(static.sets) - 1)]
    if len(design.times) > 1 and len(design.ages):
        stopped = _Stopped(design, sampling, deep, index)
        options.append(Geometry(stopped.predictions(stopped.fit(weights[:, rows]), 0), 2))

    def held_out(option: Geometry) -> float:
        responses = deep.responses[index]
        folds = np.repeat(option.predictions[1 : 1 + len(sampling.folds)], len(responses.times), axis=1)
        return sampling.held_out(index, responses, folds) @ sampling.full[rows]

    return {"shallow": Geometry(shallow, 0), "static": max(options, key=held_out)}


class _Stopped(KnownModes):
    """The deep model with every response at one age. Free weights alone are too easily beaten: if learning
    has stopped at one of its stages, the deep model can win by having fewer parameters, with no change."""

    def __init__(self, design: DevelopmentDesign, sampling: Sampling, deep: KnownModes, index: int) -> None:
        self.age = design.ages[-1:]
        parameters = LearningParameters(Constraints(), self.age, design.strongest)
        parts = [deep.responses[index].timeless], [deep.readouts[index]]
        super().__init__(
            parameters, [design.matched[index]], parts, sampling.cells[sampling.slices[index]], deep.rank
        )

    def mode_weights(self, x: Array, index: int, times: Array) -> Array:
        return super().mode_weights(x, index, self.age)


class _Static:
    """Non-negative weights, one for each set of tied modes.

    Readouts that are not linear are costly and turn on ratios of weights. For them the weights are fitted
    as logarithms, which beyond `MOST_KNOTS` sets are interpolated between that many of the sets.
    """

    def __init__(self, deep: KnownModes, x: Array, index: int, cells: Array) -> None:
        self.readout, self.responses, self.cells = deep.readouts[index], deep.responses[index].timeless, cells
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
            return float(losses(r[0], self.cells) @ weights / scale), self._gradient(u, f[0, 0], by_f) / scale

        r = self.responses.correlations(self.predict(self.starts)[:, None])
        start = self.starts[np.argmin(losses(r, self.cells) @ weights)]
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


MODELS = ("deep", *RIVALS)
TIME_FOLDS = 6
LARGE_SHORTFALL = 0.02
SPARE_MODES = 3
"""The blend has room for the general mode and for two that the deep model left out."""
LEAST_DIFFERENCE = 1e-5
"""Differences in r below this come from where the optimiser stopped, however regular they are."""


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """`scores` has model, metric, estimate, ci_low, ci_high; `comparisons` has rival, metric, difference,
    ci_low, ci_high, p. `geometries` holds each rival's prediction (cells,) for each series."""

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
        """The rivals that the deep model does not clearly beat. Needing both calls for no correction."""
        rows = self.comparisons[self.comparisons["metric"] == self.metric]
        return tuple(rows["rival"][~(rows["ci_low"] > 0)])


def compare_models(
    design: DevelopmentDesign, sampling: Sampling, deep: Candidate, x: Array
) -> ModelComparison:
    """Mean correlations of held-out people (or cells) and of held-out times, and AIC and BIC."""
    objective, bins = deep.objective, time_bins(sampling.times, TIME_FOLDS)
    by_time = sampling.full * (bins != np.arange(bins.max() + 1 if bins.max() >= 2 else 0)[:, None])
    weights, folds = np.vstack([sampling.full, sampling.folds, by_time]), len(sampling.folds)
    metric = "held_out_people" if sampling.unit == "people" else "held_out_cells"
    fitted, held = {"deep": objective.correlations(x[None])[0]}, {metric: {"deep": deep.held_out}}
    counts = {"deep": objective.parameter_count}
    rivals = [fit_rivals(design, sampling, objective, x, k, weights) for k in range(len(design.series))]
    rows = np.arange(len(bins))
    if len(by_time):
        held["held_out_times"] = {"deep": objective.correlations(objective.fit(by_time))[bins, rows]}
    for name in RIVALS:
        parts = [
            (each, np.repeat(rival[name].predictions, len(each.times), axis=1))
            for each, rival in zip(objective.responses, rivals, strict=True)
        ]
        r = np.hstack([each.correlations(f) for each, f in parts])
        fitted[name], counts[name] = r[0], sum(rival[name].parameter_count for rival in rivals)
        held[metric][name] = np.hstack(
            [sampling.held_out(k, each, f[1 : 1 + folds]) for k, (each, f) in enumerate(parts)]
        )
        if len(by_time):
            held["held_out_times"][name] = r[1 + folds + bins, rows]
    geometries = {
        name: [
            each.in_cells(rival[name].predictions[0, 0])
            for each, rival in zip(objective.responses, rivals, strict=True)
        ]
        for name in RIVALS
    }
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
        for rival in RIVALS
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
    test = t_test(quantities @ sampling.full / count, variance + LEAST_DIFFERENCE**2, dof)
    return float(test.estimate), float(test.low), float(test.high), float(test.p)


def _criteria(
    fitted: dict[str, Array], counts: dict[str, int], sampling: Sampling
) -> list[tuple[str, str, float, float, float]]:
    """AIC and BIC, each less that of the best model. The responses' own parameters cancel."""
    rows = []
    for name, price in {"aic": 2, "bic": np.log(sampling.cells @ sampling.full)}.items():
        values = {
            m: 2 * losses(fitted[m], sampling.cells) @ sampling.full + price * counts[m] for m in MODELS
        }
        rows += [(m, name, float(values[m] - min(values.values())), np.nan, np.nan) for m in MODELS]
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
        z = standardized(series.values) * np.sqrt(present.sum(axis=1, keepdims=True))
        same = (time_of == np.arange(len(sizes))[:, None]) * 1.0
        totals, counts = (same @ z)[time_of], (same @ present)[time_of]
        alone = StandardResponses(series.values, np.arange(len(z), dtype=float))
        lower.append(alone.correlations(((totals - z) / np.maximum(counts - present, 1))[None])[0])
        upper.append(alone.correlations((totals / np.maximum(counts, 1))[None])[0])
    return {"ceiling_lower": np.concatenate(lower), "ceiling_upper": np.concatenate(upper)}
