"""The columns of a regression on trials: outcome, covariates and random effects."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.fit.ratings.design import Design, codes_of
from cogfit.fit.ratings.mixed import indicators
from cogfit.fit.ratings.shared_items import incidence
from cogfit.observations import label_key
from cogfit.study.analyses.ratings.matching import Matched
from cogfit.study.data import Study

FEWEST_LEVELS = 3


def standardised(values: Array) -> Array:
    """z-scores, or zeros if the values do not vary."""
    spread = values.std()
    return (
        (values - values.mean()) / spread if spread > 1e-10 * np.abs(values).max() else np.zeros(len(values))
    )


def within_blocks(values: Array, design: Design) -> Array:
    """z-scores within each block, since a model's scale differs between feature tables."""
    scaled = np.empty(len(design))
    for cases in design.block_cases:
        scaled[cases] = standardised(values[cases])
    return scaled


def numeric_columns(trials: pd.DataFrame) -> dict[str, Array]:
    """The columns that hold numbers, by the key of their heading."""
    numbers = trials.select_dtypes("number").dropna(axis="columns", how="all")
    return {label_key(heading): cells.to_numpy(dtype=float) for heading, cells in numbers.items()}


def outcome_of(trials: pd.DataFrame, column: str, timed: bool, data: str) -> Array:
    """The column, or −ln of a response time, so that a positive slope always favours a model."""
    values = numeric_columns(trials)[label_key(column)]
    if timed and (values <= 0).any():
        raise InputError(
            f"{data!r}: the response times in {column!r} include {np.nanmin(values):g}. Give positive times, "
            "or declare that value under `missing`."
        )
    return -np.log(values) if timed else values


def covariate_columns(
    study: Study, matched: Matched, trials: pd.DataFrame, names: Sequence[str]
) -> dict[str, Array]:
    """A value, or NaN, for each trial. An argument has its premises' mean, and its conclusion's value."""
    columns = {}
    listed = {covariate.name: covariate.to_frame() for covariate in study.covariates}
    for name in names:
        if name not in listed:
            columns[name] = numeric_columns(trials).get(label_key(name), np.full(len(trials), np.nan))
            continue
        value = listed[name].groupby(listed[name]["item"].map(label_key))["value"].mean().to_dict()
        first = [(key[1],) if isinstance(key[1], str) else key[1] for key in matched.keys]
        sides = {name: first}
        if matched.task == "induction":
            sides = {f"{name} of premises": first, f"{name} of conclusion": [key[2:] for key in matched.keys]}
        for side, cases in sides.items():
            means = [np.mean([value.get(label_key(item), np.nan) for item in items]) for items in cases]
            columns[side] = np.array(means)[trials["case"]]
    return columns


def random_effects(trials: pd.DataFrame, design: Design, slope: Array) -> dict[str, sparse.csr_array]:
    """Those that the design can tell from the residual: people, their `slope`, cases and shared items."""
    people, cases = codes_of(list(trials["subject"])), trials["case"].to_numpy()
    effects = {}
    if FEWEST_LEVELS <= people.max() + 1 < len(trials):
        effects["person"] = indicators(people)
        if len(trials) >= FEWEST_LEVELS * (people.max() + 1):
            effects["person's slope"] = indicators(people, slope)
    if len(np.unique(cases)) < len(trials):
        effects["case"] = indicators(cases)
    if (names := incidence(design)).sum() >= len(design) / 2:
        effects["item"] = sparse.csr_array(names.T)[cases]
    return effects


def degrees_of_freedom(design: Design, fixed: Array, random: Mapping[str, sparse.csr_array]) -> int:
    """Those left among the cases, or among the people or items if fewer: a cautious choice."""
    return min([len(design) - fixed.shape[1], *(effect.shape[1] - 1 for effect in random.values())])
