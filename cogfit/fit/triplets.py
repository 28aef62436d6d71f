"""Choices from similarities: P(answer) = (1 − lapse)·softmax(w·u) + lapse/K, with weights w ≥ 0.

u (components, answers, trials) is how alike each answer's pair is. With one component, w is a gain.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from cogfit.arrays import Array, Indices
from cogfit.stats.intervals import TTest, t_test
from cogfit.stats.nonnegative import least_squares

LAPSES = (1e-3, 0.9)
PRIOR_SD = 30.0
"""Of each weight, for components with differences of unit size. It keeps faultless choices' gain finite."""
SETTLED, MOST_STEPS = 1e-2, 60
"""A fit ends when a step gains less than this many nats in all."""


@dataclass(frozen=True, eq=False)
class Choices:
    """`leads` (components, answers − 1, trials): how much more alike the pairs not chosen are, in `scales`.

    A point x holds the weights, and then the lapse less its least value.
    """

    leads: Array
    scales: Array

    @classmethod
    def of(cls, alike: Array, chosen: Indices) -> Self:
        answers, trials = alike.shape[1:]
        order = (chosen + np.arange(answers)[:, None]) % answers
        ordered = alike[:, order, np.arange(trials)]
        scales = np.sqrt(2 * alike.var(axis=1).mean(axis=-1))
        scales = np.where(scales > 0, scales, 1)
        return cls((ordered[:, 1:] - ordered[:, :1]) / scales[:, None, None], scales)

    def take(self, trials: np.ndarray) -> Self:
        return type(self)(self.leads.compress(trials, axis=-1), self.scales)

    def _lead(self, x: Array) -> Array:
        return (x[:-1] @ self.leads.reshape(len(self.leads), -1)).reshape(self.leads.shape[1:])

    def _probabilities(self, x: Array) -> tuple[Array, Array, Array]:
        """Of the answer given; of it without lapses; and the odds of each other answer against it."""
        odds = np.exp(np.minimum(self._lead(x), 50))
        attentive, lapse = 1 / (1 + odds.sum(axis=0)), x[-1] + LAPSES[0]
        return (1 - lapse) * attentive + lapse / (len(odds) + 1), attentive, odds

    def log_likelihoods(self, x: Array) -> Array:
        return np.log(self._probabilities(x)[0])

    def accuracies(self, x: Array) -> Array:
        """1 where the answer given is the model's first. Ties share the credit. The gain plays no part."""
        lead = self.leads[0] if len(self.leads) == 1 else self._lead(x)
        return (lead.max(axis=0) <= 1e-12) / (1 + (np.abs(lead) <= 1e-12).sum(axis=0))

    def fit(self, start: Array | None = None) -> tuple[Array, float]:
        """The best point and its log posterior, by scoring steps (Berndt et al. 1974) within the bounds."""
        count = len(self.leads)
        x = np.append(np.full(count, 1 / count), 0.05) if start is None else start
        precisions = np.append(np.full(count, PRIOR_SD**-2), 1.0)

        def evaluated(x: Array) -> tuple[float, tuple[Array, Array, Array]]:
            parts = self._probabilities(x)
            return float(np.log(parts[0]).sum() - precisions @ x**2 / 2), parts

        best, parts = evaluated(x)
        for _ in range(MOST_STEPS):
            slopes = self._slopes(x, *parts)
            gradient, information = (
                slopes.sum(axis=1) - precisions * x,
                slopes @ slopes.T + np.diag(precisions),
            )
            step = _bounded_step(x, gradient, information)
            if gradient @ step < SETTLED:
                break
            for share in 0.5 ** np.arange(20):
                if (trial := evaluated(x + share * step))[0] > best:
                    x, (best, parts) = x + share * step, trial
                    break
            else:
                break
        return x, best

    def _slopes(self, x: Array, p: Array, attentive: Array, odds: Array) -> Array:
        """d ln p / dx, of shape (components + 1, trials)."""
        by_weights = np.einsum("kan,an->kn", self.leads, odds) * (attentive**2 / p * (x[-1] + LAPSES[0] - 1))
        return np.vstack([by_weights, (1 / (len(odds) + 1) - attentive) / p])


