"""Resampling the blocks of one group at one time together: their scores, and the fitted parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from cogfit.analyses.similarity.matching import FEWEST_TO_FIT, Block, SimilarityOptions
from cogfit.arrays import Array, Mask
from cogfit.models import World
from cogfit.models.network import group_name
from cogfit.models.representations import Makeup
from cogfit.parallel import Workers
from cogfit.results import Comparison, Keys, Parameter, Score
from cogfit.results.rows import CEILINGS
from cogfit.rsa.bootstrap import BATCH, Inference, Resamples, bootstrap, held_out_bootstrap, mean_of_blocks
from cogfit.rsa.fitted import TIED, Choice, Fitted, Linked, fitted_weights, rows_of
from cogfit.rsa.predictions import mode_groups, on_shared_pairs
from cogfit.rsa.ranks import RANK_METRICS
from cogfit.rsa.scores import OF_MEANS, has_own_gaps
from cogfit.stats.grids import grid_estimate
from cogfit.stats.intervals import LEVEL, TTest, defined_mean, holm
from cogfit.stats.ranks import standardized
from cogfit.stats.units import shared_counts

STANDARD = ("pearson", "spearman", OF_MEANS)
HELD_OUT, LINKED = "_held_out", "_linked"


@dataclass(frozen=True, eq=False)
class Scored:
    """`names` labels the columns of `inference`: the models, then the ceilings."""

    names: tuple[str, ...]
    inference: Inference

    def only(self, names: Sequence[str]) -> Inference:
        columns, whole = [self.names.index(name) for name in names], self.inference
        return replace(whole, estimates=whole.estimates[:, columns], samples=whole.samples[..., columns])

    @cached_property
    def _test(self) -> TTest:
        return self.inference.scores()

    def rows(self, keys: Keys, metric: str) -> list[Score]:
        test = self._test
        return [
            keys.score(name, metric, test.estimate[k], test.low[k], test.high[k])
            for k, name in enumerate(self.names)
            if np.isfinite(test.estimate[k])
        ]

    def comparisons(self, keys: Keys, metric: str, pairs: Sequence[tuple[str, str]]) -> list[Comparison]:
        test = self.inference.differences(*([self.names.index(pair[k]) for pair in pairs] for k in (0, 1)))
        return [
            keys.comparison(
                model,
                rival,
                metric,
                test.estimate[k],
                test.low[k],
                test.high[k],
                test.p[k],
                self.inference.dof,
            )
            for k, (model, rival) in enumerate(pairs)
        ]


@dataclass(frozen=True, eq=False)
class SimilarityStratum:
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

    @property
    def linked(self) -> str | None:
        """The name of the metric with a fitted link, if there is one."""
        return next((metric for metric in self.overall if metric.endswith(LINKED)), None)

    @property
    def makeups(self) -> dict[str, Makeup]:
        return {name: makeup for block in self.blocks for name, makeup in block.makeups.items()}

    @cached_property
    def means(self) -> dict[str, list[Score]]:
        """The rows of the mean over blocks, by metric."""
        return {metric: scored.rows(self.keys, metric) for metric, scored in self.overall.items()}

    def keys_of(self, block: Block) -> Keys:
        return self.keys.model_copy(update={"block": block.data.block or "all"})

    @cached_property
    def scores(self) -> list[Score]:
        parts = [(self.keys_of(block), each) for block, each in zip(self.blocks, self.each, strict=True)]
        by_block = (
            each[metric].rows(keys, metric) for keys, each in parts if keys.block != "all" for metric in each
        )
        return [row for rows in (*self.means.values(), *by_block) for row in rows]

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

        Held-out scores ask two things: whether fitting improves the theory, and whether it beats rivals. The
        theory's fixed kernels, which the verdict is about, have a family apart from its other forms.
        """
        if metric == OF_MEANS:
            return []
        names, roles, fitted = self.overall[metric].names[:-2], self.roles, self.fitted
        ours = [name for name in names if roles[name] != "rival"] or list(names)
        tests = [(name, rival) for name in ours for rival in names if rival not in ours]
        improved = [(name, ours[0]) for name in ours[1:] if name in fitted]
        if metric == self.held_out:
            tests = [pair for pair in tests if fitted.intersection(pair)]
        else:
            tests = [*combinations([name for name in ours if name not in fitted], 2), *tests]
        variants = {name for name in ours if name in fitted or roles[name] == "extension"}
        return [
            improved,
            *([pair for pair in tests if variants.isdisjoint(pair) == side] for side in (True, False)),
        ]


def score_stratum(
    keys: Keys,
    blocks: Sequence[Block],
    resamples: int,
    options: SimilarityOptions,
    rng: np.random.Generator,
    workers: Workers,
) -> SimilarityStratum:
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
    return SimilarityStratum(keys, blocks, drawn, each, overall)


