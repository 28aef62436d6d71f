"""Each data set as something to fit a representation on, and to test one on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.ratings.design import Predictions, scorable
from cogfit.fit.ratings.folds import HoldOut
from cogfit.fit.ratings.inference import evaluate
from cogfit.fit.ratings.scoring import grid_scores
from cogfit.models import Model, Setting, Task, World
from cogfit.models.predictions import predict
from cogfit.parallel import Workers
from cogfit.results import Keys
from cogfit.rsa.fitted import Choice
from cogfit.rsa.predictions import model_rdm
from cogfit.rsa.resampling import TTest, draw_counts, shared_counts
from cogfit.rsa.scores import resampled_scores
from cogfit.study.analyses.ratings.matching import Matched, RatingData
from cogfit.study.analyses.similarity.matching import Block
from cogfit.study.analyses.similarity.options import Options as SimilarityOptions
from cogfit.study.analyses.similarity.scoring import score_stratum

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

    task: Task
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

    def _values(self, candidate: Candidate, part: int = 0) -> Array:
        name, point = candidate
        return self.predictions[name][part][slice(None) if point is None else [point]]

    def _split(self, names: Sequence[str], scores: Array) -> list[Array]:
        return np.split(scores, np.cumsum([len(self.predictions[name][0]) for name in names])[:-1], axis=1)


class RatingTarget(Target):
    metric = "spearman"

    def __init__(self, keys: Keys, matched: Matched, rows: RatingData, hold_out: HoldOut) -> None:
        self.keys, self.task, self.predictions, self._hold_out = keys, matched.task, {}, hold_out
        self._parts, self.worlds = matched.parts, [part.world for part in matched.parts]
        responses = matched.responses(matched.trials(rows))
        self.kept = scorable(matched.design, responses)
        self._design, self._responses = matched.design.take(self.kept), responses.take(self.kept)

    def predict(self, model: Model, settings: Sequence[Setting]) -> list[Array]:
        return [predict(model, settings, self._parts)[:, self.kept]]

    def grids(self, names: Sequence[str], resamples: int, rng: np.random.Generator) -> list[Array]:
        blocks, responses = self._design.block_cases, self._responses
        weights, people = (
            np.ones((1 + resamples, len(self._design))),
            np.ones((1 + resamples, responses.people)),
        )
        people[1:] = draw_counts(responses.people, resamples, rng)
        for cases in blocks:
            weights[1:, cases] = draw_counts(len(cases), resamples, rng)
        means = responses.means(people)
        values = np.concatenate([self.predictions[name][0] for name in names])
        return self._split(
            names, grid_scores(values, blocks, np.where(np.isnan(means), means[0], means), weights)
        )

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

    def __init__(self, keys: Keys, blocks: Sequence[Block], options: SimilarityOptions) -> None:
        self.keys, self.predictions, self.metric = keys, {}, options.held_out_metric
        self._blocks, self._options = blocks, options
        self.worlds = [block.world for block in blocks if block.world]

    def predict(self, model: Model, settings: Sequence[Setting]) -> list[Array]:
        return [
            np.array([model_rdm(model.at(each), world, b.data.items, b.data.measure) for each in settings])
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
