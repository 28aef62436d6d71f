"""Bringing triplets and every model of similarity onto the same trials, and scoring them there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from cogfit.analyses.gaps import LEADING
from cogfit.analyses.similarity.matching import Block, Matcher, SimilarityOptions
from cogfit.analyses.study import Study
from cogfit.arrays import Array, Indices, Mask
from cogfit.data import Features, RDMs, Triplets, match_labels
from cogfit.data.labels import sorted_labels
from cogfit.data.triplets import JOINED
from cogfit.errors import InputError
from cogfit.fit.triplets import LAPSES, Choices, HeldOut, TrialMeans, held_out, noise_ceiling
from cogfit.models.representations import Makeup
from cogfit.models.triplets import TripletTask
from cogfit.parallel import Workers
from cogfit.results import Comparison, Dropped, Keys, Parameter, Score
from cogfit.results.record import unmatched
from cogfit.results.rows import CEILINGS
from cogfit.rsa.fitted import Weighted, ramps
from cogfit.stats.grids import best_shares, grid_estimate
from cogfit.stats.intervals import holm
from cogfit.stats.units import Units

METRICS = ("log_likelihood", "accuracy")
FOLDS = 5
FEWEST_TRIALS = 20
MOST_TO_FIT = 100_000
"""With more trials than this, models that have grids are skipped."""
REPEATED, MOSTLY = "_repeated", 0.9
"""Unless this share of trials repeat a triplet, the ceiling has metrics of its own, with this ending."""


@dataclass(frozen=True, eq=False)
class TrialSet:
    """The `trials` that one feature table holds, and the models' similarities of their items."""

    block: Block
    task: TripletTask
    trials: Mask

    def candidates(self, model: str, chosen: Indices, link: str) -> list[Choices]:
        fitted = self.block.fitted.get(model)
        rdms = self.block.fixed[model][None] if fitted is None else fitted.rdms
        if isinstance(fitted, Weighted):
            return [Choices.of(self.task.predict(rdms), chosen)]
        return [Choices.of(_linked(self.task.predict(rdm), link), chosen) for rdm in rdms]


def _linked(alike: Array, link: str) -> Array:
    return ramps(alike.ravel()).reshape(-1, *alike.shape) if link == "monotone" else alike[None]


def matched(study: Study, data: Triplets, options: SimilarityOptions) -> tuple[list[TrialSet], list[Dropped]]:
    """A trial goes to a feature table that holds its three items: of several, the one with most trials."""
    sources: list[Features | RDMs] = [*study.features, *study.embeddings]
    sources += [rdms for rdms in study.rdms if rdms.kind == "model"]
    known = match_labels(data.items, [item for source in sources for item in source.items])
    if sources and not known.found and all(item.isdecimal() for item in data.items):
        raise InputError(
            f"{data.name!r} gives its items as numbers, such as {data.items[0]}, where {sources[0].name!r} "
            f"has names, such as {sources[0].items[0]!r}. Write the names, or map them with `aliases`."
        )
    left = np.ones(len(data), dtype=bool)
    held = {table: sorted_labels(set(data.items).intersection(table.items)) for table in study.features}
    counts = {table: TripletTask.match(data, items, left)[1].sum() for table, items in held.items()}
    tables: Sequence[Features | None] = sorted(
        (table for table in held if counts[table]), key=lambda table: -counts[table]
    )
    options = options.model_copy(update={"fitted": options.fitted and len(data) <= MOST_TO_FIT})
    parts, dropped = (
        [],
        unmatched(data.name, known, "any feature table, embedding or model RDM") if sources else [],
    )
    for table in tables or [None]:
        items = held[table] if table else known.found
        task, _ = TripletTask.match(data, items, left)
        if len(task.shown) < FEWEST_TRIALS:
            continue
        matcher = Matcher(study.altered(features=(table,) if table else ()), options)
        block = matcher.block(_design(task, items, data.name))
        dropped += [row for row in matcher.dropped if row.reason != "none of its pairs can be scored"]
        if block:
            task, trials = TripletTask.match(data, block.data.items, left)
            trials[trials] = np.isfinite(task.predict(block.data.values[0])).all(axis=0)
            if trials.sum() >= FEWEST_TRIALS and distinct(data.shown[trials]).max() >= FOLDS - 1:
                parts.append(TrialSet(block, *TripletTask.match(data, block.data.items, trials)))
                left &= ~trials
    if sources and left.any():
        reason = f"a score needs {FEWEST_TRIALS} trials of {FOLDS} triplets that one table tells apart"
        dropped.append(Dropped(data=data.name, what=f"{left.sum():,} of {len(data):,} trials", reason=reason))
    return parts, dropped


