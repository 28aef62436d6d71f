"""Typicality ratings and arguments, simulated from each model."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cogfit.analyses.gaps import LEADING
from cogfit.analyses.ratings.matching import RatingComparisonOptions, match, predictions
from cogfit.analyses.ratings.stratum import RatingStratum, corrected
from cogfit.analyses.recovery.experiment import (
    Experiment,
    Noise,
    Recovered,
    RecoveryOptions,
    SimulatedStudy,
    has_responses,
    opponents,
    powered,
    reused_people,
    verdicts,
    winners,
)
from cogfit.analyses.strata import strata
from cogfit.analyses.study import Study
from cogfit.arrays import Array, Indices
from cogfit.data.trials import Trials
from cogfit.errors import InputError
from cogfit.fit.ratings.design import Design, Folds, Predictions, Responses, scorable
from cogfit.fit.ratings.inference import evaluate
from cogfit.fit.ratings.scoring import Scores, score
from cogfit.models.scaled_normal import matched_noise, responses_to
from cogfit.results import Keys
from cogfit.stats.grids import best_point
from cogfit.stats.ranks import standard_scores


class RatingExperiment(Experiment):
    """The largest group and time of one data set."""

    over_items = True
    method = (
        "The winner was the model with the highest held-out Spearman correlation with the mean responses. "
        "Power used the analysis's own paired tests over people and cases, with Holm's correction."
    )

    def __init__(self, study: Study, data: Trials, options: RecoveryOptions) -> None:
        group, time, rows = max(reversed(strata(data)), key=lambda stratum: len(stratum[2]))
        matched = match(study, data)
        if (trials := matched.trials(rows)).empty:
            raise InputError("no block has enough cases with features")
        self.keys = Keys(analysis=matched.task.name, data=data.name, group=group, time=time)
        models, unavailable = predictions(
            study.altered(rdms=tuple(filter(has_responses, study.rdms))), matched
        )
        responses = matched.responses(trials)
        self._models, self._design = {model.name: model for model in models}, matched.design
        self._table = np.where(responses.rated.toarray() > 0, responses.values.toarray(), np.nan)
        self._hold_out = RatingComparisonOptions.of(study).hold_out
        self._resamples = min(options.resamples, study.resamples)
        self._noise = Noise.of(options, matched_noise(self._table[:, c] for c in self._design.block_cases))
        self.roles = {model.name: model.role for model in models}
        self.truths = [model.name for model in models if len(self._varied(model))]
        usual, self.challenger = [LEADING, *(model.name for model in study.models)], matched.task.challenger
        self.powered, self.listed = powered(self.truths, options, usual), responses.people
        self.noises, self.dropped = {data.name: self._noise}, [*matched.dropped, *unavailable]

    def _varied(self, model: Predictions) -> Indices:
        """The settings at which the model predicts some difference."""
        blocks = [standard_scores(model.values[:, cases]) for cases in self._design.block_cases]
        return np.flatnonzero(np.hstack(blocks).any(axis=1))

    def runs(self, truth: str, people: int, streams: Sequence[np.random.Generator]) -> list[SimulatedStudy]:
        table = self._table[reused_people(self.listed, people)]
        points = [int(rng.choice(self._varied(self._models[truth]))) for rng in streams]
        drawn = [self._simulated(truth, k, table, rng) for k, rng in zip(points, streams, strict=True)]
        if not (kept := scorable(self._design, drawn[0])).any():
            return [SimulatedStudy(()) for _ in streams]
        design, drawn = self._design.take(kept), [responses.take(kept) for responses in drawn]
        models = [model.take(kept) for model in self._models.values()]
        means = np.array([responses.means() for responses in drawn])
        scores = score(models, design, Folds.of(design, self._hold_out), means, np.ones((1, len(design))))
        fitted = [model.name for model in models if model.fitted]
        return [
            SimulatedStudy(
                winners(dict(zip(self.roles, scores.held_out[k].mean(axis=-1), strict=True)), fitted),
                self._verdicts(truth, models, design, drawn[k], rng) if truth in self.tested else {},
                self._recovered(truth, points[k], scores, k),
            )
            for k, rng in enumerate(streams)
        ]

    def _simulated(self, truth: str, point: int, table: Array, rng: np.random.Generator) -> Responses:
        values = np.empty(table.shape)
        for cases in self._design.block_cases:
            predicted = self._models[truth].values[point, cases]
            values[:, cases] = responses_to(predicted, table[:, cases], self._noise.sd, rng)
        return Responses(sparse.csr_array(np.nan_to_num(values)), sparse.csr_array(np.isfinite(values) * 1.0))

    def _verdicts(
        self,
        truth: str,
        models: Sequence[Predictions],
        design: Design,
        responses: Responses,
        rng: np.random.Generator,
    ) -> dict[str, int]:
        evaluation = evaluate(models, design, responses, self._resamples, rng, self._hold_out)
        stratum = RatingStratum(self.keys, evaluation, np.empty(0))
        others = opponents(self.roles, (model.name for model in models if model.fitted))
        return verdicts(truth, corrected(stratum.planned(by_block=False), [stratum]), others)

    def _recovered(self, truth: str, point: int, scores: Scores, run: int) -> list[Recovered]:
        settings = self._models[truth].settings
        best = settings[best_point(scores.grids[list(self.roles).index(truth)][run])]
        return [Recovered(name, true, best[name]) for name, true in settings[point].items()]
