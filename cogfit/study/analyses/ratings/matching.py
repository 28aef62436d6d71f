"""From a study's ratings or arguments to the cases that models can predict, and their predictions."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.fit.ratings.design import SMALLEST_BLOCK, Design, Predictions, Responses
from cogfit.models import Argument, Model, Task, Unavailable, World, models_for
from cogfit.models.induction import SimilarityCoverageRated
from cogfit.models.predictions import Arguments, Cases, Ratings
from cogfit.observations import Induction, Typicality, label_key, match_labels
from cogfit.observations.labels import sort_key, sorted_labels
from cogfit.results import Dropped
from cogfit.rsa.geometry import square
from cogfit.study.data import Study
from cogfit.study.phrases import unmatched

RatingData = Typicality | Induction
CaseKey = tuple[str, str | tuple[str, ...], str]
"""(block, item, category) or (block, premises, conclusion)."""


@dataclass(frozen=True, eq=False)
class Matched:
    """The cases of one data set that have features. `parts` lists them for models, in `design`'s order."""

    data: RatingData
    design: Design
    parts: tuple[Cases, ...]
    keys: tuple[CaseKey, ...]
    dropped: tuple[Dropped, ...]

    @property
    def task(self) -> Task:
        return "typicality" if isinstance(self.data, Typicality) else "induction"

    def trials(self, data: RatingData) -> pd.DataFrame:
        """The rows of the data, or of one of its strata, that were matched, with a column `case`."""
        frame, place = data.to_frame(), {key: k for k, key in enumerate(self.keys)}
        cases = np.array([place.get(key, -1) for key in _case_keys(frame, data)], dtype=np.intp)
        return frame[cases >= 0].assign(case=cases[cases >= 0])

    def responses(self, trials: pd.DataFrame) -> Responses:
        place = {subject: k for k, subject in enumerate(sorted_labels(trials["subject"]))}
        people, cases = trials["subject"].map(place).to_numpy(np.intp), trials["case"].to_numpy(np.intp)
        return Responses.of(people, cases, trials["rating"].to_numpy(), len(self.design))


def _case_keys(frame: pd.DataFrame, data: RatingData) -> Iterator[CaseKey]:
    return zip(frame["block"], *(frame[column] for column in data.labels), strict=True)


def match(study: Study, data: RatingData) -> Matched:
    """Give each block the feature table that holds most of its items. Responses are not looked at."""
    categories = _categories(study, data)
    worlds = {table: World(table, categories) for table in study.features}
    blocks: dict[str, set[CaseKey]] = {}
    for key in _case_keys(data.to_frame(), data):
        blocks.setdefault(key[0], set()).add(key)
    keys: list[CaseKey] = []
    parts: list[Cases] = []
    items: list[tuple[str, ...]] = []
    dropped: list[Dropped] = []
    for block in sorted_labels(blocks):
        ordered = sorted(blocks[block], key=lambda key: (sort_key(key[2]), sort_key(str(key[1]))))
        named = {key: _named(key, categories) for key in ordered}
        needed = sorted_labels(item for each in named.values() for item in each)
        table = study.features_for(needed) or study.features[0]
        dropped += unmatched(data.name, match_labels(needed, table.items), _where(table.name, data))
        held = [key for key in ordered if all(map(worlds[table].holds, named[key]))]
        kept, block_parts, notes = (_ratings if isinstance(data, Typicality) else _arguments)(
            held, worlds[table], categories
        )
        if len(kept) >= SMALLEST_BLOCK:
            keys, parts, items = keys + kept, parts + block_parts, items + [named[key] for key in kept]
        else:
            few = f"{len(kept)} of its cases have features, and a score needs {SMALLEST_BLOCK}"
            notes.append((f"the block {block}" if block else data.name, few))
        dropped += [Dropped(data=data.name, what=what, reason=reason) for what, reason in notes]
    design = Design(tuple(key[0] for key in keys), tuple(map(_label, keys)), tuple(items))
    return Matched(data, design, tuple(parts), tuple(keys), tuple(dict.fromkeys(dropped)))


