"""Which models are compared on each task. A task that is not listed gets every kernel."""

from collections.abc import Sequence

from cogfit.data import Features
from cogfit.models import deep
from cogfit.models.learner import Model, check_names_differ
from cogfit.models.rivals import (
    ContrastCategory,
    CosinePrototype,
    Embedding,
    Exemplar,
    FamilyResemblance,
    FamilyResemblanceGraded,
    FeatureCosine,
    GaussianProcess,
    MaxSimilarity,
    SimilarityCoverage,
    SimilarityCoverageRated,
    Sloman,
    Tversky,
)
from cogfit.results.rows import CEILINGS

_THEORY = (deep.DeepHidden, deep.DeepOutput, deep.DeepTime, deep.DeepRank, deep.DeepPower)
BUILT_IN: dict[str, tuple[type[Model], ...]] = {
    "typicality": (
        *_THEORY,
        deep.DeepMode,
        FamilyResemblance,
        FamilyResemblanceGraded,
        CosinePrototype,
        Exemplar,
        ContrastCategory,
    ),
    "induction": (
        *_THEORY,
        deep.DeepBrief,
        deep.DeepNearest,
        MaxSimilarity,
        SimilarityCoverage,
        Sloman,
        GaussianProcess,
    ),
    "similarity": (*_THEORY, FeatureCosine, Tversky),
}

RESERVED = {
    *(model.name for models in BUILT_IN.values() for model in models),
    SimilarityCoverageRated.name,
    *CEILINGS,
}


def models_for(task: str, own: Sequence[Model] = (), embeddings: Sequence[Features] = ()) -> list[Model]:
    """The built-in models of a task, then one for each embedding, then those of `own` that do the task."""
    added = [*map(Embedding, embeddings), *own]
    check_names_differ(added, RESERVED, "model or embedding")
    built_in = [model() for model in BUILT_IN.get(task, BUILT_IN["similarity"])]
    return [model for model in (*built_in, *added) if model.does(task)]
