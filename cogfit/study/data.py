"""A study with its files read: what every analysis is given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from cogfit.io.brain.scans import ImageSet
from cogfit.models import Model
from cogfit.observations import (
    Covariate,
    Features,
    Induction,
    JudgedFeatures,
    Kind,
    RDMs,
    Typicality,
)
from cogfit.observations.labels import shared_count
from cogfit.results import Source


@dataclass(frozen=True, eq=False)
class Study:
    """Every data set is sorted by label, and one item is spelt one way throughout."""

    title: str = ""
    description: str = ""
    seed: int = 0
    resamples: int = 1000
    simulated: bool = False
    features: tuple[Features, ...] = ()
    typicality: tuple[Typicality, ...] = ()
    induction: tuple[Induction, ...] = ()
    rdms: tuple[RDMs, ...] = ()
    judged_features: tuple[JudgedFeatures, ...] = ()
    covariates: tuple[Covariate, ...] = ()
    embeddings: tuple[Features, ...] = ()
    images: tuple[ImageSet, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    models: tuple[Model, ...] = ()
    """The user's own models."""
    pairs: tuple[tuple[str, str], ...] | None = None
    """The (neural, behavioral) data sets to set against each other; None for all."""
    analyses: tuple[str, ...] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The validated `Options` of each analysis that the study file configures."""
    sources: tuple[Source, ...] = ()

    def features_for(self, items: Iterable[str]) -> Features | None:
        """The feature table that holds most of these items (the first, in a tie), if any holds some."""
        wanted = set(items)
        held = [shared_count(wanted, table.items) for table in self.features]
        return self.features[held.index(max(held))] if any(held) else None

    def rdm_sets(self, *kinds: Kind) -> dict[str, tuple[RDMs, ...]]:
        """The blocks of each RDM data set of these kinds, by the data set's name."""
        names = dict.fromkeys(rdms.name for rdms in self.rdms if rdms.kind in kinds)
        return {name: tuple(rdms for rdms in self.rdms if rdms.name == name) for name in names}

    def observed(self) -> list[RDMs | Typicality | Induction | JudgedFeatures]:
        """Everything that was measured in people, RDMs block by block."""
        rdms = [each for each in self.rdms if each.kind != "model"]
        return [*rdms, *self.typicality, *self.induction, *self.judged_features]

    def paired(self) -> list[tuple[str, str]]:
        """The names of each neural and behavioral data set that are set against each other."""
        every = product(self.rdm_sets("neural"), self.rdm_sets("behavioral"))
        return list(dict.fromkeys(every if self.pairs is None else self.pairs))
