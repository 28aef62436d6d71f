"""The `transfer` analysis: does one representation serve typicality, similarity and induction?"""

import numpy as np
from pydantic import Field

from cogfit.parallel import SERIAL, Workers
from cogfit.results import Dropped, Section
from cogfit.study.analyses import AnalysisOptions
from cogfit.study.analyses.transfer.cells import transfer
from cogfit.study.analyses.transfer.gathering import groups, representations, targets
from cogfit.study.analyses.transfer.section import section
from cogfit.study.data import Study


class Options(AnalysisOptions):
    resamples: int = Field(default=200, ge=2)
    """At most the study's `resamples`."""


def obstacle(study: Study) -> str | None:
    tasks = sum(map(bool, (study.typicality, study.induction, study.rdm_sets("behavioral"))))
    if study.features and tasks >= 2:
        return None
    return "needs [[features]] and two of [[typicality]], [[induction]] and a behavioral [[rdm]]"


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers = SERIAL) -> list[Section]:
    resamples = min(options.resamples, study.resamples)
    return [_section(study, group, resamples, rng, workers) for group in groups(study)]


def _section(study: Study, group: str, resamples: int, rng: np.random.Generator, workers: Workers) -> Section:
    title = "Transfer between tasks" + (f": {group}" if group else "")
    dropped: list[Dropped] = []
    found = targets(study, group, dropped)
    if len({target.task for target in found}) < 2:
        finding = "Transfer could not be tested: fewer than two tasks have data that can be scored."
        return Section(analysis="transfer", title=title, findings=[finding], dropped=tuple(dropped))
    cells = transfer(found, representations(study, found, dropped), resamples, rng, workers)
    return section(title, found, cells, resamples, dropped)
