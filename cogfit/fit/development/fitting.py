"""Fitting the course of learning in one call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.fit.development.bootstrap import refits, sharing
from cogfit.fit.development.clock import Setting, Settings
from cogfit.fit.development.comparison import contest
from cogfit.fit.development.design import Tables, design_of
from cogfit.fit.development.estimates import Evidence
from cogfit.fit.development.profile import profiled
from cogfit.fit.development.result import DevelopmentFit
from cogfit.fit.development.sampling import Items, People, has_people
from cogfit.fit.development.selection import STILL, choose_deep, choose_free
from cogfit.fit.development.series import Data
from cogfit.limits import RESAMPLES
from cogfit.parallel import SERIAL, Workers


def fit_development(
    data: Data | Iterable[Data],
    features: Tables | None = None,
    *,
    tau: Setting = "free",
    a0: Setting = "free",
    onset: Setting = 0.0,
    depth: Setting = 2.0,
    hidden: Setting = np.inf,
    rank: int | Literal["free"] | None = None,
    group: str | None = None,
    kernels: Mapping[str, str] | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
    resamples: int = 200,
    seed: int | np.random.Generator = 0,
    workers: Workers = SERIAL,
) -> DevelopmentFit:
    """Fit a_α(t) = s_α / (1 + (s_α/a0 − 1) e^(−2 s_α (t − onset)/τ)) to data with a time axis.

    data        RDMs, typicality, induction or judged features. A list shares one set of parameters.
    features    The table (or tables) whose modes are learned. Without it the modes are estimated too.
    tau, a0, onset, depth, hidden
                A number fixes each; "free" or a range (low, high) frees it. `depth` counts weight layers,
                and `hidden` the units of the hidden layer.
    rank        The number of modes, or "free". By default all with features, and free without.
    group       Which group to fit, if the data hold several.
    kernels     "hidden" or "output" by the data set's name. Behavioural RDMs default to "output".
    categories  The members of the categories that general arguments conclude with.
    resamples   Bootstrap refits. With 0 there are still profile intervals and a verdict.
    """
    if not isinstance(resamples, int | np.integer) or not 0 <= resamples <= RESAMPLES.most:
        raise InputError(f"resamples is {resamples!r}. Give a whole number from 0 to {RESAMPLES.most:,}.")
    settings, rng = Settings(tau, a0, onset, depth, hidden, rank), np.random.default_rng(seed)
    design = design_of(data, features, group, kernels, categories).usable()
    sampling = (People if has_people(design.series) else Items)(design.series, rng)
    choice = choose_deep(design, sampling, settings)
    surface = choice.best.surface
    x, sides = profiled(surface, surface.optimum(sampling.full), sampling)
    weights = (
        sampling.resamples(resamples, rng)
        if resamples and surface.parameter_count
        else sampling.full[None][:0]
    )
    verdict, has_clock = (
        contest(design, sampling, choice.best, x),
        bool(design.readings) or len(design.times) > 1,
    )
    evidence = Evidence(design, settings, sampling, choice, x, sides, x[None][:0], verdict, None, has_clock)
    if not design.readings and has_clock and verdict.unbeaten:
        return DevelopmentFit(evidence, _unchanging(evidence, weights, workers))
    shared = sharing(design, sampling, surface, weights, workers)
    evidence = replace(evidence, refits=refits(surface, x, weights, workers), sharing=shared)
    return DevelopmentFit(evidence, evidence)


def _unchanging(deep: Evidence, weights: Array, workers: Workers) -> Evidence:
    """The modes of one geometry for all times, to report when the deep model has not earned its own."""
    choice = choose_free(
        deep.design, deep.sampling, range(len(deep.design.series)), STILL, deep.settings.rank
    )
    surface = choice.best.surface
    x = surface.optimum(deep.sampling.full)
    return replace(
        deep, choice=choice, x=x, sides=(), refits=refits(surface, x, weights, workers), has_clock=False
    )
