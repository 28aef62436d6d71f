"""Labelled RDMs and models in, a table of scores out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from cogfit import limits
from cogfit.arrays import Array, first_of
from cogfit.data import RDMs
from cogfit.data.geometry import predicted_rdm
from cogfit.data.labels import distinct_labels, positions_of
from cogfit.errors import InputError, warn
from cogfit.results.rows import CEILINGS
from cogfit.rsa.bootstrap import Over, Resamples, bootstrap
from cogfit.rsa.predictions import oriented, settled, usable_cells, varies
from cogfit.rsa.scores import METRICS
from cogfit.stats.units import Units


def score_rdms(
    data: RDMs,
    models: RDMs | Mapping[str, pd.DataFrame],
    *,
    metrics: str | Sequence[str] = "pearson",
    over: Over = "both",
    resamples: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Each model's mean score over the people in `data`, with a 95% interval, and the noise ceiling.

    `models` is either RDMs, named by their `subjects`, or kernels by name: item × item DataFrames, such as
    `DeepLinear.hidden_similarity()`, which are read out in the data's measure. Models are matched to the data
    by label, and must hold all its items. A person's sessions are averaged.

    The columns are `model, metric, estimate, ci_low, ci_high, dof, pairs`.
    """
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    _check(data, metrics, over, resamples)
    data = data.sorted().by_subject()
    names, predicted = _predictions(data, models)
    values, kept = usable_cells(data.values, predicted)
    for k in np.flatnonzero(~kept):
        warn(f"Subject {data.subjects[k]} of {data.name!r} is left out: under three pairs, or all one value.")
    if not kept.any():
        raise InputError(f"{data.name!r} has nothing to score. Give RDMs with three or more pairs that vary.")
    scored = np.isfinite(values).any(0)
    if (k := first_of(np.flatnonzero(~varies(predicted[:, scored])))) is not None:
        raise InputError(f"The model {names[k]!r} predicts one value for every pair. Leave it out.")
    rng = np.random.default_rng(seed)
    drawn = Resamples(
        Units.each(len(values)).bootstrap(resamples, rng),
        Units.each(len(data.items)).bootstrap(resamples, rng),
    )
    tables = []
    for metric, inference in bootstrap(predicted, values, metrics, drawn, over=over).items():
        test = inference.scores()
        columns = {"estimate": test.estimate, "ci_low": test.low, "ci_high": test.high, "dof": inference.dof}
        tables.append(pd.DataFrame({"model": [*names, *CEILINGS], "metric": metric, **columns}))
    return pd.concat(tables).dropna(subset="estimate").assign(pairs=scored.sum()).reset_index(drop=True)


def _check(data: RDMs, metrics: Sequence[str], over: str, resamples: int) -> None:
    if not isinstance(data, RDMs):
        raise InputError(f"data is a {type(data).__name__}. Give one RDMs, as cogfit.read_rdms returns.")
    for what, values, choices in (("metrics", metrics or [""], METRICS), ("over", [over], get_args(Over))):
        if (value := first_of(value for value in values if value not in choices)) is not None:
            raise InputError(f"{what} is {value!r}. Choose from {', '.join(choices)}.")
    if resamples < 0:
        raise InputError(f"resamples is {resamples}. Give a positive number, or 0 for no intervals.")
    limits.RESAMPLES.check(resamples, "score_rdms")
    if len(list(data.strata())) > 1:
        raise InputError(f"{data.name!r} has several groups or times. Score each of its strata() in turn.")


def _predictions(data: RDMs, models: RDMs | Mapping[str, pd.DataFrame]) -> tuple[list[str], Array]:
    if isinstance(models, RDMs):
        rdms = replace(models, groups=(), times=()).by_subject().select(data.items)
        return model_names(rdms), np.array([oriented(row, rdms.measure, data.measure) for row in rdms.values])
    if not isinstance(models, Mapping) or not models:
        raise InputError('models must be RDMs, or kernels by name, as in {"hidden": kernel}.')
    rows = (predicted_rdm(_kernel(name, frame, data.items), data.measure) for name, frame in models.items())
    return list(models), np.array([settled(row) for row in rows])


def model_names(models: RDMs) -> list[str]:
    """Model RDMs go by their subjects. Those that are only numbered go by their data set."""
    if len(models) == 1 and models.subjects[0].isdigit():
        return [models.name]
    return [f"{models.name}/{subject}" if subject.isdigit() else subject for subject in models.subjects]


def _kernel(name: str, frame: pd.DataFrame, items: Sequence[str]) -> Array:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The kernel {name!r} has no labels. Give a DataFrame with items on both axes.")
    what = f"items of the kernel {name!r}"
    rows, columns = (positions_of(items, distinct_labels(axis, what), what) for axis in frame.axes)
    kernel = frame.iloc[rows, columns].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    if not np.isfinite(kernel).all() or np.abs(kernel - kernel.T).max() > 1e-6 * np.abs(kernel).max():
        raise InputError(f"The kernel {name!r} must be a symmetric matrix of finite numbers.")
    if kernel.any() and not kernel.diagonal().any():
        raise InputError(f"The kernel {name!r} has a zero diagonal, like distances. Give those as RDMs.")
    return kernel
