"""The table `[ratings]` of a study file."""

from cogfit.fit.ratings.folds import HoldOut
from cogfit.study.analyses import AnalysisOptions


class Options(AnalysisOptions):
    hold_out: HoldOut = "blocks"
    """What fitted models are tested on: whole blocks if there are three or more, or fifths of the cases."""
