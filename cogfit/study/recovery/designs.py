"""A design for a study that has only features, and features for one that has only responses."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.errors import InputError, warn
from cogfit.fit.ratings.design import SMALLEST_BLOCK
from cogfit.observations import Features, Induction, Kind, Measure, RDMs, Typicality
from cogfit.observations.labels import sorted_labels
from cogfit.rsa.geometry import centred_kernel, squared_distances
from cogfit.rsa.resampling import defined_mean
from cogfit.study.data import Study
from cogfit.study.recovery.experiment import has_responses
from cogfit.study.recovery.options import Options

WEAKEST = 1e-9


def holds_a_design(study: Study) -> bool:
    return bool(
        study.typicality or study.induction or study.judged_features or study.rdm_sets("neural", "behavioral")
    )


def stimuli(study: Study, options: Options) -> tuple[str, ...]:
    """The items named, or so many drawn from the first feature table."""
    if not study.features:
        raise InputError(
            'A design is planned from a feature table. Add [[features]], with path = "features.csv".'
        )
    if isinstance(options.items, tuple):
        table = study.features_for(options.items) or study.features[0]
        return sorted_labels(table.items[row] for row in table.positions(options.items))
    items = study.features[0].items
    if len(items) < SMALLEST_BLOCK:
        raise InputError(
            f"{study.features[0].name!r} has {len(items)} items. A design needs {SMALLEST_BLOCK}."
        )
    if len(items) > options.items:
        warn(
            f"The planned design uses {options.items} of the {len(items)} items, drawn at random. To choose "
            "them, list `items` under [recover]."
        )
    return sorted_labels(
        items[k] for k in np.random.default_rng(study.seed).permutation(len(items))[: options.items]
    )


def planned_study(study: Study, options: Options) -> Study:
    """Everybody rates every category's members, some two-premise arguments and all pairs, and is scanned."""
    items = stimuli(study, options)
    rated = [(item, name) for name, members in study.categories.items() for item in members if item in items]
    ratings = pd.DataFrame(rated, columns=["item", "category"]).assign(rating=1.0)
    return replace(
        study,
        typicality=(Typicality(ratings, "planned ratings"),) if rated else (),
        induction=(_arguments(items, options.arguments, np.random.default_rng(study.seed)),),
        rdms=(
            *study.rdms,
            all_pairs(items, "planned judgments", "behavioral", "squared_distance"),
            all_pairs(items, "planned neural data", "neural", "crossnobis"),
        ),
    )


def all_pairs(
    items: tuple[str, ...], name: str, kind: Kind, measure: Measure, times: tuple[float, ...] = ()
) -> RDMs:
    """One person's RDM of placeholders, or theirs at each of these `times`."""
    count = len(times) or 1
    values = np.ones((count, math.comb(len(items), 2)))
    return RDMs(items, values, measure, kind, name, subjects=("1",) * count, times=times)


def _arguments(items: tuple[str, ...], count: int, rng: np.random.Generator) -> Induction:
    drawn: dict[tuple[tuple[str, ...], str], None] = {}
    while len(drawn) < min(count, 3 * math.comb(len(items), 3)):
        *premises, conclusion = (items[k] for k in rng.choice(len(items), 3, replace=False))
        drawn[sorted_labels(premises), conclusion] = None
    frame = pd.DataFrame(list(drawn), columns=["premises", "conclusion"])
    return Induction(frame.assign(rating=1.0), "planned arguments")


def world_behind(rdms: RDMs, power: float, rank: int | None = None) -> Features:
    """A table with s_1 = 1 whose V S^`power` Vᵀ is the positive part of the mean RDM's centred kernel."""
    if not has_responses(rdms):
        raise InputError("with no responses yet, it takes a feature table that holds all the items")
    mean = defined_mean(squared_distances(rdms.values, rdms.measure))
    strengths, v = np.linalg.eigh(centred_kernel(np.where(np.isnan(mean), np.nanmean(mean), mean)))
    kept = np.flatnonzero(strengths > WEAKEST * np.abs(strengths).max())[::-1][:rank]
    if not len(kept):
        raise InputError("the mean RDM has no modes")
    table = v[:, kept] * (strengths[kept] / strengths[-1]) ** (1 / power)
    return Features(rdms.items, tuple(map(str, kept)), table, f"the modes of {rdms.name}")
