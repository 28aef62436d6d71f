"""The `square_law` analysis: is behavioural similarity the matrix square of neural similarity?"""

from collections.abc import Sequence

import numpy as np

from cogfit.fit.square_law.fitting import Pair
from cogfit.fit.square_law.plain import plain_scores
from cogfit.observations import Features, RDMs
from cogfit.parallel import Workers
from cogfit.results import Section
from cogfit.study.analyses import AnalysisOptions
from cogfit.study.analyses.square_law.outcome import Outcome, corrected
from cogfit.study.analyses.square_law.section import section
from cogfit.study.data import Study
from cogfit.study.pairing import Case, cases_of, comparable, matched, parts_of, unpaired


class Options(AnalysisOptions):
    calibrate: bool = True
    """Use a feature table that holds the stimuli to allow for their being a part of the world."""
    sensitivity: bool = True
    """Repeat the test under other readings of the measure and of the centring."""


def obstacle(study: Study) -> str | None:
    if any(comparable(*pair) for pair in _pairs(study)):
        return None
    return "needs a neural and a behavioral RDM with at least 4 items in common"


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers) -> list[Section]:
    plans = []
    for neural, behavioral in _pairs(study):
        sides = parts_of(neural), parts_of(behavioral)
        if (pairs := matched(*sides)) or study.pairs is not None:
            cases, dropped = cases_of("square_law", pairs)
            plans.append(
                (f"{neural[0].name} and {behavioral[0].name}", cases, dropped + unpaired(*sides, pairs))
            )
    tasks = [
        (case, study.features_for(case.samples[0].items) if options.calibrate else None, options.sensitivity)
        for _, cases, _ in plans
        for case in cases
    ]
    outcomes = iter(corrected(workers.map(_analyse, tasks, "square law")))
    return [section(name, [next(outcomes) for _ in cases], dropped) for name, cases, dropped in plans]


def _pairs(study: Study) -> list[tuple[Sequence[RDMs], Sequence[RDMs]]]:
    neural, behavioral = study.rdm_sets("neural"), study.rdm_sets("behavioral")
    return [(neural[a], behavioral[b]) for a, b in study.paired()]


def _analyse(task: tuple[Case, Features | None, bool]) -> Outcome:
    case, features, sensitivity = task
    plain = plain_scores(*case.samples)
    pair = Pair.of(*case.samples)
    law = pair.fit(features)
    return Outcome(
        keys=case.keys,
        people=(pair.brain.people, pair.behaviour.people),
        measures=(pair.neural.measure, pair.behavioral.measure),
        items=pair.brain.items,
        missing=sum(int(np.isnan(sample.values).sum()) for sample in case.samples),
        features=features.name if features else "",
        plain=plain,
        law=law,
        variants=pair.variants() if sensitivity else {},
        p_adjusted=law.p,
    )
