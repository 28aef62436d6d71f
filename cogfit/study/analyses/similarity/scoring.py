"""Resampling the blocks of one group at one time together, and averaging over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from cogfit.parallel import Workers
from cogfit.results import Comparison, Keys, Score
from cogfit.results.rows import CEILINGS
from cogfit.rsa.bootstrap import Resamples, bootstrap, held_out_bootstrap
from cogfit.rsa.fitted import Choice
from cogfit.rsa.inference import Inference, mean_of_blocks
from cogfit.rsa.ranks import RANK_METRICS
from cogfit.rsa.resampling import defined_mean, shared_counts
from cogfit.rsa.scores import OF_MEANS, has_own_gaps
from cogfit.study.analyses.similarity.matching import Block
from cogfit.study.analyses.similarity.options import Options
from cogfit.study.significance import holm

STANDARD = ("pearson", "spearman", OF_MEANS)
HELD_OUT = "_held_out"


@dataclass(frozen=True, eq=False)
class Scored:
    """`names` labels the columns of `inference`: the models, then the ceilings."""

    names: tuple[str, ...]
    inference: Inference

    def only(self, names: Sequence[str]) -> Inference:
        columns, whole = [self.names.index(name) for name in names], self.inference
        return replace(whole, estimates=whole.estimates[:, columns], samples=whole.samples[..., columns])

    def rows(self, keys: Keys, metric: str) -> list[Score]:
        test = self.inference.scores()
        return [
            keys.score(name, metric, test.estimate[k], test.low[k], test.high[k])
            for k, name in enumerate(self.names)
            if np.isfinite(test.estimate[k])
        ]

    def comparisons(self, keys: Keys, metric: str, pairs: Sequence[tuple[str, str]]) -> list[Comparison]:
        test = self.inference.differences(*([self.names.index(pair[k]) for pair in pairs] for k in (0, 1)))
        return [
            keys.comparison(model, rival, metric, test.estimate[k], test.low[k], test.high[k], test.p[k])
            for k, (model, rival) in enumerate(pairs)
        ]


@dataclass(frozen=True, eq=False)
class Stratum:
    """One group at one time. `each` and `overall` hold each block's and the mean scores by metric."""

    keys: Keys
    blocks: Sequence[Block]
    resamples: Sequence[Resamples]
    each: Sequence[dict[str, Scored]]
    overall: dict[str, Scored]

    @property
    def roles(self) -> dict[str, str]:
        return {name: role for block in self.blocks for name, role in block.roles.items()}

    @property
    def fitted(self) -> set[str]:
        return {name for block in self.blocks for name in block.fitted}

    @property
    def held_out(self) -> str | None:
        """The name of the held-out metric, if any model was fitted."""
        return next((metric for metric in self.overall if metric.endswith(HELD_OUT)), None)

    def keys_of(self, block: Block) -> Keys:
        return self.keys.model_copy(update={"block": block.data.block or "all"})

    @cached_property
    def scores(self) -> list[Score]:
        parts = [(self.keys_of(block), each) for block, each in zip(self.blocks, self.each, strict=True)]
        parts = [(self.keys, self.overall), *(part for part in parts if part[0].block != "all")]
        return [row for keys, each in parts for metric in each for row in each[metric].rows(keys, metric)]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Paired tests on the mean over blocks, corrected within each family."""
        return [
            row
            for metric, scored in self.overall.items()
            for family in self._families(metric)
            for row in holm(scored.comparisons(self.keys, metric, family))
        ]

    def _families(self, metric: str) -> list[list[tuple[str, str]]]:
        """The theory against itself and its rivals; without the theory, every pair.

        Held-out scores ask two things: whether fitting improves the theory, and whether it beats rivals.
        """
        if metric == OF_MEANS:
            return []
        names, roles = self.overall[metric].names[:-2], self.roles
        ours = [name for name in names if roles[name] != "rival"] or list(names)
        against_rivals = [(name, rival) for name in ours for rival in names if rival not in ours]
        if metric != self.held_out:
            return [[*combinations(ours, 2), *against_rivals]]
        families = [(name, ours[0]) for name in ours[1:]], against_rivals
        return [[pair for pair in family if self.fitted.intersection(pair)] for family in families]


def score_stratum(
    keys: Keys,
    blocks: Sequence[Block],
    resamples: int,
    options: Options,
    rng: np.random.Generator,
    workers: Workers,
) -> Stratum:
    people = shared_counts([block.data.subjects for block in blocks], resamples, rng)
    items = shared_counts([block.data.items for block in blocks], resamples, rng)
    drawn = [
        Resamples(who if who.shape[1] > 1 else np.ones_like(who), what)
        for who, what in zip(people, items, strict=True)
    ]
    each = [
        _fixed(block, counts, options, workers) | _held_out(block, counts, options, rng, workers)
        for block, counts in zip(blocks, drawn, strict=True)
    ]
    overall = {}
    for metric in dict.fromkeys(metric for scores in each for metric in scores):
        holding = [
            (block, scores[metric]) for block, scores in zip(blocks, each, strict=True) if metric in scores
        ]
        overall[metric] = _mean(*zip(*holding, strict=True))
    return Stratum(keys, blocks, drawn, each, overall)


def _fixed(block: Block, resamples: Resamples, options: Options, workers: Workers) -> dict[str, Scored]:
    metrics = list(dict.fromkeys([*STANDARD, *options.metrics]))
    slow = [metric for metric in metrics if block.large and metric in RANK_METRICS]
    models = np.array(list(block.fixed.values()))
    found: dict[str, Inference] = {}
    for part, counts in (
        ([metric for metric in metrics if metric not in slow], resamples),
        (slow, resamples[:0]),
    ):
        if part:
            found |= bootstrap(
                models,
                block.data.values,
                part,
                counts,
                over=options.over,
                rank_ceilings=False,
                workers=workers,
            )
    return {metric: Scored((*block.fixed, *CEILINGS), found[metric]) for metric in metrics}


def fitting_data(block: Block, resamples: Resamples, options: Options) -> tuple[np.ndarray, Resamples]:
    """What models are fitted to. People who share too few pairs to be pooled in folds become one mean RDM."""
    values, fewer = block.data.values, resamples[: options.held_out_resamples]
    if has_own_gaps(values):
        return defined_mean(values)[None], Resamples(np.ones((len(fewer), 1)), fewer.items)
    return values, fewer


def _held_out(
    block: Block, resamples: Resamples, options: Options, rng: np.random.Generator, workers: Workers
) -> dict[str, Scored]:
    """Fixed models are scored on the same folds as the fitted ones, so that the two can be compared."""
    if not block.fitted:
        return {}
    models = {name: Choice(values[None]) for name, values in block.fixed.items()} | block.fitted
    values, counts = fitting_data(block, resamples, options)
    found = held_out_bootstrap(
        list(models.values()),
        values,
        options.held_out_metric,
        counts,
        rng,
        over=options.over,
        workers=workers,
    )
    return {options.held_out_metric + HELD_OUT: Scored((*models, *CEILINGS), found)}


def _mean(blocks: Sequence[Block], scores: Sequence[Scored]) -> Scored:
    """Of the models that every block has. If one block has no intervals, neither has the mean."""
    if len(scores) == 1:
        return scores[0]
    names = tuple(name for name in scores[0].names if all(name in each.names for each in scores))
    parts = [each.only(names) for each in scores]
    fewest = min(part.samples.shape[1] for part in parts)
    people = len({subject for block in blocks if len(block.data) > 1 for subject in block.data.subjects})
    items = len({item for block in blocks for item in block.data.items})
    return Scored(
        names, mean_of_blocks([replace(p, samples=p.samples[:, :fewest]) for p in parts], people, items)
    )
