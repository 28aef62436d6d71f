"""Each data set as something to fit a representation on and to test one on, and every such transfer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from cogfit.analyses.gaps import LEADING
from cogfit.analyses.ratings.matching import Matched, RatingComparisonOptions, match
from cogfit.analyses.similarity.matching import FEWEST_TO_FIT, Block, Matcher, SimilarityOptions
from cogfit.analyses.similarity.scoring import score_stratum
from cogfit.analyses.strata import case_count, strata
from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.data import RDMs
from cogfit.data.labels import sorted_labels
from cogfit.data.trials import Trials
from cogfit.fit.ratings.design import HoldOut, Predictions, scorable
from cogfit.fit.ratings.inference import evaluate
from cogfit.fit.ratings.scoring import grid_scores
from cogfit.models import Model, Setting, Unavailable, World, models_for
from cogfit.models.tasks import TASKS, SimilarityTask, predict
from cogfit.parallel import Workers
from cogfit.results import Comparison, Dropped, Keys, Score
from cogfit.rsa.fitted import Choice
from cogfit.rsa.scores import resampled_scores
from cogfit.stats.grids import Chosen, choice_variance
from cogfit.stats.intervals import TTest, holm, widened
from cogfit.stats.ranks import standardized
from cogfit.stats.units import Units, shared_counts

Candidate = tuple[str, int | None]
"""A model at a point of its grid, or with None, fitted to the data that it is tested on and held out."""


@dataclass(frozen=True, eq=False)
class Tested:
    """For each candidate, its score; and for each at a point of a grid, the held-out fit's score less its."""

    scores: dict[Candidate, TTest]
    costs: dict[Candidate, TTest]
    dof: int


class Target(ABC):
    """`keys` names the data. `predictions` holds what `predict` gave for each model."""

    task: str
    used: int
    given: int
    metric: str
    keys: Keys
    worlds: list[World]
    predictions: dict[str, list[Array]]

    @abstractmethod
    def predict(self, model: Model, settings: Sequence[Setting]) -> list[Array]:
        """One array (settings, cases) for each part of the data. May raise `Unavailable`."""

    @abstractmethod
    def grids(self, names: Sequence[str], resamples: int, rng: np.random.Generator) -> list[Array]:
        """Each model's scores (1 + resamples, settings, blocks), on the data and then on each resample."""

    @abstractmethod
    def test(
        self, candidates: Sequence[Candidate], resamples: int, rng: np.random.Generator, workers: Workers
    ) -> Tested:
        """With the folds, intervals and paired tests of the task's own analysis."""

    @property
    def told_apart(self) -> bool:
        """Whether the hidden layer predicts any difference between the cases."""
        return any(standardized(part).any() for part in self.predictions[LEADING])

    def _values(self, candidate: Candidate, part: int = 0) -> Array:
        name, point = candidate
        return self.predictions[name][part][slice(None) if point is None else [point]]

    def _split(self, names: Sequence[str], scores: Array) -> list[Array]:
        return np.split(scores, np.cumsum([len(self.predictions[name][0]) for name in names])[:-1], axis=1)


class RatingTarget(Target):
    metric = "spearman"

    def __init__(self, keys: Keys, matched: Matched, rows: Trials, hold_out: HoldOut) -> None:
        self.keys, self.task, self.predictions, self._hold_out = keys, matched.task.name, {}, hold_out
        self._parts, self.worlds = matched.parts, [part.world for part in matched.parts]
        responses = matched.responses(matched.trials(rows))
        self.kept = scorable(matched.design, responses)
        self._design, self._responses = matched.design.take(self.kept), responses.take(self.kept)
        self.used, self.given = len(self._design), case_count(rows)

    def predict(self, model: Model, settings: Sequence[Setting]) -> list[Array]:
        return [predict(model, settings, self._parts)[:, self.kept]]

    def grids(self, names: Sequence[str], resamples: int, rng: np.random.Generator) -> list[Array]:
        people, weights = (
            np.vstack([np.ones(len(units)), units.bootstrap(resamples, rng)])
            for units in (Units.each(self._responses.people), self._design.units)
        )
        means = self._responses.means(people)
        means = np.where(np.isnan(means), means[0], means)
        values = np.concatenate([self.predictions[name][0] for name in names])
        return self._split(names, grid_scores(values, self._design.block_cases, means, weights))

    def test(
        self, candidates: Sequence[Candidate], resamples: int, rng: np.random.Generator, workers: Workers
    ) -> Tested:
        values = [self._values(candidate) for candidate in candidates]
        models = [Predictions(c[0], v, ({},) * len(v)) for c, v in zip(candidates, values, strict=True)]
        evaluation = evaluate(models, self._design, self._responses, resamples, rng, self._hold_out, workers)
        pairs = _cost_pairs(candidates)
        costs = _each(evaluation.differences(list(pairs.values())), list(pairs), -1) if pairs else {}
        people = self._responses.people
        units = min(len(self._design), people if people > 1 else len(self._design))
        return Tested(_each(evaluation.scores(), candidates, -1), costs, units - 1)


