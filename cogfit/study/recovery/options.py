"""The `[recover]` table of a study file."""

from typing import Annotated, Literal

from pydantic import Field, StrictInt

from cogfit.io.options import ONE_OR_MORE
from cogfit.study.analyses import AnalysisOptions

Analysis = Literal["typicality", "induction", "similarity", "development", "square_law"]
MOST_RUNS = 100_000

_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Options(AnalysisOptions):
    runs: Annotated[StrictInt, Field(ge=2, le=MOST_RUNS)] = 20
    """Simulated studies for each true model and number of people."""
    resamples: Annotated[StrictInt, Field(ge=2)] = 100
    """In each simulated study; at most the study's own."""
    analyses: Annotated[tuple[Analysis, ...], ONE_OR_MORE] = ()
    people: Annotated[tuple[Annotated[StrictInt, Field(ge=2, le=10_000)], ...], ONE_OR_MORE] = ()
    noise: _Positive | None = None
    """The SD of one person's error in one response, over the SD of the true values."""
    power: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """The true models for which power is found."""
    tau: _Positive | None = None
    a0: _Positive | None = None
    times: Annotated[tuple[Annotated[float, Field(gt=0)], ...], ONE_OR_MORE] = ()
    """Adds planned similarity judgments, by each person at each of these times."""
    items: Annotated[StrictInt, Field(ge=4)] | Annotated[tuple[str, ...], Field(min_length=4)] = 30
    """The stimuli of a design that is made from the features, or how many to draw."""
    arguments: Annotated[StrictInt, Field(ge=4, le=10_000)] = 40
