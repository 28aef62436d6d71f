"""Which models are compared on each task."""

from collections.abc import Sequence

from cogfit.data import Features
from cogfit.errors import InputError
from cogfit.models import deep
from cogfit.models.learner import Model, Task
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
BUILT_IN: dict[Task, tuple[type[Model], ...]] = {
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


def models_for(task: Task, own: Sequence[Model] = (), embeddings: Sequence[Features] = ()) -> list[Model]:
    """The built-in models of a task, then one for each embedding, then those of `own` that do the task."""
    added = [*map(Embedding, embeddings), *own]
    names = [model.name for model in added]
    for name in names:
        if name in RESERVED or names.count(name) > 1:
            raise InputError(f"Two models are called {name!r}. Rename your model or embedding.")
    return [*(model() for model in BUILT_IN[task]), *(model for model in added if model.does(task))]
