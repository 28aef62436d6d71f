"""One module for each analysis, named after it. Each has:

class Options(AnalysisOptions)     its table in the study file; every key has a default
missing_inputs(study) -> str | None      what the study lacks for it, or None if it can run
run(study, options, rng, workers)  a list of `Section`s
"""

from importlib import import_module
from types import ModuleType

from pydantic import BaseModel, ConfigDict

ANALYSES = (
    "typicality",
    "induction",
    "similarity",
    "transfer",
    "mixed_models",
    "development",
    "square_law",
    "conservation",
    "searchlight",
    "predictions",
)


class AnalysisOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def analysis_module(name: str) -> ModuleType:
    return import_module(
        f"cogfit.analyses.{name}"
        + ("" if name in ("typicality", "induction", "conservation") else ".analysis")
    )
