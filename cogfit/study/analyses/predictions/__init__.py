"""What the theory expects of each feature table. Nothing is fitted, and nothing is tested against data."""

import numpy as np
from pydantic import Field

from cogfit.errors import InputError
from cogfit.models.network import DeepLinear
from cogfit.observations import Features
from cogfit.observations.labels import positions_of
from cogfit.parallel import Workers
from cogfit.results import Dropped, Section
from cogfit.study.analyses import AnalysisOptions
from cogfit.study.analyses.predictions import charts, tables, wording
from cogfit.study.analyses.predictions.forecast import forecast
from cogfit.study.data import Study


class Options(AnalysisOptions):
    tau: float = Field(1.0, gt=0, allow_inf_nan=False)
    """The time constant, which sets the unit of time."""
    a0: float = Field(1e-3, gt=0, allow_inf_nan=False)
    """Each mode's initial strength, in the table's units."""
    depth: int = Field(2, ge=2, le=10)
    """The number of weight layers."""
    illusions: int = Field(20, ge=1, le=1000)
    """How many illusory correlations to list."""
    premise: str | None = None
    """The item whose new feature is followed over time. By default, the largest category's most typical."""


def obstacle(study: Study) -> str | None:
    return None if study.features else "needs a [[features]] table"


def run(study: Study, options: Options, rng: np.random.Generator, workers: Workers) -> list[Section]:
    if options.premise is not None:
        items = [item for features in study.features for item in features.items]
        positions_of([options.premise], items, "feature tables' items, as `premise` in [predictions] must be")
    return [_section(features.sorted(), study, options) for features in study.features]


def _section(features: Features, study: Study, options: Options) -> Section:
    title = f"What the theory expects of {features.name}"
    model = DeepLinear(features, options.tau, options.a0, options.depth)
    try:
        found = forecast(model, study.categories, options.premise, options.illusions)
    except InputError as error:
        dropped = Dropped(data=features.name, what="the whole table", reason=str(error))
        return Section(analysis="predictions", title=title, dropped=(dropped,))
    return Section(
        analysis="predictions",
        title=title,
        findings=wording.findings(found),
        caveats=wording.caveats(found),
        methods=wording.methods(found),
        tables=tables.tables(found),
        charts=(charts.learning(found), charts.structure(found)),
        dropped=tuple(
            Dropped(data=features.name, what=f"{count} of the members of {name}", reason="not in this table")
            for name, count in found.absent.items()
        ),
    )
