"""What a kind of data provides, and the contest of the theory and its rivals on it: tests and verdicts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.comparison.predictions import Fit, Predictions
from cogfit.fit.comparison.scores import Pair, Scored
from cogfit.models.deep import DeepTime
from cogfit.models.representations import RATINGS
from cogfit.parallel import SERIAL, Workers
from cogfit.results import Comparison, Dropped, Keys, Parameter
from cogfit.results.rows import Outcome
from cogfit.stats.grids import grid_estimate
from cogfit.stats.intervals import holm
from cogfit.stats.questions import Decision, Question, Standing
from cogfit.stats.ranks import standardized

LEADING, SECOND, CHANCE = "deep_hidden", "deep_output", "chance"
HELD_OUT, LINKED, REPEATED = "_held_out", "_linked", "_repeated"
"""Endings of a metric's name."""
IDENTICAL = 1 - 1e-9
NO_FIT = "the model's held-out score cannot be told from chance"
BEST_FIRST = (Outcome.SUPPORTS, Outcome.EQUIVALENT, Outcome.CANNOT_TELL, Outcome.CONTRADICTS)


class Losses(list[Dropped]):
    """Whatever is left out of one data set."""

    def __init__(self, data: str) -> None:
        self.data = data

    def add(self, what: str, reason: str) -> None:
        self.append(Dropped(data=self.data, what=what, reason=reason))


@dataclass(frozen=True, eq=False)
class Part:
    """Cases for which each model has one setting. Rows about that setting have the part's `name` as block."""

    name: str
    models: dict[str, Predictions]

    def directions(self, values: Array) -> Array:
        """Predictions (rows, cases) as vectors of unit length, which are equal if no score could differ."""
        return standardized(values, fewest=2)


class Scoring(NamedTuple):
    """Every metric in every block, and each part's `fits`.

    The verdict rests on the metric `deciding`. `plain` is the one that is easiest to read against chance and
    the noise ceiling. A scorer may also find `parameters`, and each block's split-half `agreement`.
    """

    scored: Sequence[Scored]
    fits: Sequence[Mapping[str, Fit]]
    deciding: str
    plain: str
    parameters: Sequence[Parameter] = ()
    agreement: Sequence[float] = ()

    def of(self, metric: str, block: str = "all") -> Scored:
        return next(each for each in self.scored if (each.metric, each.block) == (metric, block))


