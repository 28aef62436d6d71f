"""The `conservation` analysis: do people, data sets and species share one neural geometry?"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cogfit.errors import warn
from cogfit.fit.conservation import Conservation, conserved
from cogfit.observations.labels import positions_of
from cogfit.parallel import Workers
from cogfit.results import Dropped, Section
from cogfit.study import pairing
from cogfit.study.analyses import AnalysisOptions
from cogfit.study.analyses.conservation.section import section
from cogfit.study.data import Study
from cogfit.study.pairing import Case, Part, title

MOST_SETS = 10


class Options(AnalysisOptions):
    between: tuple[str, ...] | None = None
    """The neural data sets to set against each other. By default all, unless they are too many."""


def obstacle(study: Study) -> str | None:
    sets = list(study.rdm_sets("neural").values())
    several = any(len(set(zip(b.subjects, b.groups, strict=True))) > 1 for blocks in sets for b in blocks)
    if several or any(pairing.comparable(*pair) for pair in combinations(sets, 2)):
        return None
    return "needs neural RDMs of two people or groups"


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers) -> list[Section]:
    sets = {name: pairing.parts_of(blocks) for name, blocks in study.rdm_sets("neural").items()}
    within, between = _Plan(), _Plan()
    for parts in sets.values():
        within.add([[part] for part in parts if len(set(part.rdms.subjects)) > 1])
        between.add([(a, b) for a, b in combinations(parts, 2) if _rival_groups(a, b)])
    for sides in combinations([sets[name] for name in _chosen(list(sets), options)], 2):
        if pairs := pairing.matched(*sides):
            between.add(pairs)
            between.dropped += pairing.unpaired(*sides, pairs)
    plans = {"people": within, "data sets and groups": between}
    return [
        section(across, plan.cases, workers.map(_analyse, plan.cases, "conservation"), plan.dropped)
        for across, plan in plans.items()
        if plan.cases or plan.dropped
    ]


def _chosen(names: list[str], options: Options) -> list[str]:
    if options.between is not None:
        places = positions_of(options.between, names, "neural data sets (in `between` of [conservation])")
        return [names[place] for place in np.unique(places)]
    if len(names) > MOST_SETS:
        warn(
            f"The {len(names)} neural data sets were not set against each other. "
            "Pick some with `between` in [conservation]."
        )
        return []
    return names


class _Plan:
    """The cases of one section, and what was left out of it."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.dropped: list[Dropped] = []

    def add(self, sets: Sequence[Sequence[Part]]) -> None:
        cases, dropped = pairing.cases_of("conservation", sets)
        self.dropped += dropped
        for case in cases:
            if len(case.samples) == 1 and len(set(case.samples[0].subjects)) < 2:
                reason = "only one person is left"
                self.dropped.append(Dropped(data=case.keys.data, what=title(case.keys), reason=reason))
            else:
                self.cases.append(case)


def _rival_groups(a: Part, b: Part) -> bool:
    return a.block == b.block and a.group != b.group and repr(a.time) == repr(b.time)


def _analyse(case: Case) -> Conservation:
    return conserved(*case.samples)
