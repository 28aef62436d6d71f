"""Names that have moved."""

from cogfit.results.rows import CEILINGS
from cogfit.study.panels import (
    EXTENSION_COLOR,
    RIVAL_COLOR,
    THEORY_COLOR,
    rank_errors,
    scatter_panel,
    score_panel,
)
from cogfit.study.phrases import describe, effect, number, p_value, unmatched, verdict
from cogfit.study.significance import ALPHA, holm
from cogfit.study.strata import MOST_TIMES, strata

__all__ = [
    "ALPHA",
    "CEILINGS",
    "EXTENSION_COLOR",
    "MOST_TIMES",
    "RIVAL_COLOR",
    "THEORY_COLOR",
    "describe",
    "effect",
    "holm",
    "number",
    "p_value",
    "rank_errors",
    "scatter_panel",
    "score_panel",
    "strata",
    "unmatched",
    "verdict",
]
