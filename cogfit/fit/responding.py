"""Effects on τ that are not effects on how people respond. Those who choose more noisily, or lapse more, look
like slower learners to a fit in which everybody has one gain and one lapse."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cogfit.arrays import Array, Indices
from cogfit.fit.learning import LearnerFit, Population
from cogfit.stats.coordinates import Coordinates

MOST_EFFECTS, MOST_KINDS, BINS = 4, 16, 4
EFFECT_RANGE = (-4.0, 4.0)


@dataclass(frozen=True, eq=False)
class UnequalResponding(Population):
    """The last coordinates are each term's effect on ln gain, and then on the log odds of a lapse. Runs are
    of a few `kinds` (kinds, effects), as each kind needs a table of its own."""

    kinds: Array
    kind: Indices

    def table(self, x: Array) -> Array:
        setting, shifts = self.setting(x), self.kinds @ x[-2 * self.kinds.shape[1] :].reshape(2, -1).T
        gains, lapses = setting["gain"] * np.exp(shifts[:, 0]), expit(logit(setting["lapse"]) + shifts[:, 1])
        rules = (
            {"gain": float(gain), "lapse": float(lapse)} for gain, lapse in zip(gains, lapses, strict=True)
        )
        return np.array([self._table(setting | rule) for rule in rules])[self.kind, np.arange(len(self.kind))]


def with_unequal_responding(fit: LearnerFit) -> LearnerFit | None:
    """Refitted with every term acting on the response rule too, a covariate by its quartile. None if there
    are no terms, or too many."""
    usual, terms = fit.population, fit.population.design.terms
    if not 0 < terms.shape[1] <= MOST_EFFECTS:
        return None
    kinds, kind = np.unique(np.column_stack(list(map(_binned, terms.T))), axis=0, return_inverse=True)
    if len(kinds) > MOST_KINDS:
        return None
    ends = usual.coordinates.values(np.array([usual.coordinates.lower, usual.coordinates.upper]))
    added = {
        f"effect {k} on {name}": EFFECT_RANGE for name in ("gain", "lapse") for k in range(terms.shape[1])
    }
    coordinates = Coordinates({name: (low, high) for name, (low, high) in ends.items()} | added)
    population = UnequalResponding(
        usual.design, usual.learner, usual.courses, coordinates, usual.grid, usual.fine, kinds, kind.ravel()
    )
    start = np.clip(np.append(fit.x, np.zeros(len(added))), coordinates.lower, coordinates.upper)
    return LearnerFit(population, population.fit(start, tolerance=0.004)[0], fit.held_out)


def _binned(term: Array) -> Array:
    if len(np.unique(term)) <= BINS:
        return term
    return (
        pd.Series(term)
        .groupby(pd.qcut(term, BINS, labels=False, duplicates="drop"))
        .transform("mean")
        .to_numpy()
    )
