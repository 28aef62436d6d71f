"""Held-out scores, with intervals and paired tests over people and cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from cogfit.arrays import Array, Indices, Mask
from cogfit.fit.ratings.design import Design, Folds, HoldOut, Predictions, Responses, codes_of
from cogfit.fit.ratings.scoring import Scores, grid_scores, held_out_ranks, score
from cogfit.parallel import SERIAL, Workers
from cogfit.stats.grids import GridEstimate, best_point, best_settings, grid_estimate
from cogfit.stats.intervals import TTest, dual_variance, sample_variance, t_test
from cogfit.stats.units import Units

CHUNK = 250
CHUNK_CELLS = 1_000_000
SHRINK = 0.95
"""Scores are multiplied by this before Fisher's z, since resamples of a few cases can reach ρ = 1."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Every model scored on one set of responses.

    `samples` has shape (ways, resamples, models, blocks). The ways are resampling cases and then, if there
    are several people, resampling both and resampling people. `optima[model]` marks the best settings of
    each widest resample, (resamples, settings). Results have a column for each block, then their mean.
    """

    models: tuple[Predictions, ...]
    design: Design
    responses: Responses
    folds: Folds
    observed: Scores
    samples: Array
    optima: tuple[Mask, ...]

    @cached_property
    def held_out(self) -> Array:
        """Held-out predictions as standard ranks within blocks, of shape (models, cases)."""
        blocks, ones = self.design.block_cases, np.ones((1, len(self.design)))
        chosen = zip(self.models, self.observed.choices, strict=True)
        return np.concatenate([held_out_ranks(model, blocks, self.folds, c, ones) for model, c in chosen])

    def scores(self) -> TTest:
        """ρ of shape (models, blocks + 1), with intervals that are symmetric in Fisher's z."""
        rho, samples = _with_mean(self.observed.held_out[0]), _with_mean(self.samples)
        variance, dof = self._variance(np.arctanh(SHRINK * samples), np.eye(len(rho)), _slope(rho))
        z = t_test(np.arctanh(SHRINK * rho), variance, dof)
        low, high = (np.clip(np.tanh(edge) / SHRINK, -1, 1) for edge in (z.low, z.high))
        steady = ~(variance > 1e-18)  # as when a few cases are in perfect order: no ground for certainty
        return TTest(rho, *(np.where(steady, np.nan, x) for x in (low, high, z.p)))

    def differences(self, pairs: Sequence[tuple[int, int]]) -> TTest:
        """The first model's ρ less the second's, of shape (pairs, blocks + 1)."""
        each = np.eye(len(self.models))
        contrasts = np.array([each[first] - each[second] for first, second in pairs])
        estimate, samples = (_with_mean(contrasts @ rho) for rho in (self.observed.held_out[0], self.samples))
        variance, dof = self._variance(samples, contrasts)
        return t_test(
            estimate, np.where((variance > 1e-18) | (np.abs(estimate) < 1e-9), variance, np.nan), dof
        )

    def _variance(self, samples: Array, contrasts: Array, slope: Array | float = 1.0) -> tuple[Array, Array]:
        """The variance and degrees of freedom of a function, with this `slope`, of contrasts of scores."""
        by_cases, *by_others = (sample_variance(way) for way in samples)
        blocks = self.design.block_cases
        sizes = np.array([len(cases) for cases in blocks])
        size, dof = np.append(sizes, sizes.mean()), np.append(sizes - 1.0, (sizes - 1).sum())
        variance = by_cases * size / (size - 1)
        if by_others:
            people = np.append([self.responses.people_in(cases) for cases in blocks], self.responses.people)
            dual = dual_variance(by_others[1], by_cases, by_others[0], np.maximum(people, 2), size)  # type: ignore[arg-type]
            variance = np.maximum(variance, dual)
            dof = np.where(people > 1, np.minimum(dof, people - 1), dof)
        shared, items = self._shared(contrasts)
        dof = np.where(shared > 0, np.minimum(dof, np.maximum(items - 1, 1)), dof)
        return variance + shared * slope**2, dof

    @cached_property
    def _influences(self) -> Array:
        return influences(self.held_out, self.responses.means(), self.design)

    @cached_property
    def _incidence(self) -> sparse.csr_array:
        return incidence(self.design)

    def _shared(self, contrasts: Array) -> tuple[Array, Array]:
        """The variance from items that recur, and how many items each column rests on."""
        names, blocks = self._incidence, self.design.block_cases
        if not names.shape[0]:
            return np.zeros(len(blocks) + 1), np.full(len(blocks) + 1, np.inf)
        psi = self._influences @ contrasts.T
        member = np.eye(len(blocks))[codes_of(self.design.blocks)]
        shared = [shared_variance(psi[cases], names[:, cases], np.ones((len(cases), 1))) for cases in blocks]
        shared.append(shared_variance(psi / len(blocks), names, member))
        return np.transpose(shared), np.array(
            [self._items(cases) for cases in (*blocks, np.concatenate(blocks))]
        )

    def _items(self, cases: Indices) -> int:
        return len({item for case in cases for item in self.design.items[case]})


def _slope(rho: Array) -> Array:
    return SHRINK / (1 - (SHRINK * rho) ** 2)