def _design(task: TripletTask, items: Sequence[str], name: str) -> RDMs:
    """The pairs that the trials need, with values that matching will not set aside for being constant."""
    values = np.full(len(items) * (len(items) - 1) // 2, np.nan)
    values[task.pairs] = task.pairs
    return RDMs(tuple(items), values, "similarity", name=name)


def distinct(shown: Indices) -> Indices:
    """Each trial's triplet, numbered from 0."""
    return np.unique(np.ravel_multi_index(tuple(shown.T), (shown.max() + 1,) * 3), return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class TripletStratum:
    """One group at one time. `chosen` covers all its trials, and `fits` has each part's models."""

    keys: Keys
    data: Triplets
    chosen: Indices
    parts: Sequence[TrialSet]
    options: SimilarityOptions
    fits: Sequence[dict[str, HeldOut]] = field(default_factory=list)

    @property
    def chance(self) -> dict[str, float]:
        answers = len(JOINED[self.data.task])
        return {"log_likelihood": -np.log(answers), "accuracy": 1 / answers}

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.fits[0] if all(name in each for each in self.fits)] if self.fits else []

    @property
    def roles(self) -> dict[str, str]:
        return {name: self.parts[0].block.roles[name] for name in self.names}

    @property
    def makeups(self) -> dict[str, Makeup]:
        return self.parts[0].block.makeups

    @property
    def fitted(self) -> list[str]:
        return [name for name in self.names if name in self.parts[0].block.fitted]

    @cached_property
    def used(self) -> Indices:
        """The trials that were scored, part by part; without models, all of them."""
        each = [np.flatnonzero(part.trials) for part in self.parts]
        return np.concatenate(each) if each else np.arange(len(self.data))

    @cached_property
    def repeated(self) -> Mask:
        """Which of those have a triplet that recurs. None, if too few do to give a ceiling."""
        triplets = distinct(self.data.shown[self.used])
        repeated = np.bincount(triplets)[triplets] > 1
        return repeated & (repeated.sum() >= FEWEST_TRIALS)

    @property
    def ceiling_ending(self) -> str:
        return "" if self.repeated.mean() >= MOSTLY else REPEATED

    @cached_property
    def means(self) -> dict[str, TrialMeans]:
        subsets: dict[str, Mask | slice] = {"": slice(None)}
        if self.repeated.any() and self.ceiling_ending:
            subsets[REPEATED] = self.repeated
        means = {}
        for metric in METRICS if self.names else ():
            scores = np.array(
                [np.concatenate([getattr(f[name], metric) for f in self.fits]) for name in self.names]
            )
            for ending, subset in subsets.items():
                trials = self.used[subset]
                units = self.data.people[trials], self.data.shown[trials]
                means[metric + ending] = TrialMeans.of(scores[:, subset], *units, self.options.over)
        return means

    @cached_property
    def scores(self) -> dict[tuple[str, str], Score]:
        """By metric and model."""
        rows = []
        for metric, means in self.means.items():
            test = means.test(np.eye(len(self.names)))
            bounds = (0, 1) if metric.startswith("accuracy") else (-np.inf, 0)
            numbers = np.clip([test.estimate, test.low, test.high], *bounds).T
            rows += [
                self.keys.score(name, metric, *each) for name, each in zip(self.names, numbers, strict=True)
            ]
        if len(trials := self.used[self.repeated]):
            ceilings = noise_ceiling(
                distinct(self.data.shown[trials]), self.chosen[trials], len(JOINED[self.data.task])
            )
            for metric, ceiling in ceilings.items():
                rows += [
                    self.keys.score(name, metric + self.ceiling_ending, bound)
                    for name, bound in zip(CEILINGS, ceiling, strict=True)
                ]
        return {(row.metric, row.model): row for row in rows}

    def best(self, names: Sequence[str]) -> str:
        return max(names, key=lambda name: round(self.scores[METRICS[0], name].estimate, 10))

    @property
    def kernels(self) -> list[str]:
        """The theory's fixed models; without features, the best of the others."""
        fixed = [name for name, role in self.roles.items() if role == "theory" and name not in self.fitted]
        return fixed or [self.best(self.names)]

    @property
    def rivals(self) -> list[str]:
        return [name for name, role in self.roles.items() if role == "rival" and name not in self.kernels]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The theory's fixed kernels against the rivals are one family, and the other tests a second."""
        if LEADING in self.names:
            deciding = [(name, rival) for name in self.kernels for rival in self.rivals]
            variants = [name for name in self.names if name not in (LEADING, *self.rivals)]
            others = [(name, LEADING) for name in variants]
            others += [
                (name, rival) for name in variants if name not in self.kernels for rival in self.rivals
            ]
        else:
            deciding, others = [(a, b) for k, a in enumerate(self.names) for b in self.names[k + 1 :]], []
        return [
            row
            for metric in METRICS
            for pairs in (deciding, others)
            if pairs
            for row in holm(self._compare(metric, pairs))
        ]

    def _compare(self, metric: str, pairs: Sequence[tuple[str, str]]) -> list[Comparison]:
        each, means = dict(zip(self.names, np.eye(len(self.names)), strict=True)), self.means[metric]
        test = means.test(np.array([each[model] - each[rival] for model, rival in pairs]))
        numbers = zip(test.estimate, test.low, test.high, test.p, strict=True)
        return [
            self.keys.comparison(*pair, metric, *found, means.dof)
            for pair, found in zip(pairs, numbers, strict=True)
        ]

    def parameters(self, resamples: int, rng: np.random.Generator) -> Iterator[Parameter]:
        """Each part's rates of lapses and best grid points."""
        for part, fits in zip(self.parts, self.fits, strict=True):
            table = part.block.world.table.name if part.block.world and len(self.parts) > 1 else "all"
            keys, chosen = self.keys.model_copy(update={"block": table}), self.chosen[part.trials]
            grids = {name: part.candidates(name, chosen, self.options.link) for name in part.block.settings}
            picked = self._resampled_choices(part, grids, fits, resamples, rng) if grids else {}
            for name, fit in fits.items():
                yield keys.fitted(
                    name, "lapse", fit.points[fit.best][-1] + LAPSES[0], note="a nuisance; no interval"
                )
                settings = part.block.settings.get(name, [{}])
                for parameter in settings[0]:
                    e = grid_estimate(
                        parameter, np.array([each[parameter] for each in settings]), picked[name]
                    )
                    yield keys.fitted(
                        name, parameter, e.best, e.low, e.high, identified=not e.doubt, note=e.doubt
                    )

    def _resampled_choices(
        self,
        part: TrialSet,
        grids: dict[str, list[Choices]],
        fits: dict[str, HeldOut],
        resamples: int,
        rng: np.random.Generator,
    ) -> dict[str, Mask]:
        """The best settings (1 + resamples, settings), with people and items drawn and the gains kept."""
        people = np.unique(self.data.people[part.trials], return_inverse=True)[1]
        who, what = (
            np.vstack([np.ones(count), Units.each(count).bootstrap(resamples, rng)])
            for count in (people.max() + 1, part.task.items)
        )
        scores = np.array(
            [
                c.log_likelihoods(x)
                for name in grids
                for c, x in zip(grids[name], fits[name].points, strict=True)
            ]
        )
        totals = np.array(
            [scores @ (p[people] * i[part.task.shown.T].prod(axis=0)) for p, i in zip(who, what, strict=True)]
        )
        edges = np.cumsum([len(each) for each in grids.values()])[:-1]
        return {
            name: best_shares(each.round(4)) > 0
            for name, each in zip(grids, np.split(totals, edges, axis=1), strict=True)
        }


def score_stratum(
    keys: Keys,
    data: Triplets,
    chosen: Indices,
    parts: Sequence[TrialSet],
    options: SimilarityOptions,
    rng: np.random.Generator,
    workers: Workers,
) -> TripletStratum:
    """All the trials of one triplet are in one fold."""
    fits = []
    for part in parts:
        triplets = distinct(part.task.shown)
        folds = Units.each(triplets.max() + 1).folds(FOLDS, rng)[triplets]
        names = list(part.block.roles)
        found = workers.map(
            partial(_fit, part, chosen[part.trials], folds, options.link), names, "Fitting choices"
        )
        fits.append(dict(zip(names, found, strict=True)))
    return TripletStratum(keys, data, chosen, parts, options, fits)


def _fit(part: TrialSet, chosen: Indices, folds: Indices, link: str, model: str) -> HeldOut:
    return held_out(part.candidates(model, chosen, link), folds)
