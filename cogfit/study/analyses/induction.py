"""How well the theory and its rivals predict the strength of inductive arguments."""

import numpy as np

from cogfit.parallel import SERIAL, Workers
from cogfit.results import Section
from cogfit.study.analyses.ratings.options import Options
from cogfit.study.analyses.ratings.section import sections
from cogfit.study.data import Study

__all__ = ["Options", "obstacle", "run"]


def obstacle(study: Study) -> str | None:
    return None if study.features and study.induction else "needs [[features]] and [[induction]]"


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers = SERIAL) -> list[Section]:
    return sections(study, study.induction, options, rng, workers)