def _categories(study: Study, data: RatingData) -> dict[str, tuple[str, ...]]:
    """Members by the key of their category: those declared, or else those rated."""
    rated = data.categories if isinstance(data, Typicality) else {}
    return {label_key(name): members for name, members in (*rated.items(), *study.categories.items())}


def _named(key: CaseKey, categories: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """The items that a case names."""
    _, first, second = key
    if isinstance(first, str):
        return (first,)
    return first if label_key(second) in categories else tuple(dict.fromkeys((*first, second)))


def _where(table: str, data: RatingData) -> str:
    return f"the feature table {table!r}" + (", so its arguments are left out" * isinstance(data, Induction))


def _label(key: CaseKey) -> str:
    _, first, second = key
    return f"{first} ({second})" if isinstance(first, str) else f"{', '.join(first)} → {second}"


_Block = tuple[list[CaseKey], list[Cases], list[tuple[str, str]]]


def _ratings(keys: list[CaseKey], world: World, categories: Mapping[str, Sequence[str]]) -> _Block:
    kept = [key for key in keys if label_key(key[2]) in world.categories]
    parts: list[Cases] = [
        Ratings(world, tuple(str(k[1]) for k in kept if k[2] == name), world.categories[label_key(name)])
        for name in dict.fromkeys(key[2] for key in kept)
    ]
    return kept, parts, _absent_members({key[2] for key in keys}, world, categories, {k[1] for k in keys})


def _arguments(keys: list[CaseKey], world: World, categories: Mapping[str, Sequence[str]]) -> _Block:
    general = {key[2] for key in keys if label_key(key[2]) in categories}
    kept = [key for key in keys if key[2] not in general or label_key(key[2]) in world.categories]
    arguments = [Argument(tuple(k[1]), world.categories.get(label_key(k[2]), (k[2],))) for k in kept]
    parts: list[Cases] = [Arguments(world, tuple(arguments))] if kept else []
    return kept, parts, _absent_members(general, world, categories, set())


def _absent_members(
    names: set[str], world: World, categories: Mapping[str, Sequence[str]], rated: set[object]
) -> list[tuple[str, str]]:
    notes = []
    for name in sorted_labels(names):
        members, held = categories[label_key(name)], world.categories.get(label_key(name), ())
        if not held:
            notes.append((name, f"no member of this category is in the feature table {world.table.name!r}"))
        elif len(held) < len(members) and not rated.issuperset(held):
            absent = len(members) - len(held)
            notes.append(
                (f"{absent} of the {len(members)} members of {name}", f"not in {world.table.name!r}")
            )
    return notes


def predictions(study: Study, matched: Matched) -> tuple[list[Predictions], list[Dropped]]:
    """Every model that applies to all the cases, at every point of its grid; and why others do not."""
    models: list[Model] = models_for(matched.task, study.models, study.embeddings)
    if matched.task == "induction" and (rated := _rated_similarities(study, matched.design)):
        models.append(SimilarityCoverageRated(rated))
    predicted, dropped = [], []
    for model in models if matched.parts else ():
        try:
            predicted.append(Predictions.of(model, matched.parts))
        except Unavailable as reason:
            dropped.append(
                Dropped(data=matched.data.name, what=f"the model {model.name}", reason=str(reason))
            )
    return predicted, dropped


def _rated_similarities(study: Study, design: Design) -> list[tuple[tuple[str, ...], Array]]:
    """People's mean similarities, with distances negated. No two items are more alike than one and itself."""
    wanted = {item for items in design.items for item in items}
    matrices = []
    for rdms in study.rdms:
        if rdms.kind == "behavioral" and not rdms.has_time and wanted.intersection(rdms.items):
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # pairs that nobody rated
                means = np.nanmean(rdms.by_subject().values, axis=0)
            matrix = square(means if rdms.measure == "similarity" else -means)
            np.fill_diagonal(matrix, np.nanmax(means if rdms.measure == "similarity" else [0, *-means]))
            matrices.append((rdms.items, matrix))
    return matrices
