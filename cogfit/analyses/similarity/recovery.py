"""RDMs simulated from each model of similarity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogfit.analyses.gaps import LEADING
from cogfit.analyses.recovery.experiment import (
    Experiment,
    Noise,
    Recovered,
    RecoveryOptions,
    SimulatedStudy,
    opponents,
    people_of,
    powered,
    recruited,
    verdicts,
    winners,
)
from cogfit.analyses.similarity.matching import Block, Matcher, SimilarityOptions
from cogfit.analyses.similarity.scoring import SimilarityStratum, fitting_data, score_stratum
from cogfit.analyses.strata import blocks_by_stratum
from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.data import RDMs
from cogfit.errors import InputError
from cogfit.models.scaled_normal import matched_noise, responses_to
from cogfit.parallel import SERIAL
from cogfit.results import Keys
from cogfit.rsa.fitted import fitted_weights
from cogfit.stats.ranks import standard_scores


def largest_stratum(blocks: Sequence[RDMs]) -> tuple[str, float, list[RDMs]]:
    """The group and time that have most RDMs, the last of them in a tie, and their blocks."""
    people = [
        (group, time, [part.by_subject() for part in parts])
        for group, time, parts in blocks_by_stratum(blocks)
    ]
    return max(reversed(people), key=lambda stratum: sum(map(len, stratum[2])))


def with_varied_values(rdms: RDMs) -> RDMs:
    """The same design, with values that matching will not set aside for being constant."""
    return replace(
        rdms, values=np.where(np.isnan(rdms.values), np.nan, 1.0 + np.arange(rdms.values.shape[1]))
    )


class SimilarityExperiment(Experiment):
    challenger = "feature_cosine"
    over_items = True
    method = (
        "The winner was the model with the highest mean correlation with people's RDMs, held out where any "
        "model was fitted. Power used the analysis's own paired tests over people and items, with Holm's "
        "correction. Parameters are those of the largest block."
    )

    def __init__(self, study: Study, rdms: Sequence[RDMs], options: RecoveryOptions) -> None:
        group, time, parts = largest_stratum(rdms)
        self.keys = Keys(analysis="similarity", data=rdms[0].name, group=group, time=time)
        chosen = SimilarityOptions.of(study)
        matcher = Matcher(study, chosen)
        blocks = list(filter(None, (matcher.block(with_varied_values(part)) for part in parts)))
        if not blocks:
            raise InputError(matcher.dropped[-1].reason)
        # Being `large` only spares the intervals of rank metrics, which no test here uses.
        self._blocks = [replace(block, world=None, kernels=[], large=True) for block in blocks]
        self._options = chosen.model_copy(update={"metrics": (), "link": "linear"})
        self._resamples = min(options.resamples, study.resamples)
        self._noise = Noise.of(options, matched_noise(part.values for part in parts))
        main = max(blocks, key=lambda block: block.pairs_used)
        self._main = blocks.index(main)
        self.roles = {name: role for name, role in main.roles.items() if all(name in b.roles for b in blocks)}
        self.truths = [name for name in self.roles if name in main.fixed or name in main.settings]
        usual = [LEADING, *(model.name for model in study.models)]
        self.powered = powered(self.truths, options, usual if LEADING in self.truths else self.truths[:2])
        self.listed = len(people_of([block.data for block in blocks]))
        self.noises, self.dropped = {rdms[0].name: self._noise}, list(dict.fromkeys(matcher.dropped))

    def runs(self, truth: str, people: int, streams: Sequence[np.random.Generator]) -> list[SimulatedStudy]:
        designs = recruited([block.data for block in self._blocks], people)
        return [self._run(truth, designs, rng) for rng in streams]

    def _run(self, truth: str, designs: Sequence[RDMs | None], rng: np.random.Generator) -> SimulatedStudy:
        place, blocks, points = rng.random(), {}, {}
        for k, (block, design) in enumerate(zip(self._blocks, designs, strict=True)):
            if design is not None:
                points[k], predicted = _prediction(block, truth, place)
                values = responses_to(predicted, design.values, self._noise.sd, rng)
                blocks[k] = replace(block, data=replace(design, values=values))
        resamples = self._resamples if truth in self.tested else 0
        stratum = score_stratum(self.keys, list(blocks.values()), resamples, self._options, rng, SERIAL)
        fitted = stratum.fitted.intersection(self.roles)
        scored = stratum.overall[(fitted and stratum.held_out) or "pearson"]
        scores = dict(zip(scored.names, scored.inference.estimates.mean(axis=0), strict=True))
        recovered = []
        if truth in fitted and self._main in blocks:
            recovered = self._recovered(truth, points[self._main], stratum, list(blocks).index(self._main))
        tests = (row for row in stratum.comparisons if row.metric != "spearman") if resamples else ()
        return SimulatedStudy(
            winners({name: scores[name] for name in self.roles}, fitted),
            verdicts(truth, tests, opponents(self.roles, fitted)),
            recovered,
        )

    def _recovered(self, truth: str, point: int, stratum: SimilarityStratum, number: int) -> list[Recovered]:
        block = stratum.blocks[number]
        values, drawn = fitting_data(block, stratum.resamples[number], self._options)
        whole, metric = drawn.whole(), self._options.held_out_metric
        weights = fitted_weights([block.fitted[truth]], values, metric, whole.items, whole.people)
        settings = block.settings[truth]
        return [
            Recovered(name, true, settings[weights.argmax()][name]) for name, true in settings[point].items()
        ]


def _prediction(block: Block, model: str, place: float) -> tuple[int, Array]:
    """The grid point `place` of the way through those that predict some difference, and its RDM."""
    if model in block.fixed:
        return 0, block.fixed[model]
    rdms = block.fitted[model].rdms
    varied = np.flatnonzero(standard_scores(rdms).any(axis=1))
    point = int(varied[int(place * len(varied))]) if len(varied) else 0
    return point, rdms[point]
