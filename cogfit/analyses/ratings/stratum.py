"""One group at one time once it is scored: its rows of scores, and which models are set against which."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogfit.analyses.gaps import LEADING, SECOND, under_theory_rule
from cogfit.arrays import Array
from cogfit.fit.ratings.design import Predictions
from cogfit.fit.ratings.inference import Evaluation, grid_estimates
from cogfit.fit.ratings.scoring import noise_ceiling
from cogfit.models.registry import CROSSED
from cogfit.models.representations import RATINGS, Makeup
from cogfit.results import Comparison, Keys, Parameter, Score
from cogfit.results.rows import CEILINGS
from cogfit.stats.intervals import holm
from cogfit.stats.ranks import weighted_ranks

METRIC = "spearman"


@dataclass(frozen=True, eq=False)
class RatingStratum:
    """`agreement` is each block's split-half ρ, and `given` the number of cases before any was left out."""

    keys: Keys
    evaluation: Evaluation
    agreement: Array
    given: int = 0
    outcome: str = "rating"

    @cached_property
    def models(self) -> dict[str, Predictions]:
        return {model.name: model for model in self.evaluation.models}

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

    def rivals(self, rated: bool = False) -> list[str]:
        """Those that start from people's rated similarities, or else all the others."""
        return [n for n in self.with_role("rival") if (self.models[n].makeup.input == RATINGS) == rated]

    def deciding(self, rated: bool = False) -> list[tuple[str, str]]:
        """What a verdict rests on: the hidden layer, or the theory's rule on ratings, against each."""
        rivals = self.rivals(rated)
        model = under_theory_rule(self.makeups, rivals[0]) if rated and rivals else LEADING
        return [(model, rival) for rival in rivals] if model else []

    @cached_property
    def makeups(self) -> dict[str, Makeup]:
        return {name: model.makeup for name, model in self.models.items()}

    @property
    def estimates(self) -> dict[str, float]:
        return {name: row.estimate for name, row in self.overall.items()}

    @property
    def featured(self) -> list[str]:
        """The models whose predictions are shown case by case: the theory, its best rival, the best of the
        rivals from the literature, and the user's own."""
        published = [name for name in self.with_role("rival") if name not in CROSSED]
        own = [name for name, model in self.models.items() if model.own]
        return list(dict.fromkeys([LEADING, self.best(self.rivals()), self.best(published), *own]))

    def parameters(self) -> list[Parameter]:
        return [
            self.keys.fitted(name, e.name, e.best, e.low, e.high, identified=not e.doubt, note=e.doubt)
            for model, name in enumerate(self.names)
            for e in grid_estimates(self.evaluation, model)
        ]

    def planned(self, by_block: bool = True) -> list[Comparison]:
        """`deep_hidden` against every other model, `deep_output` against every rival, and on each
        representation the theory's rule against the others."""
        pairs = [(LEADING, other) for other in self.names if other != LEADING]
        pairs += [(SECOND, rival) for rival in self.with_role("rival")]
        pairs += [(ours, n) for n in self.names if (ours := under_theory_rule(self.makeups, n)) and ours != n]
        return self._compare(list(dict.fromkeys(pairs)), by_block)

    def exploratory(self) -> list[Comparison]:
        """The theory's other readouts and extensions against every rival, over all blocks."""
        variants = [name for name in self.with_role("theory", "extension") if name not in (LEADING, SECOND)]
        pairs = [(variant, rival) for variant in variants for rival in self.with_role("rival")]
        return self._compare(pairs, by_block=False)

    def _compare(self, pairs: Sequence[tuple[str, str]], by_block: bool = True) -> list[Comparison]:
        if not pairs:
            return []
        t = self.evaluation.differences([(self.names.index(a), self.names.index(b)) for a, b in pairs])
        return [
            keys.comparison(*pair, METRIC, *(x[k, column] for x in (t.estimate, t.low, t.high, t.p)))
            for column, keys in (self.columns if by_block else self.columns[:1])
            for k, pair in enumerate(pairs)
        ]


def corrected(planned: Sequence[Comparison], scored: Sequence[RatingStratum]) -> list[Comparison]:
    """The tests over all blocks, as Holm's families: one for each verdict, and one of all the others."""
    family = {pair: rated for each in scored for rated in (False, True) for pair in each.deciding(rated)}
    overall = [row for row in planned if row.block == "all"]
    return [
        row
        for which in (False, True, None)
        for row in holm([row for row in overall if family.get((row.model, row.rival)) is which])
    ]
