"""Choices among three items, simulated from each model of similarity."""

from collections.abc import Sequence

import numpy as np

from cogfit.analyses.gaps import LEADING
from cogfit.analyses.recovery.experiment import (
    Experiment,
    Recovered,
    RecoveryOptions,
    SimulatedStudy,
    opponents,
    powered,
    recruited,
    verdicts,
    winners,
)
from cogfit.analyses.similarity.matching import SimilarityOptions
from cogfit.analyses.strata import strata
from cogfit.analyses.study import Study
from cogfit.analyses.triplets.scoring import METRICS, TrialSet, matched, score_stratum
from cogfit.data import Triplets
from cogfit.errors import InputError
from cogfit.fit.triplets import LAPSES, Choices
from cogfit.models.triplets import TripletTask
from cogfit.parallel import SERIAL
from cogfit.results import Keys


class TripletExperiment(Experiment):
    """The largest group and time of one data set, on the feature table that holds most of its trials."""

    challenger = "feature_cosine"
    over_items = True
    responses = "choices drawn with the gain and lapses of the model that fits the real ones best"
    method = (
        "The winner was the model with the highest held-out log likelihood. Power used the analysis's own "
        "paired tests over people and items, with Holm's correction."
    )

    def __init__(self, study: Study, data: Triplets, options: RecoveryOptions) -> None:
        group, time, rows = max(reversed(strata(data)), key=lambda stratum: len(stratum[2]))
        self.keys = Keys(analysis="triplets", data=data.name, group=group, time=time)
        self._options = SimilarityOptions.of(study).model_copy(update={"link": "linear"})
        parts, self.dropped = matched(study, rows, self._options)
        if not parts:
            raise InputError("no model holds the items of enough trials")
        self._block, self._data = parts[0].block, rows.take(parts[0].trials)
        fits = [parts[0].candidates(name, self._data.chosen, "linear")[0].fit() for name in self._block.fixed]
        self._gain, self._lapse = max(fits, key=lambda fit: fit[1])[0] + [0, LAPSES[0]]
        self.roles, self.noises, self.listed = self._block.roles, {}, max(len(self._data.subjects), 1)
        self.truths = [
            name for name in self.roles if name in self._block.fixed or name in self._block.settings
        ]
        usual = [LEADING, *(model.name for model in study.models)]
        self.powered = powered(self.truths, options, usual if LEADING in self.truths else self.truths[:2])

    def runs(self, truth: str, people: int, streams: Sequence[np.random.Generator]) -> list[SimulatedStudy]:
        (design,) = recruited([self._data], people)
        assert design is not None
        part = TrialSet(
            self._block, *TripletTask.match(design, self._block.data.items, np.ones(len(design), bool))
        )
        return [self._run(truth, design, part, rng) for rng in streams]

    def _run(self, truth: str, design: Triplets, part: TrialSet, rng: np.random.Generator) -> SimulatedStudy:
        settings = self._block.settings.get(truth, [{}])
        point = int(rng.integers(len(settings)))
        alike = part.task.predict(
            self._block.fitted[truth].rdms[point] if settings[0] else self._block.fixed[truth]
        )
        rule = {"gain": self._gain / Choices.of(alike[None], design.chosen).scales[0], "lapse": self._lapse}
        chosen = part.task.likelihood.simulate(
            alike - alike.max(axis=0), rule | {"chance": 1 / len(alike)}, rng
        )
        stratum = score_stratum(self.keys, design, chosen, [part], self._options, rng, SERIAL)
        tests = (
            [row for row in stratum.comparisons if row.metric == METRICS[0]] if truth in self.tested else []
        )
        best = settings[stratum.fits[0][truth].best]
        return SimulatedStudy(
            winners({name: stratum.scores[METRICS[0], name].estimate for name in self.roles}, stratum.fitted),
            verdicts(truth, tests, opponents(self.roles, stratum.fitted)),
            [Recovered(name, true, best[name]) for name, true in settings[point].items()],
        )