class SimilarityTarget(Target):
    task = "similarity"

    def __init__(self, keys: Keys, blocks: Sequence[Block], given: int, options: SimilarityOptions) -> None:
        self.used, self.given = sum(block.pairs_used for block in blocks), given
        self.keys, self.predictions, self.metric = keys, {}, options.held_out_metric
        self._blocks, self._options = blocks, options.model_copy(update={"metrics": (), "link": "linear"})
        self.worlds = [block.world for block in blocks if block.world]

    def predict(self, model: Model, settings: Sequence[Setting]) -> list[Array]:
        return [
            predict(model, settings, [SimilarityTask(world, b.data.items, b.data.measure)])
            for b, world in zip(self._blocks, self.worlds, strict=True)
        ]

    def grids(self, names: Sequence[str], resamples: int, rng: np.random.Generator) -> list[Array]:
        people = shared_counts([block.data.subjects for block in self._blocks], resamples, rng)
        items = shared_counts([block.data.items for block in self._blocks], resamples, rng)
        scores = []
        for part, (block, *counts) in enumerate(zip(self._blocks, items, people, strict=True)):
            what, who = (np.vstack([np.ones(each.shape[1]), each]) for each in counts)
            rdms = np.concatenate([self.predictions[name][part] for name in names])
            scores.append(resampled_scores(rdms, block.data.values, [self.metric], what, who)[0, :, :-2])
        return self._split(names, np.stack(scores, axis=-1))

    def test(
        self, candidates: Sequence[Candidate], resamples: int, rng: np.random.Generator, workers: Workers
    ) -> Tested:
        """Every candidate goes in as a fitted model, so that all are scored on the same held-out pairs."""
        blocks = [
            replace(
                block,
                fixed={"": self._values(candidates[0], part)[0]},
                fitted={str(c): Choice(self._values(c, part)) for c in candidates},
                large=True,  # which spares the intervals of rank metrics
            )
            for part, block in enumerate(self._blocks)
        ]
        stratum = score_stratum(self.keys, blocks, resamples, self._options, rng, workers)
        inference = stratum.overall[stratum.held_out or ""].only([str(c) for c in candidates])
        pairs = _cost_pairs(candidates)
        costs = inference.differences([own for own, _ in pairs.values()], [k for _, k in pairs.values()])
        return Tested(_each(inference.scores(), candidates), _each(costs, list(pairs)), inference.dof)


def _cost_pairs(candidates: Sequence[Candidate]) -> Mapping[Candidate, tuple[int, int]]:
    return {
        (name, point): (candidates.index((name, None)), place)
        for place, (name, point) in enumerate(candidates)
        if point is not None and (name, None) in candidates
    }


def _each(test: TTest, candidates: Sequence[Candidate], *column: int) -> dict[Candidate, TTest]:
    parts = (test.estimate, test.low, test.high, test.p)
    return {c: TTest(*(part[k, *column] for part in parts)) for k, c in enumerate(candidates)}


Data = TypeVar("Data", bound=RDMs | Trials)


def groups(study: Study) -> Sequence[str]:
    """Each named group has a transfer of its own, which data without groups join."""
    named = {group for data in study.rated() for group in data.to_frame()["group"]}
    named.update(group for rdms in study.rdms if rdms.kind == "behavioral" for group in rdms.groups)
    return sorted_labels(named - {""}) or ("",)


def targets(study: Study, group: str, dropped: list[Dropped]) -> list[Target]:
    ratings = [_ratings(study, data, group, dropped) for data in study.rated()]
    rdms = [_similarity(study, blocks, group, dropped) for blocks in study.rdm_sets("behavioral").values()]
    order = ["typicality", "similarity", *TASKS]
    return sorted(filter(None, ratings + rdms), key=lambda each: (order.index(each.task), each.keys.data))


def _latest(data: Data, group: str) -> tuple[Keys, Data] | None:
    found = [(time, rows) for own, time, rows in strata(data) if own in (group, "")]
    if not found:
        return None
    return Keys(analysis="transfer", data=data.name, group=group, time=found[-1][0]), found[-1][1]