def _with_mean(scores: Array) -> Array:
    return np.concatenate([scores, scores.mean(axis=-1, keepdims=True)], axis=-1)


def evaluate(
    models: Sequence[Predictions],
    design: Design,
    responses: Responses,
    resamples: int,
    rng: np.random.Generator,
    hold_out: HoldOut = "blocks",
    workers: Workers = SERIAL,
) -> Evaluation:
    """Score the models, choosing their settings afresh in every resample. All cases must be `scorable`."""
    folds = Folds.of(design, hold_out)
    observed = score(models, design, folds, responses.means()[None], np.ones((1, len(design))))
    chunk = int(np.clip(CHUNK_CELLS // max(len(design), responses.people), 1, CHUNK))
    sizes = [min(chunk, resamples - start) for start in range(0, resamples, chunk)]
    tasks = list(zip(sizes, rng.spawn(len(sizes)), strict=True))
    chunks = workers.map(partial(_resample, models, design, responses, folds), tasks, "ratings")
    samples = np.concatenate([held_out for held_out, _ in chunks], axis=1)
    samples = np.where(np.isnan(samples), observed.held_out, samples)
    optima = tuple(map(np.concatenate, zip(*(best for _, best in chunks), strict=True)))
    return Evaluation(tuple(models), design, responses, folds, observed, samples, optima)


def _resample(
    models: Sequence[Predictions],
    design: Design,
    responses: Responses,
    folds: Folds,
    task: tuple[int, np.random.Generator],
) -> tuple[Array, list[Mask]]:
    """Cases are drawn within blocks. A case that none of the drawn people rated keeps its mean."""
    count, rng = task
    weights = design.units.bootstrap(count, rng)
    means = [np.broadcast_to(responses.means(), weights.shape)]
    if responses.people > 1:
        drawn = responses.means(Units.each(responses.people).bootstrap(count, rng))
        means.append(np.where(np.isnan(drawn), means[0], drawn))
    scores = score(models, design, folds, np.array(means), weights)
    held_out = [*scores.held_out]
    if responses.people > 1:
        held_out.append(score(models, design, folds, means[1], np.ones((1, len(design)))).held_out)
    return np.array(held_out), [best_settings(grid[-1]) > 0 for grid in scores.grids]


# The variance that resampling cases misses, because cases that name one item err together.


FIXED_SHARE = 0.5
"""An item in more than this share of a block's cases is part of the design, not a sample of items."""
BATCH = 256


def influences(predicted: Array, means: Array, design: Design) -> Array:
    """ψ of shape (cases, models): how far its block's ρ falls when a case is left out, less the block's mean.

    `predicted` has shape (models, cases).
    """
    psi = np.zeros(predicted.shape[::-1])
    for cases in design.block_cases:
        samples = Units.each(len(cases)).jackknife(BATCH)
        rho = [grid_scores(predicted[:, cases], [np.arange(len(cases))], means[cases], w) for w in samples]
        psi[cases] = -np.nan_to_num(np.concatenate(rho)[..., 0])
        psi[cases] = (psi[cases] - psi[cases].mean(axis=0)) * (1 - 1 / len(cases))
    return psi


def incidence(design: Design) -> sparse.csr_array:
    """1 where a case names an item, of shape (items, cases), for the sampled items that recur."""
    sizes = Counter(design.blocks)
    named = [(item, block, k) for k, block in enumerate(design.blocks) for item in design.items[k]]
    within = Counter((item, block) for item, block, _ in named)
    named = [entry for entry in named if within[entry[:2]] <= FIXED_SHARE * sizes[entry[1]]]
    overall = Counter(item for item, _, _ in named)
    named = [entry for entry in named if overall[entry[0]] > 1]
    rows = codes_of([item for item, _, _ in named])
    shape = (len(set(rows)), len(design))
    return sparse.csr_array((np.ones(len(named)), (rows, [k for _, _, k in named])), shape=shape)


def shared_variance(psi: Array, names: sparse.csr_array, blocks: Array) -> Array:
    """Σ ψ_a ψ_b over pairs of different cases that name one item, if positive: shape (columns,).

    `psi` has shape (cases, columns), `names` (items, cases) and `blocks` (cases, blocks). Because ψ sums to
    zero in each block, the sum over an item in a share f of its blocks' cases is too small by about 1 − f,
    which is undone as in the jackknife.
    """
    counts = names @ blocks
    total = counts.sum(axis=1)
    share = (counts**2 / blocks.sum(axis=0)).sum(axis=1) / np.maximum(total, 1)
    rest = (1 - share)[:, None]
    return np.maximum((((names @ psi) ** 2 / rest - names @ psi**2) / rest).sum(axis=0), 0)


def best_setting(evaluation: Evaluation, model: int) -> int:
    """The setting that scores best on all the data."""
    return best_point(evaluation.observed.grids[model][0])


def grid_estimates(evaluation: Evaluation, model: int) -> list[GridEstimate]:
    """One for each parameter that has several values."""
    settings = evaluation.models[model].settings
    chosen = np.vstack([best_settings(evaluation.observed.grids[model][0]) > 0, evaluation.optima[model]])
    grids = {name: np.array([setting[name] for setting in settings]) for name in settings[0]}
    return [grid_estimate(name, grid, chosen) for name, grid in grids.items() if len(set(grid)) > 1]
