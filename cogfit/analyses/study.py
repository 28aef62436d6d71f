"""A study with its files read: what every analysis is given."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, TypeVar

import pandas as pd

from cogfit.data import Covariate, Features, Induction, JudgedFeatures, Kind, RDMs, Typicality, label_key
from cogfit.data.labels import shared_count, sorted_labels
from cogfit.data.trials import DESIGN_LABELS, Trials
from cogfit.io.brain.scans import ImageSet
from cogfit.models import Model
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


SomeTrials = TypeVar("SomeTrials", bound=Trials)


class _Spelling:
    """Remembers the first spelling of each label. Among labels met together, file order plays no part."""

    def __init__(self) -> None:
        self._chosen: dict[str, str] = {}

    def of(self, labels: Iterable[str]) -> tuple[str, ...]:
        labels = tuple(labels)
        distinct = sorted(set(labels), reverse=True)  # lower case first
        spelt = {label: self._chosen.setdefault(label_key(label), label) for label in distinct}
        return tuple(spelt[label] for label in labels)


class _Speller:
    """Items and categories share a spelling, because a conclusion may be either."""

    def __init__(self) -> None:
        self.concepts, self.features, self.groups, self.blocks = (_Spelling() for _ in range(4))

    def table(self, table: Features) -> Features:
        items, features = self.concepts.of(table.items), self.features.of(table.features)
        return replace(table, items=items, features=features).sorted()

    def rdms(self, rdms: RDMs) -> RDMs:
        items, groups = self.concepts.of(rdms.items), self.groups.of(rdms.groups)
        if (items, groups) != (rdms.items, rdms.groups):
            rdms = replace(rdms, items=items, groups=groups)
        return rdms.sorted()

    def trials(self, trials: SomeTrials) -> SomeTrials:
        frame = trials.to_frame()
        by_category = "category" in trials.labels and frame["block"].equals(frame["category"])
        for column in trials.labels:
            if column == "premises":
                self.concepts.of(item for cell in frame[column] for item in cell)
                spelt = {cell: self.concepts.of(cell) for cell in set(frame[column])}
                frame[column] = pd.Series([spelt[cell] for cell in frame[column]], dtype=object)
            else:
                frame[column] = (self.features if column == "feature" else self.concepts).of(frame[column])
        blocks = tuple(frame["category"]) if by_category else self.blocks.of(frame["block"])
        frame["block"] = _apart_from_the_mean(blocks)
        frame["group"] = self.groups.of(frame["group"])
        standard = [*trials.labels, trials.response, *DESIGN_LABELS, "time"]
        further = sorted((column for column in frame if column not in standard), key=str)
        return type(trials)(frame[standard + further], trials.name).sorted()


def _apart_from_the_mean(blocks: Sequence[str]) -> list[str]:
    """Among several blocks, one called "all" or left blank must not pass for the mean over blocks."""
    renamed = {"all": "all (block)", "": "(blank)"} if len(set(blocks)) > 1 else {}
    return [renamed.get(block, block) for block in blocks]


def _with_blocks_apart(rdms: Sequence[RDMs]) -> Iterator[RDMs]:
    for name in dict.fromkeys(part.name for part in rdms):
        parts = [part for part in rdms if part.name == name]
        for part, block in zip(parts, _apart_from_the_mean([part.block for part in parts]), strict=True):
            yield part if block == part.block else replace(part, block=block)


def standardised(study: Study) -> Study:
    """The study sorted and spelt one way. The feature tables' spelling wins.

    A category that `study.categories` lacks takes its members from the typicality data.
    """
    speller = _Speller()
    features = tuple(map(speller.table, study.features))
    typicality = tuple(map(speller.trials, study.typicality))
    rated = merged_categories(ratings.categories.items() for ratings in typicality)
    listed = {
        speller.concepts.of([name])[0]: speller.concepts.of(items) for name, items in study.categories.items()
    }
    return replace(
        study,
        features=features,
        typicality=typicality,
        categories=merged_categories([(rated | listed).items()]),
        induction=tuple(map(speller.trials, study.induction)),
        rdms=tuple(map(speller.rdms, _with_blocks_apart(study.rdms))),
        judged_features=tuple(map(speller.trials, study.judged_features)),
        covariates=tuple(map(speller.trials, study.covariates)),
        embeddings=tuple(map(speller.table, study.embeddings)),
    )


def merged_categories(listings: Iterable[Iterable[tuple[str, Iterable[str]]]]) -> dict[str, tuple[str, ...]]:
    """Each category with its members in any of the listings, in label order."""
    spelling = _Spelling()
    members: dict[str, list[str]] = {}
    for listing in listings:
        for name, items in listing:
            members.setdefault(spelling.of([name])[0], []).extend(spelling.of(items))
    return {name: sorted_labels(members[name]) for name in sorted_labels(members)}