def _fixed(
    block: Block, resamples: Resamples, options: SimilarityOptions, workers: Workers
) -> dict[str, Scored]:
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


def fitting_data(
    block: Block, resamples: Resamples, options: SimilarityOptions
) -> tuple[np.ndarray, Resamples]:
    """What models are fitted to: the pairs that people share or, if those are too few, one mean RDM."""
    values, fewer = on_shared_pairs(block.data.values), resamples[: options.held_out_resamples]
    if has_own_gaps(values):
        return defined_mean(values)[None], Resamples(np.ones((len(fewer), 1)), fewer.items)
    return values, fewer


def _held_out(
    block: Block, resamples: Resamples, options: SimilarityOptions, rng: np.random.Generator, workers: Workers
) -> dict[str, Scored]:
    """Fixed models are scored on the same folds as the fitted ones, so that the two can be compared."""
    fixed = {name: Choice(values[None]) for name, values in block.fixed.items()}
    sets: dict[str, dict[str, Fitted]] = {HELD_OUT: fixed | block.fitted} if block.fitted else {}
    if options.link == "monotone" and not block.large and len(block.data.items) >= FEWEST_TO_FIT:
        every = (fixed | block.fitted).items()
        sets[LINKED] = {name: Linked.of(model.rdms) for name, model in every if isinstance(model, Choice)}
    scored = {}
    for ending, models in sets.items():
        (values, counts), metric = fitting_data(block, resamples, options), options.held_out_metric
        found = held_out_bootstrap(
            list(models.values()), values, metric, counts, rng, over=options.over, workers=workers
        )
        scored[metric + ending] = Scored((*models, *CEILINGS), found)
    return scored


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


TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
NO_FIT = "the model's held-out score cannot be told from 0"


def fit_block(
    stratum: SimilarityStratum, number: int, options: SimilarityOptions
) -> tuple[list[Parameter], pd.DataFrame]:
    """The parameters that are chosen from grids, and a table of the weights of the modes."""
    block = stratum.blocks[number]
    keys = stratum.keys_of(block)
    rows: list[Parameter] = []
    table = pd.DataFrame()
    if not block.fitted:
        return rows, table
    metric = options.held_out_metric + HELD_OUT
    fitting = {row.model for row in stratum.each[number][metric].rows(keys, metric) if row.ci_low > 0}
    scored = np.isfinite(block.data.values).any(0)
    for name, weights in _refits(block, stratum.resamples[number], options).items():
        if name not in block.settings and block.world:
            table = _mode_shares(block.world, weights)
        elif name not in fitting:
            rows += [
                keys.fitted(name, p, math.nan, identified=False, note=NO_FIT) for p in block.settings[name][0]
            ]
        else:
            chosen = _alike(block.fitted[name].rdms[:, scored])[weights.argmax(1)]
            for parameter, grid in pd.DataFrame(block.settings[name]).items():
                fit = grid_estimate(str(parameter), grid.to_numpy(), chosen)
                numbers = fit.best, fit.low, fit.high
                rows.append(keys.fitted(name, fit.name, *numbers, identified=not fit.doubt, note=fit.doubt))
    return rows, table


def _refits(block: Block, resamples: Resamples, options: SimilarityOptions) -> dict[str, Array]:
    """Each model's weights (1 + resamples, its RDMs): on the whole data, then on each resample."""
    values, drawn = fitting_data(block, resamples, options)
    counts = drawn.whole(len(drawn) + 1)
    if options.over != "items":
        counts.people[1:] = drawn.people
    if options.over != "people" or len(values) == 1:
        counts.items[1:] = drawn.items
    models = list(block.fitted.values())
    batches = counts.batches(BATCH, rows_of(models)[-1].stop)
    weights = np.concatenate(
        [fitted_weights(models, values, options.held_out_metric, b.items, b.people) for b in batches]
    )
    return {name: weights[:, rows] for name, rows in zip(block.fitted, rows_of(models), strict=True)}


def _alike(rdms: Array) -> Mask:
    """Which candidates make the same prediction, up to scale and offset."""
    unit = standardized(rdms)
    return (unit @ unit.T > 1 - TIED) | np.eye(len(rdms), dtype=bool)


def _mode_shares(world: World, weights: Array) -> pd.DataFrame:
    labels = [group_name(group) for group in mode_groups(world)]
    totals = weights.sum(1, keepdims=True)
    shares = weights / np.where(totals > 0, totals, 1)
    low, high = np.quantile(shares, TAILS, axis=0)
    return pd.DataFrame({"modes": labels, "weight": shares[0], "ci_low": low, "ci_high": high})
