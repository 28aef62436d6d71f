"""How well the theory and its rivals predict typicality ratings."""

import numpy as np

from cogfit.analyses.ratings.analysis import RatingComparisonOptions, sections
from cogfit.analyses.study import Study
from cogfit.parallel import SERIAL, Workers
from cogfit.results import Section


def missing_inputs(study: Study) -> str | None:
    return None if study.features and study.typicality else "needs [[features]] and [[typicality]]"


def run(
    study: Study, options: RatingComparisonOptions, rng: np.random.Generator, workers: Workers = SERIAL
) -> list[Section]:
    return sections(study, study.typicality, options, rng, workers)


Options = RatingComparisonOptions
