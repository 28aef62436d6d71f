from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import sqrtm

from cogfit.analyses.study import Study
from cogfit.data import Features, Induction, Typicality

ITEMS = tuple(f"item{k}" for k in range(36))
CATEGORIES = {name: ITEMS[12 * k : 12 * k + 12] for k, name in enumerate(("bird", "fish", "tree"))}


class Simulated:
    """Eight people who follow Σ^h, as tables that a test may alter before it makes a study of them."""

    def __init__(self, rng):
        chance = np.repeat(rng.beta(0.5, 1, size=(3, 50)), 12, axis=0)
        self.features = Features(ITEMS, tuple(map(str, range(50))), rng.random(chance.shape) < chance)
        kernel = pd.DataFrame(sqrtm(self.features.values @ self.features.values.T).real, ITEMS, ITEMS)
        rated = [(i, name, kernel.loc[i, list(m)].mean()) for name, m in CATEGORIES.items() for i in m]
        argued = [((p,), c, kernel.loc[p, c] / kernel.loc[p, p]) for p, c in permutations(ITEMS[::6], 2)]
        self.typicality = self._trials(pd.DataFrame(rated, columns=["item", "category", "truth"]), rng)
        self.induction = self._trials(pd.DataFrame(argued, columns=["premises", "conclusion", "truth"]), rng)

    @staticmethod
    def _trials(cases, rng):
        trials = pd.concat([cases.assign(subject=f"p{k}") for k in range(8)], ignore_index=True)
        return trials.assign(
            rating=trials["truth"] / trials["truth"].std() + 0.5 * rng.normal(size=len(trials))
        )

    def study(self, **changes):
        data = {"typicality": (Typicality(self.typicality),), "induction": (Induction(self.induction),)}
        return Study(
            **{"features": (self.features,), "categories": CATEGORIES, "resamples": 60} | data | changes
        )


@pytest.fixture
def simulated(rng):
    return Simulated(rng)