@dataclass(frozen=True, eq=False)
class Cases(ABC):
    """One group at one time: its responses, and what every model predicts for them.

    `given` counts the cases before any was left out, and `timed` says whether the data have times. If models
    are scored against means, `outcome` says of what.
    """

    question: ClassVar[Question]
    keys: Keys
    given: int
    timed: bool
    parts: Sequence[Part]
    outcome: str = field(default="", kw_only=True)

    @property
    @abstractmethod
    def used(self) -> int: ...

    @property
    @abstractmethod
    def people(self) -> int: ...

    @abstractmethod
    def score(
        self, resamples: int, rng: np.random.Generator, workers: Workers = SERIAL, brief: bool = False
    ) -> Scoring:
        """If `brief`, whatever the verdict does not need may be left out."""

    @abstractmethod
    def simulated(self, truth: Sequence[Array], people: int, noise: float, rng: np.random.Generator) -> Self:
        """The same design for so many people, who respond as each part's predictions `truth` say."""

    def noise(self) -> float:
        """The SD of one person's error in one response, over the SD of the true values, if that is known."""
        return np.nan

    @cached_property
    def models(self) -> dict[str, Predictions]:
        """Those that every part has, with the first part's predictions."""
        first, *others = (part.models for part in self.parts)
        return {name: model for name, model in first.items() if all(name in each for each in others)}

    def under_theory_rule(self, name: str) -> str:
        """The model, if any, that reads this one's representation by the theory's rule. It may be itself."""
        if LEADING not in self.models:
            return ""
        wanted = self.models[name].makeup._replace(rule=self.models[LEADING].makeup.rule)
        return next((other for other in (name, *self.models) if self.models[other].makeup == wanted), "")

    def with_role(self, *roles: str) -> list[str]:
        return [name for name, model in self.models.items() if model.role in roles]

    @property
    def forms(self) -> list[str]:
        """What the theory predicts: either layer and, for data with times, unfinished learning."""
        return [name for name in (LEADING, SECOND, *[DeepTime.name] * self.timed) if name in self.models]

    def claims(self) -> list[tuple[str, list[str], list[str]]]:
        """For each verdict: the question, the theory's forms, and their rivals."""
        rivals = [name for name in self.with_role("rival") if self.models[name].makeup.input != RATINGS]
        return [(self.question.text, self.forms, rivals)]

    def pairs(self, scored: Scored) -> list[Pair]:
        """Which models are set against which: the theory's forms against the rivals and against the hidden
        layer or, without the theory, every pair."""
        ours, rivals = self.with_role("theory", "extension"), self.with_role("rival")
        if scored.block != "all" or not ours:
            return list(combinations(rivals, 2)) if scored.block == "all" else []
        return [*product(ours[1:], ours[:1]), *product(ours, rivals)]

    def containing(self, name: str, others: Sequence[str]) -> list[str]:
        """Those of the `others` that, at some setting, predict just what this fixed model does."""
        for part in self.parts:
            own = part.directions(part.models[name].values)
            closest = {other: (part.directions(part.models[other].values) @ own[0]).max() for other in others}
            others = [other for other in others if len(own) == 1 and closest[other] > IDENTICAL]
        return list(others)

    @cached_property
    def duplicates(self) -> dict[str, str]:
        """Each fixed model that predicts just what an earlier one does, with the first of those."""
        names = [name for name, model in self.models.items() if not model.fitted]
        same = np.ones((len(names),) * 2, dtype=bool)
        for part in self.parts if names else ():
            directions = part.directions(np.array([part.models[name].values[0] for name in names]))
            same &= directions @ directions.T > IDENTICAL
        return {name: names[same[k].argmax()] for k, name in enumerate(names) if same[k, :k].any()}


Kind = TypeVar("Kind", bound=Cases, covariant=True)


class Judgment(NamedTuple):
    """One `form` of the theory, its `leads` over rivals, and what follows. Any within `margin` are ties."""

    question: str
    form: str
    leads: Sequence[Comparison]
    containing: Sequence[str]
    margin: float
    decision: Decision

    @property
    def decisive(self) -> Comparison:
        """The least lead over a rival that still stands. If the theory lost, the surest loss."""
        if self.decision.theory is Standing.EXCLUDED:
            return min((row for row in self.leads if row.difference < 0), key=lambda row: row.p_adjusted)
        order, rivals = (Standing.SURVIVES, Standing.EQUIVALENT, Standing.EXCLUDED), self.decision.rivals
        return min(self.leads, key=lambda row: (order.index(rivals[row.rival]), round(row.difference, 10)))


