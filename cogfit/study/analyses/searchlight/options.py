"""The `[searchlight]` table of a study file."""

from typing import Annotated

from pydantic import Field

from cogfit.rsa.searchlight.scores import Metric
from cogfit.study.analyses import AnalysisOptions


class Options(AnalysisOptions):
    radius: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 8.0
    """In mm, edge included."""
    metric: Metric = "pearson"
    fewest_voxels: Annotated[int, Field(ge=3)] = 5
    """A centre whose sphere has fewer usable voxels is undefined."""
    data: tuple[str, ...] | None = None
    """The data sets to search; by default all that come from NIfTI images."""
    models: tuple[str, ...] | None = None
    """Fixed models, model RDMs and behavioral data sets to map; by default the theory's two and every RDM."""
    each_person: bool = False
    """Save each person's maps even when there is a group map."""
