"""The keys of `[development]` in a study file, and the arguments that they stand for."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from cogfit.analyses.base import AnalysisOptions
from cogfit.analyses.study import Study
from cogfit.arrays import first_of
from cogfit.data import Choices, RDMs
from cogfit.data.trials import Trials
from cogfit.fit.development.design import NAMES, Constraint, ConstraintError, Link, Settings
from cogfit.fit.development.series import Data
from cogfit.limits import RESAMPLES
from cogfit.results.rows import Frozen


class Truth(Frozen):
    """The values that a simulated study was made with, in the units of its feature table."""

    tau: PositiveFloat
    a0: PositiveFloat


class DevelopmentOptions(AnalysisOptions):
    table = "development"
    tau: Constraint = Settings.tau
    a0: Constraint = Settings.a0
    onset: Constraint = Settings.onset
    depth: Constraint = Settings.depth
    hidden: Constraint = Settings.hidden
    tau_sd: Constraint = Settings.tau_sd
    prior: Constraint | str = Settings.prior
    link: Link | None = None
    frequencies: str | None = None
    covariates: tuple[str, ...] | None = None
    people: float | tuple[float, ...] | dict[float, float] | None = None
    rank: PositiveInt | Literal["free"] | None = None
    kernels: dict[str, Literal["hidden", "output"]] = Field(default_factory=dict)
    data: tuple[str, ...] | None = None
    features: bool = True
    joint: bool = True
    resamples: int | None = Field(None, ge=0, le=RESAMPLES.most)
    unit: str = ""
    truth: Truth | None = None

    def settings(self) -> dict[str, Any]:
        """The keywords of `fit_development` that fix or free parameters."""
        return {name: getattr(self, name) for name in (*NAMES, "rank", "link") if name != "prior"}

    def held(self, *names: str) -> dict[str, float]:
        """Those of these parameters that are not free. A simulation takes a range at its middle."""
        return {name: float(np.mean(own)) for name in names if (own := getattr(self, name)) != "free"}

    def arguments(self, study: Study, data: Sequence[Data]) -> dict[str, Any]:
        """All its keywords, for these data. A name as `prior` stands for that feature table. The covariates
        are those that are named, or else all but the frequencies."""
        priors = {each.name: each for each in study.features} | {"free": "free"}
        if isinstance(self.prior, str) and self.prior not in priors:
            raise ConstraintError(
                f"[development] prior is {self.prior!r}. Give a share or one of {[*priors]}."
            )
        known, names = {each.name for each in study.covariates}, {each.name for each in data}
        wanted = known - {self.frequencies} if self.covariates is None else set(self.covariates)
        if (name := first_of(sorted(wanted - known))) is not None:
            raise ConstraintError(f"[development] covariates names {name!r}. Choose from {sorted(known)}.")
        cued = all(type(each) is Choices for each in data)
        return self.settings() | {
            "kernels": {name: kernel for name, kernel in self.kernels.items() if name in names},
            "categories": study.categories,
            "learners": (*study.learners, *study.models),
            "frequencies": None if self.frequencies is None else _frequencies(self.frequencies, study, data),
            "prior": priors[self.prior] if isinstance(self.prior, str) else self.prior,
            "covariates": [each for each in study.covariates if cued and each.name in wanted],
            "people": self.people if all(map(one_at_a_time, data)) else None,
        }


def _frequencies(name: str, study: Study, data: Sequence[Data]) -> pd.Series:
    """The covariate of this name, or else the data's own column."""
    for covariate in study.covariates:
        if covariate.name == name:
            return covariate.to_frame().groupby("item")["value"].mean()
    for frame in (each.to_frame() for each in (*data, *study.observed()) if isinstance(each, Trials)):
        if name in frame and "item" in frame:
            return frame.set_index("item")[name]
    raise ConstraintError(
        f"[development] frequencies is {name!r}. Name a [[covariates]] table "
        f"(the study has {[each.name for each in study.covariates]}), or a column of ratings by item."
    )


def one_at_a_time(data: Data) -> bool:
    """Whether the responses could be group means."""
    if isinstance(data, RDMs):
        return len(set(data.times)) == len(data)
    return not isinstance(data, Choices) and data.to_frame().groupby("time")["subject"].nunique().max() == 1
