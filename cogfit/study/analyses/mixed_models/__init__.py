"""Does a model explain single trials beyond covariates, and beyond its best rival?"""

import numpy as np
from pydantic import Field

from cogfit.observations import label_key
from cogfit.parallel import SERIAL, Workers
from cogfit.results import Section
from cogfit.study.analyses import AnalysisOptions
from cogfit.study.analyses.mixed_models.regressions import check_names, plan_regressions
from cogfit.study.analyses.mixed_models.section import fitted_section
from cogfit.study.analyses.mixed_models.terms import numeric_columns
from cogfit.study.analyses.ratings.matching import RatingData
from cogfit.study.analyses.ratings.strata import LEADING
from cogfit.study.data import Study

NAME = "mixed_models"


class Options(AnalysisOptions):
    data: tuple[str, ...] | None = Field(None, min_length=1)
    """The sets of ratings or arguments to use; by default all."""
    models: tuple[str, ...] | None = Field(None, min_length=1)
    """The models to test; by default `deep_hidden` and the user's own."""
    covariates: tuple[str, ...] | None = None
    """Names of `[[covariates]]` or of further columns of the trials; by default every `[[covariates]]`."""
    outcome: str = "rating"
    response_time: str | None = None
    """A column of positive times, analysed as a second outcome."""


def obstacle(study: Study) -> str | None:
    if not (study.features and (study.typicality or study.induction)):
        return "needs [[features]], and [[typicality]] or [[induction]]"
    if NAME not in study.options and NAME not in (study.analyses or ()):
        return f"is slow, so it runs only if the study file has a [{NAME}] table"
    return None


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers = SERIAL) -> list[Section]:
    available: list[RatingData] = [*study.typicality, *study.induction]
    check_names("data", options.data or (), [data.name for data in available])
    sets = [data for data in available if options.data is None or data.name in options.data]
    columns = [column for data in sets for column in numeric_columns(data.to_frame())]
    check_names("outcome", [label_key(options.outcome)], columns)
    check_names("response_time", [label_key(options.response_time)] if options.response_time else [], columns)
    listed = [covariate.name for covariate in study.covariates]
    named = [name if name in listed else label_key(name) for name in options.covariates or ()]
    check_names("covariates", named, [*listed, *columns])
    covariates = listed if options.covariates is None else options.covariates
    models = options.models or (LEADING, *(model.name for model in study.models))
    outcomes = [(options.outcome, False), *([(options.response_time, True)] if options.response_time else [])]
    return [
        fitted_section(plan_regressions(study, data, models, covariates, outcomes), workers) for data in sets
    ]
