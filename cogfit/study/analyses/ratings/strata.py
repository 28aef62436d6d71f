"""One group at one time: its scores, parameters and comparisons as rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.ratings.ceiling import noise_ceiling
from cogfit.fit.ratings.inference import Evaluation
from cogfit.fit.ratings.parameters import grid_estimates
from cogfit.models.registry import RESERVED
from cogfit.results import Comparison, Keys, Parameter, Score
from cogfit.results.rows import CEILINGS
from cogfit.rsa.resampling import weighted_ranks

METRIC = "spearman"
LEADING, SECOND = "deep_hidden", "deep_output"


@dataclass(frozen=True, eq=False)
class Stratum:
    """`agreement` is each block's split-half ρ."""

    keys: Keys
    evaluation: Evaluation
    agreement: Array

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.evaluation.models]

    def with_role(self, *roles: str) -> list[str]:
        return [model.name for model in self.evaluation.models if model.role in roles]

    @cached_property
    def columns(self) -> list[tuple[int, Keys]]:
        """The keys of the mean over blocks and of each block, with their columns in the evaluation."""
        blocks = self.evaluation.design.block_names
        each = [self.keys.model_copy(update={"block": block}) for block in blocks]
        return [(-1, self.keys), *(enumerate(each) if len(blocks) > 1 else ())]

    @cached_property
    def scores(self) -> list[Score]:
        tests, ceilings = self.evaluation.scores(), noise_ceiling(self.agreement)
        ceilings = np.column_stack([ceilings, ceilings.mean(axis=1)])
        rows = []
        for column, keys in self.columns:
            numbers = zip(tests.estimate[:, column], tests.low[:, column], tests.high[:, column], strict=True)
            rows += [keys.score(name, METRIC, *n) for name, n in zip(self.names, numbers, strict=True)]
            bounds = zip(CEILINGS, ceilings[:, column], strict=True)
            rows += [keys.score(name, METRIC, bound) for name, bound in bounds if np.isfinite(bound)]
        return rows

    @cached_property
    def overall(self) -> dict[str, Score]:
        return {row.model: row for row in self.scores if row.block == "all"}

    @cached_property
    def ranks(self) -> Array:
        """Ranks within blocks, 1 the highest, of the means and then of each model's held-out predictions."""
        ranks = np.vstack([self.evaluation.responses.means(), self.evaluation.held_out.round(10)])
        for cases in self.evaluation.design.block_cases:
            ranks[:, cases] = weighted_ranks(-ranks[:, cases], np.ones(len(cases)))
        return ranks

    def best(self, names: Sequence[str]) -> str:
        return max(names, key=lambda name: round(self.overall[name].estimate, 10))

    @property
    def featured(self) -> list[str]:
        """The models whose predictions are shown case by case: the theory, its best rival, the user's own."""
        own = [name for name in self.names if name not in RESERVED]
        return list(dict.fromkeys([LEADING, self.best(self.with_role("rival")), *own]))

    def parameters(self) -> list[Parameter]:
        return [
            self.keys.fitted(name, e.name, e.best, e.low, e.high, identified=not e.doubt, note=e.doubt)
            for model, name in enumerate(self.names)
            for e in grid_estimates(self.evaluation, model)
        ]

    def planned(self) -> list[Comparison]:
        """`deep_hidden` against every other model, and `deep_output` against every rival."""
        pairs = [(LEADING, other) for other in self.names if other != LEADING]
        return self._compare(pairs + [(SECOND, rival) for rival in self.with_role("rival")])

    def exploratory(self) -> list[Comparison]:
        """The theory's other readouts and extensions against every rival, over all blocks."""
        variants = [name for name in self.with_role("theory", "extension") if name not in (LEADING, SECOND)]
        pairs = [(variant, rival) for variant in variants for rival in self.with_role("rival")]
        return [row for row in self._compare(pairs) if row.block == "all"]

    def _compare(self, pairs: Sequence[tuple[str, str]]) -> list[Comparison]:
        if not pairs:
            return []
        t = self.evaluation.differences([(self.names.index(a), self.names.index(b)) for a, b in pairs])
        return [
            keys.comparison(*pair, METRIC, *(x[k, column] for x in (t.estimate, t.low, t.high, t.p)))
            for column, keys in self.columns
            for k, pair in enumerate(pairs)
        ]