@dataclass(frozen=True, eq=False)
class Contest(Generic[Kind]):
    cases: Kind
    scoring: Scoring
    comparisons: Sequence[Comparison]

    @property
    def deciding(self) -> Scored:
        return self.scoring.of(self.scoring.deciding)

    @property
    def plain(self) -> Scored:
        return self.scoring.of(self.scoring.plain)

    @cached_property
    def backwards(self) -> bool:
        """Whether some fixed models are clearly below chance and none is clearly above. A fitted model
        counts too, if it scores better than any fixed one would on the reversed responses."""
        scores, chance = self.plain.estimates, self.plain.chance
        fixed = [name for name in scores if not self.cases.models[name].fitted]
        below = [scores[name] for name in fixed if self.plain.tests[name].high < chance]
        better = (name for name in scores if scores[name] > 2 * chance - min(below))
        return bool(below) and not any(map(self.plain.beats_chance, (*fixed, *better)))

    @cached_property
    def judgments(self) -> list[Judgment]:
        """For each claim, the form of the theory that fares best. So the theory is contradicted only if all
        its forms are."""
        found = []
        for question, forms, rivals in self.cases.claims():
            ranked = [name for name in self.deciding.estimates if name in forms]
            if each := [one for form in ranked if (one := self.judged(form, rivals, question)).leads]:
                found.append(min(each, key=lambda one: BEST_FIRST.index(one.decision.outcome)))
        return found

    def judged(self, form: str, rivals: Sequence[str], question: str = "") -> Judgment:
        """A model that does not beat chance has not shown itself better than anything, nor as good."""
        rows = (row for row in self.comparisons if (row.metric, row.block) == (self.deciding.metric, "all"))
        leads = [row for row in rows if row.model == form and row.rival in rivals]
        containing = self.cases.containing(form, rivals)
        scale = abs(self.deciding.estimates[form] - self.deciding.chance)
        decision = self.cases.question.of_leads(leads, containing, scale)
        if not (self.plain if form in self.plain.estimates else self.deciding).beats_chance(form):
            decision = replace(decision, rivals={**decision.rivals, CHANCE: Standing.SURVIVES})
        if self.backwards:
            decision = replace(decision, theory=Standing.SURVIVES)
        return Judgment(question, form, leads, containing, self.cases.question.margin * scale, decision)

    def parameters(self) -> Iterator[Parameter]:
        """Each is chosen on all of a part's cases, and withheld unless its model predicts held-out ones."""
        yield from self.scoring.parameters
        blocks = {each.block: each for each in self.scoring.scored if each.metric == self.scoring.deciding}
        for part, fits in zip(self.cases.parts, self.scoring.fits, strict=True):
            keys = self.cases.keys.model_copy(update={"block": part.name})
            for name, fit in fits.items():
                settings, fitting = part.models[name].settings, blocks.get(part.name, self.deciding)
                for key in (key for key in settings[0] if len({each[key] for each in settings}) > 1):
                    *numbers, doubt = grid_estimate(np.array([each[key] for each in settings]), fit.scores)
                    if not fitting.beats_chance(name):
                        numbers, doubt = [np.nan], NO_FIT
                    yield keys.fitted(name, key, *numbers, identified=not doubt, note=doubt)

    def predicted(self, name: str, part: int = 0) -> Array:
        """A model's predictions, which are held out if it is fitted."""
        fits = self.scoring.fits[part]
        return fits[name].held_out if name in fits else self.cases.parts[part].models[name].values[0]


def contests(
    strata: Sequence[Kind], resamples: int, rng: np.random.Generator, workers: Workers
) -> list[Contest[Kind]]:
    """The groups and times of one data set, with Holm's correction across them all.

    In each metric, each form's tests against the rivals of its verdict are a family. The other tests of the
    mean are one more, and so are those within blocks.
    """
    families: dict[tuple[str, bool, str], list[tuple[int, Comparison]]] = {}
    scored = [(cases, cases.score(resamples, rng, workers)) for cases in strata]
    for place, (cases, scoring) in enumerate(scored):
        claimed = [pair for _, forms, rivals in cases.claims() for pair in product(forms, rivals)]
        for each in scoring.scored:
            overall = each.block == "all"
            needed = claimed if overall and each.metric == scoring.deciding else []
            for row in each.leads(cases.keys, list(dict.fromkeys([*cases.pairs(each), *needed]))):
                form = row.model if overall and (row.model, row.rival) in claimed else ""
                families.setdefault((row.metric, overall, form), []).append((place, row))
    rows: list[list[Comparison]] = [[] for _ in scored]
    for family in families.values():
        for (place, _), row in zip(family, holm([row for _, row in family]), strict=True):
            rows[place].append(row)
    return [Contest(*each, own) for each, own in zip(scored, rows, strict=True)]
