"""From a study's ratings or arguments to the cases that models can predict, and their predictions."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogfit.analyses.phrases import unmatched
from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.data import Induction, Typicality, label_key, match_labels
from cogfit.data.geometry import square
from cogfit.data.labels import sort_key, sorted_labels
from cogfit.fit.ratings.design import SMALLEST_BLOCK, Design, Predictions, Responses
from cogfit.fit.ratings.inference import Evaluation, grid_estimates
from cogfit.fit.ratings.scoring import noise_ceiling
from cogfit.models import Argument, Model, Task, Unavailable, World, models_for
from cogfit.models.registry import RESERVED
from cogfit.models.rivals import SimilarityCoverageRated
from cogfit.models.tasks import Arguments, Cases, Ratings
from cogfit.results import Comparison, Dropped, Keys, Parameter, Score
from cogfit.results.rows import CEILINGS
from cogfit.stats.ranks import weighted_ranks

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


METRIC = "spearman"
LEADING, SECOND = "deep_hidden", "deep_output"


@dataclass(frozen=True, eq=False)
class RatingStratum:
    """`agreement` is each block's split-half ρ."""

    keys: Keys
    evaluation: Evaluation
    agreement: Array

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.evaluation.models]

    def with_role(self, *roles: str) -> list[str]:
        return [model.name for model in self.evaluation.models if model.role in roles]

    @cached_property
    def columns(self) -> list[tuple[int, Keys]]:
        """The keys of the mean over blocks and of each block, with their columns in the evaluation."""
        blocks = self.evaluation.design.block_names
        each = [self.keys.model_copy(update={"block": block}) for block in blocks]
        return [(-1, self.keys), *(enumerate(each) if len(blocks) > 1 else ())]

    @cached_property
    def scores(self) -> list[Score]:
        tests, ceilings = self.evaluation.scores(), noise_ceiling(self.agreement)
        ceilings = np.column_stack([ceilings, ceilings.mean(axis=1)])
        rows = []
        for column, keys in self.columns:
            numbers = zip(tests.estimate[:, column], tests.low[:, column], tests.high[:, column], strict=True)
            rows += [keys.score(name, METRIC, *n) for name, n in zip(self.names, numbers, strict=True)]
            bounds = zip(CEILINGS, ceilings[:, column], strict=True)
            rows += [keys.score(name, METRIC, bound) for name, bound in bounds if np.isfinite(bound)]
        return rows

    @cached_property
    def overall(self) -> dict[str, Score]:
        return {row.model: row for row in self.scores if row.block == "all"}

    @cached_property
    def ranks(self) -> Array:
        """Ranks within blocks, 1 the highest, of the means and then of each model's held-out predictions."""
        ranks = np.vstack([self.evaluation.responses.means(), self.evaluation.held_out.round(10)])
        for cases in self.evaluation.design.block_cases:
            ranks[:, cases] = weighted_ranks(-ranks[:, cases], np.ones(len(cases)))
        return ranks

    def best(self, names: Sequence[str]) -> str:
        return max(names, key=lambda name: round(self.overall[name].estimate, 10))

    @property
    def featured(self) -> list[str]:
        """The models whose predictions are shown case by case: the theory, its best rival, the user's own."""
        own = [name for name in self.names if name not in RESERVED]
        return list(dict.fromkeys([LEADING, self.best(self.with_role("rival")), *own]))

    def parameters(self) -> list[Parameter]:
        return [
            self.keys.fitted(name, e.name, e.best, e.low, e.high, identified=not e.doubt, note=e.doubt)
            for model, name in enumerate(self.names)
            for e in grid_estimates(self.evaluation, model)
        ]

    def planned(self) -> list[Comparison]:
        """`deep_hidden` against every other model, and `deep_output` against every rival."""
        pairs = [(LEADING, other) for other in self.names if other != LEADING]
        return self._compare(pairs + [(SECOND, rival) for rival in self.with_role("rival")])

    def exploratory(self) -> list[Comparison]:
        """The theory's other readouts and extensions against every rival, over all blocks."""
        variants = [name for name in self.with_role("theory", "extension") if name not in (LEADING, SECOND)]
        pairs = [(variant, rival) for variant in variants for rival in self.with_role("rival")]
        return [row for row in self._compare(pairs) if row.block == "all"]

    def _compare(self, pairs: Sequence[tuple[str, str]]) -> list[Comparison]:
        if not pairs:
            return []
        t = self.evaluation.differences([(self.names.index(a), self.names.index(b)) for a, b in pairs])
        return [
            keys.comparison(*pair, METRIC, *(x[k, column] for x in (t.estimate, t.low, t.high, t.p)))
            for column, keys in self.columns
            for k, pair in enumerate(pairs)
        ]
