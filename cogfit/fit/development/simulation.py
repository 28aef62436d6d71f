"""Data for a planned design, from any of the three models."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.fit.development.comparison import MODELS
from cogfit.fit.development.design import Tables, design_of
from cogfit.fit.development.likelihood import standardized
from cogfit.fit.development.series import Data, rebuilt
from cogfit.theory.dynamics import deep_strengths

SCALE_SPREAD = 0.3
"""The SD of the logarithm of people's scales."""


def simulate_development(
    design: Data | Iterable[Data],
    features: Tables,
    *,
    tau: float,
    a0: float,
    model: str = "deep",
    noise: float | Callable[[float], float] = 0.25,
    depth: float = 2.0,
    group: str | None = None,
    kernels: Mapping[str, str] | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
    seed: int | np.random.Generator = 0,
) -> list[Data]:
    """Responses for the items, people and times of `design`, whose own values may be any placeholders.

    "shallow" has the geometry of t = ∞ at every time, and "static" that of the deep model at the design's
    median time. `noise` is the SD in each cell as a share of the prediction's SD, or a function of time.
    There is an entry for each block of RDMs and for each other data set, ready for `fit_development`.
    """
    if model not in MODELS:
        raise InputError(f"model is {model!r}. Choose from {', '.join(MODELS)}.")
    if not (0 < tau < np.inf and 0 < a0 < np.inf):
        raise InputError(f"tau is {tau} and a0 is {a0}. Give positive numbers.")
    plan, rng = design_of(design, features, group, kernels, categories), np.random.default_rng(seed)
    frozen_at = {"shallow": np.inf, "static": np.median(plan.ages) if len(plan.ages) else np.inf}
    values: list[Array] = []
    for reading in plan.readings:
        series = reading.series
        times = series.times if model == "deep" else np.full(len(series.times), frozen_at[model])
        f = reading.readout(
            deep_strengths(reading.world.modes.s, times[:, None], tau, a0, depth) ** series.power
        )
        spread = f.std(axis=1, keepdims=True)
        spread = np.where(standardized(f).any(axis=1, keepdims=True), spread, np.inf)
        shares = np.array([noise(time) if callable(noise) else noise for time in series.times])
        scales = rng.lognormal(0, SCALE_SPREAD, spread.shape)
        values.append(scales * (f / spread + shares[:, None] * rng.normal(size=f.shape)))
    return rebuilt(plan.series, values, plan.group)
