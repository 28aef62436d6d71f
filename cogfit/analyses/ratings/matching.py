"""From a study's ratings to the cases that models can predict, their predictions, and the rows of scores."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.data.geometry import square
from cogfit.data.labels import sort_key, sorted_labels
from cogfit.data.trials import Trials
from cogfit.fit.ratings.design import SMALLEST_BLOCK, Design, Predictions, Responses
from cogfit.fit.ratings.inference import Evaluation, grid_estimates
from cogfit.fit.ratings.scoring import noise_ceiling
from cogfit.models import Model, Unavailable, models_for
from cogfit.models.registry import RESERVED
from cogfit.models.rivals import SimilarityCoverageRated
from cogfit.models.tasks import Case, InductionTask, RatingTask, task_of
from cogfit.results import Comparison, Dropped, Keys, Parameter, Score
from cogfit.results.rows import CEILINGS
from cogfit.stats.ranks import weighted_ranks

CaseKey = tuple[Any, ...]
"""A block, and then a case's labels."""


@dataclass(frozen=True, eq=False)
class Matched:
    """The cases of one data set that have features. `parts` lists them for models, in `design`'s order."""

    data: Trials
    design: Design
    parts: tuple[RatingTask, ...]
    keys: tuple[CaseKey, ...]
    dropped: tuple[Dropped, ...]

    @property
    def task(self) -> type[RatingTask]:
        return task_of(self.data)

    def trials(self, data: Trials) -> pd.DataFrame:
        """The rows of the data, or of one of its strata, that were matched, with a column `case`."""
        frame, place = data.to_frame(), {key: k for k, key in enumerate(self.keys)}
        cases = np.array([place.get(key, -1) for key in _case_keys(frame, data)], dtype=np.intp)
        return frame[cases >= 0].assign(case=cases[cases >= 0])

    def responses(self, trials: pd.DataFrame) -> Responses:
        place = {subject: k for k, subject in enumerate(sorted_labels(trials["subject"]))}
        people, cases = trials["subject"].map(place).to_numpy(np.intp), trials["case"].to_numpy(np.intp)
        return Responses.of(people, cases, trials["rating"].to_numpy(), len(self.design))


def _case_keys(frame: pd.DataFrame, data: Trials) -> Iterator[CaseKey]:
    return zip(frame["block"], *(frame[column] for column in data.labels), strict=True)


def match(study: Study, data: Trials) -> Matched:
    """Give each block the feature table that holds most of its items. Responses are not looked at."""
    blocks: dict[str, set[Case]] = {}
    for block, *case in _case_keys(data.to_frame(), data):
        blocks.setdefault(block, set()).add(tuple(case))
    parts: dict[str, RatingTask] = {}
    dropped: list[Dropped] = []
    for block in sorted_labels(blocks):
        ordered = sorted(blocks[block], key=lambda case: [sort_key(str(label)) for label in case[::-1]])
        task, _, left_out = task_of(data).match(data, ordered, study.features, study.categories)
        dropped += left_out
        if len(task.cases) >= SMALLEST_BLOCK:
            parts[block] = task
        else:
            few = f"{len(task.cases)} of its cases have features, and a score needs {SMALLEST_BLOCK}"
            dropped.append(
                Dropped(data=data.name, what=f"the block {block}" if block else data.name, reason=few)
            )
    cases = [(block, task, case) for block, task in parts.items() for case in task.cases]
    design = Design(
        tuple(block for block, _, _ in cases),
        tuple(task.label(case) for _, task, case in cases),
        tuple(task.items_of(case, task.world.categories) for _, task, case in cases),
    )
    keys = tuple((block, *case) for block, _, case in cases)
    return Matched(data, design, tuple(parts.values()), keys, tuple(dict.fromkeys(dropped)))


def predictions(study: Study, matched: Matched) -> tuple[list[Predictions], list[Dropped]]:
    """Every model that applies to all the cases, at every point of its grid; and why others do not."""
    models: list[Model] = models_for(matched.task.name, study.models, study.embeddings)
    if matched.task is InductionTask and (rated := _rated_similarities(study, matched.design)):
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
    """`agreement` is each block's split-half ρ, and `given` the number of cases before any was left out."""

    keys: Keys
    evaluation: Evaluation
    agreement: Array
    given: int = 0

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