def _bounded_step(x: Array, gradient: Array, information: Array) -> Array:
    """Newton's step, to the best point within the bounds."""
    target = x + np.linalg.solve(information, gradient)
    if (target < 0).any():
        scales = information.diagonal() ** -0.5
        target = (
            least_squares(information * np.outer(scales, scales), (gradient + information @ x) * scales)
            * scales
        )
    room = LAPSES[1] - LAPSES[0] - x[-1]
    return (target - x) * (room / (target[-1] - x[-1]) if target[-1] - x[-1] > room else 1)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One model's held-out `log_likelihood` and `accuracy` on each trial, and each candidate's fit to all."""

    log_likelihood: Array
    accuracy: Array
    points: list[Array]
    best: int


def held_out(candidates: list[Choices], folds: Indices) -> HeldOut:
    """Each fold is predicted by the candidate, weights and lapse that do best on the other folds."""
    whole = [each.fit() for each in candidates]
    log_likelihood, accuracy = np.empty((2, len(folds)))
    for fold in np.unique(folds):
        test = folds == fold
        fits = [each.take(~test).fit(x) for each, (x, _) in zip(candidates, whole, strict=True)]
        best = _best(fits)
        unseen, x = candidates[best].take(test), fits[best][0]
        log_likelihood[test], accuracy[test] = unseen.log_likelihoods(x), unseen.accuracies(x)
    return HeldOut(log_likelihood, accuracy, [x for x, _ in whole], _best(whole))


def _best(fits: list[tuple[Array, float]]) -> int:
    return int(np.argmax(np.round([score for _, score in fits], 6)))


SMOOTHING = np.geomspace(0.05, 200, 25)


def noise_ceiling(triplets: Indices, chosen: Indices, answers: int) -> dict[str, tuple[float, float]]:
    """The lower and upper bound of each score, for trials whose `triplets` (numbered from 0) all repeat.

    The lower predicts each answer from the other answers to its triplet, with their counts smoothed as suits
    them best. The upper predicts it from them all, itself included.
    """
    counts = np.zeros((triplets.max() + 1, answers))
    np.add.at(counts, (triplets, chosen), 1)
    totals = counts.sum(axis=1, keepdims=True)

    def mean(values: Array) -> float:
        return float((counts * values).sum() / len(triplets))

    others = counts[:, None, :] - np.eye(answers)  # (triplets, the answer left out, answers)
    top = others == others.max(axis=-1, keepdims=True)
    agreement = np.diagonal(top, axis1=1, axis2=2) / top.sum(axis=-1)
    smoothed = (np.log((np.maximum(counts - 1, 0) + a) / (totals - 1 + answers * a)) for a in SMOOTHING)
    return {
        "log_likelihood": (max(map(mean, smoothed)), mean(np.log(np.maximum(counts, 1) / totals))),
        "accuracy": (mean(agreement), float(counts.max(axis=1).sum() / len(triplets))),
    }


@dataclass(frozen=True, eq=False)
class TrialMeans:
    """Means over trials, of some models' scores, with their covariances from the jackknife over people, from
    that over items, and as if trials were independent."""

    means: Array
    by_people: Array
    by_items: Array
    by_trials: Array
    people: int
    items: int
    over: Literal["both", "people", "items"]

    @classmethod
    def of(
        cls, scores: Array, people: Indices, shown: Indices, over: Literal["both", "people", "items"]
    ) -> Self:
        """From `scores` (models, trials), and each trial's person and three items."""
        means, trials = scores.mean(axis=1), scores.shape[1]
        residuals = scores - means[:, None]

        def jackknife(units: Indices) -> tuple[Array, int]:
            """`units` (trials, any number) take their trials with them. One in every trial is fixed."""
            sizes = np.bincount(units.ravel())
            sums = np.array([np.bincount(units.ravel(), row.repeat(units.shape[1])) for row in residuals])
            sampled = (sizes > 0) & (sizes < trials)
            shifts, count = sums[:, sampled] / (trials - sizes[sampled]), int(sampled.sum())
            shifts -= shifts.sum(axis=1, keepdims=True) / max(count, 1)
            return shifts @ shifts.T * (count - 1) / max(count, 1), count

        (by_people, persons), (by_items, items) = jackknife(people[:, None]), jackknife(shown)
        by_trials = residuals @ residuals.T / (trials * (trials - 1))
        return cls(
            means,
            by_people if persons else by_trials,
            by_items,
            by_trials,
            persons,
            items,
            over if persons else "items",
        )

    @property
    def dof(self) -> int:
        units = {"people": self.people, "items": self.items, "both": min(self.people, self.items)}
        return max(units[self.over] - 1, 1)

    def test(self, contrasts: Array) -> TTest:
        """Of `contrasts` (tests, models). v = v_people + v_items − 3 v_trials, since the first counts trial
        noise once and the second three times; but at least v_people, v_items/3 and v_trials."""
        people, items, trials = (
            np.maximum(np.einsum("tm,mn,tn->t", contrasts, each, contrasts), 0)
            for each in (self.by_people, self.by_items, self.by_trials)
        )
        people = trials if self.over == "items" else people
        least = (
            [people, trials]
            if self.over == "people"
            else [people, trials, items / 3, people + items - 3 * trials]
        )
        return t_test(contrasts @ self.means, np.max(least, axis=0), self.dof)
