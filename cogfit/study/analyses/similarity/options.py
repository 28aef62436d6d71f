"""The `[similarity]` table of a study file."""

from typing import Literal

from pydantic import Field

from cogfit.rsa.inference import Over
from cogfit.study.analyses import AnalysisOptions

LinearMetric = Literal["pearson", "cosine", "whitened_pearson", "whitened_cosine"]


class Options(AnalysisOptions):
    metrics: tuple[LinearMetric | Literal["spearman", "rho_a", "tau_a", "pearson_of_means"], ...] = ()
    """Scores to give besides `pearson`, `spearman` and `pearson_of_means`."""
    over: Over = "both"
    """What intervals and tests generalise over."""
    fitted: bool = True
    held_out_metric: LinearMetric = "pearson"
    held_out_resamples: int = Field(default=200, ge=2)
    """At most the study's `resamples`."""
    most_items: int = Field(default=300, ge=0)
    """With more items in a block, ranks get no intervals, and fitted models and permutations are skipped."""
