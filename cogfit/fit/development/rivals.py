"""The two rivals. Neither changes its geometry with time, though its signal and noise are free to.

shallow   every mode grows at one pace, so the geometry is that of t = ∞ throughout
static    each mode has a free weight of its own, or else the weights of one stage of the deep model:
          whichever predicts held-out data better

Without features the strengths are free in both, so the two are one model.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from cogfit.arrays import Array
from cogfit.fit.development.clock import Clock, Settings
from cogfit.fit.development.design import Design
from cogfit.fit.development.fixed_geometry import FixedGeometry
from cogfit.fit.development.known_modes import KnownModes
from cogfit.fit.development.likelihood import loss_slopes, losses
from cogfit.fit.development.readouts import Correlations, Linear
from cogfit.fit.development.sampling import Sampling
from cogfit.fit.development.selection import static_rank
from cogfit.fit.development.surface import Surface

RIVALS = ("shallow", "static")
MOST_KNOTS = 20
STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Geometry:
    """A rival's prediction (fits, 1, cells or axes) for one series, for each row of weights it was given."""

    predictions: Array
    parameter_count: int


def fit_rivals(
    design: Design, sampling: Sampling, deep: Surface, x: Array, index: int, weights: Array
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

    def __init__(self, design: Design, sampling: Sampling, deep: KnownModes, index: int) -> None:
        self.age = design.ages[-1:]
        clock = Clock(Settings(), self.age, design.strongest)
        parts = [deep.responses[index].timeless], [deep.readouts[index]]
        super().__init__(
            clock, [design.readings[index]], parts, sampling.cells[sampling.slices[index]], deep.rank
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
            by_f = -self.responses.pull(f, r, weights * loss_slopes(r, self.cells))[0, 0]
            return float(losses(r[0], self.cells) @ weights / scale), self._pull(u, f[0, 0], by_f) / scale

        r = self.responses.correlations(self.predict(self.starts)[:, None])
        start = self.starts[np.argmin(losses(r, self.cells) @ weights)]
        bounds = optimize.Bounds(0, np.inf) if self.linear else optimize.Bounds(-30, 10)
        limits = {"ftol": 1e-7, "maxiter": 200}
        return self.predict(optimize.minimize(objective, start, jac=True, bounds=bounds, options=limits).x)

    def _pull(self, u: Array, f: Array, by_f: Array) -> Array:
        """The gradient in u, from that in its prediction f."""
        if self.linear:
            return self.basis @ by_f
        if isinstance(self.readout, Correlations):
            weights = np.exp(u @ self.sets)
            return self.sets @ (weights * self.readout.pull(weights, f, by_f))
        return (self.predict(u + STEP * np.eye(len(u))) - f) @ by_f / STEP