def _ratings(study: Study, data: Trials, group: str, dropped: list[Dropped]) -> Target | None:
    if (latest := _latest(data, group)) is None:
        return None
    matched, options = match(study, data), RatingComparisonOptions.of(study)
    if len(matched.trials(latest[1])):
        target = RatingTarget(latest[0], matched, latest[1], options.hold_out)
        if target.kept.any():
            return target
    dropped.append(Dropped(data=data.name, what="the data set", reason="none of its cases can be scored"))
    return None


def _similarity(study: Study, rdms: Sequence[RDMs], group: str, dropped: list[Dropped]) -> Target | None:
    options = SimilarityOptions.of(study)
    matcher = Matcher(
        study.altered(rdms=(), models=()), options.model_copy(update={"fitted": False, "pairs": "shared"})
    )
    kept: list[Block] = []
    keys, given = None, 0
    for own, part in filter(None, (_latest(each, group) for each in rdms)):
        block, given = matcher.block(part), given + case_count(part)
        if block and block.world and len(block.data.items) >= FEWEST_TO_FIT and not block.large:
            kept, keys = [*kept, block], own
        else:
            reason = f"a held-out fit needs {FEWEST_TO_FIT} to {options.most_items} items that have features"
            what = f"the block {part.block}" if part.block else "the data set"
            dropped.append(Dropped(data=part.name, what=what, reason=reason))
    return SimilarityTarget(keys, kept, given, options) if keys else None


def representations(
    study: Study, found: Sequence[Target], dropped: list[Dropped]
) -> list[tuple[Model, list[Setting]]]:
    """The models that predict all the data, each with one grid. Their predictions are left in the targets."""
    worlds = list({world.table: world for target in found for world in target.worlds}.values())
    kept = []
    for model in models_for("similarity", study.models, study.embeddings):
        if not all(model.does(target.task) for target in found):
            continue
        settings, predicted = model.settings(worlds), {}
        try:
            for target in found:
                predicted[target] = target.predict(model, settings)
        except Unavailable as reason:
            dropped.append(Dropped(data=target.keys.data, what=f"the model {model.name}", reason=str(reason)))
            continue
        for target, values in predicted.items():
            target.predictions[model.name] = values
        kept.append((model, settings))
    return kept


@dataclass(frozen=True, eq=False)
class Cell:
    """`model` scored on `target`, at the `setting` that is best on `source`; a fixed model has no source.

    On the source itself the score is held out. Elsewhere, `cost` is the target's own held-out score less it.
    """

    model: Model
    source: Target | None
    setting: Setting
    target: Target
    score: Score
    cost: Comparison | None = None

    @property
    def crosses_tasks(self) -> bool:
        return self.source is not None and self.source.task != self.target.task


def transfer(
    targets: Sequence[Target],
    models: Sequence[tuple[Model, list[Setting]]],
    resamples: int,
    rng: np.random.Generator,
    workers: Workers,
) -> list[Cell]:
    """In the order of model, source and target. The costs are corrected together."""
    names = [model.name for model, _ in models]
    chosen = {
        target: dict(zip(names, map(Chosen.of, target.grids(names, resamples, rng)), strict=True))
        for target in targets
    }
    fitted = [model.name for model, settings in models if len(settings) > 1]
    tested = {}
    for target in targets:
        candidates: list[Candidate] = [(name, None) for name in names]
        candidates += [(name, chosen[s][name].best) for name in fitted for s in targets if s is not target]
        tested[target] = target.test(list(dict.fromkeys(candidates)), resamples, rng, workers)
    cells = [
        _cell(model, settings, source, target, {t: chosen[t][model.name] for t in targets}, tested[target])
        for model, settings in models
        for source in (targets if model.name in fitted else [None])
        for target in targets
    ]
    costs = iter(holm([cell.cost for cell in cells if cell.cost]))
    return [replace(cell, cost=next(costs)) if cell.cost else cell for cell in cells]


def _cell(
    model: Model,
    settings: Sequence[Setting],
    source: Target | None,
    target: Target,
    chosen: dict[Target, Chosen],
    tested: Tested,
) -> Cell:
    name, setting = model.name, settings[chosen[source].best] if source else {}
    keys = target.keys.model_copy(update={"reference": source.keys.data if source else ""})
    if source is None or source is target:
        return Cell(model, source, setting, target, _score(keys, name, target, tested.scores[name, None]))
    variance, candidate = choice_variance(chosen[source], chosen[target]), (name, chosen[source].best)
    score, cost = (widened(tests[candidate], variance, tested.dof) for tests in (tested.scores, tested.costs))
    comparison = keys.comparison(name, "transferred", target.metric, *cost.numbers)
    return Cell(model, source, setting, target, _score(keys, name, target, score), comparison)


def _score(keys: Keys, model: str, target: Target, test: TTest) -> Score:
    return keys.score(model, target.metric, *np.clip([test.estimate, test.low, test.high], -1, 1))
