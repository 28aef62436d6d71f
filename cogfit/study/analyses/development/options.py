"""The `[development]` table of a study file."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from cogfit.fit.development.clock import NAMES, Setting, Settings
from cogfit.limits import RESAMPLES
from cogfit.study.analyses import AnalysisOptions


class Truth(AnalysisOptions):
    """The values that a simulated study was made with, in the units of its feature table."""

    tau: PositiveFloat
    a0: PositiveFloat


class Options(AnalysisOptions):
    tau: Setting = Settings.tau
    a0: Setting = Settings.a0
    onset: Setting = Settings.onset
    depth: Setting = Settings.depth
    hidden: Setting = Settings.hidden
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
        return {name: getattr(self, name) for name in (*NAMES, "rank")}
