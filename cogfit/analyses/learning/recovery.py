"""Logs of learning simulated from each learner, at the parameters that fit the real log or a planned one."""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from cogfit.analyses.learning.comparison import LearnerComparison
from cogfit.analyses.learning.estimates import Estimates
from cogfit.analyses.learning.options import LearnerOptions, features_of, usable
from cogfit.analyses.recovery.experiment import Experiment, Recovered, RecoveryOptions, SimulatedStudy
from cogfit.analyses.recovery.plans import reused_people
from cogfit.analyses.recovery.simulator import CRITICAL, evidence_for, evidence_of_effect, winners
from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.data import Learning
from cogfit.data.learning import PERSON
from cogfit.engine.fit import drawn, fit_population
from cogfit.engine.population import Point, Population
from cogfit.errors import InputError
from cogfit.fit.learning.learners import FEWEST_PEOPLE, Freedom, fit_learner, fit_learners
from cogfit.learners.design import LearningDesign
from cogfit.learners.networks import Deep
from cogfit.learners.replay import HEAD_START, Replay
from cogfit.results import Keys
from cogfit.stats.questions import QUESTIONS
from cogfit.theory import half_times

PLANNED_SD, PLANNED_PEOPLE = 0.5, 60
"""In a log with no responses: the SD of every coordinate, and the people to whom the rivals are fitted."""
SEARCH_EFFORT = 0.25
"""The share of the usual draws that a fit gets in the search for a design."""


class LearningExperiment(Experiment):
    """One log. Simulated people take over the trials, groups and covariates of the listed ones."""

    method = (
        "The winner was the learner with the highest log likelihood of held-out people, and power used the "
        "analysis's paired tests."
    )
    responses = "choices drawn by each learner's response rule"
    fewest, recovers, searching = FEWEST_PEOPLE, True, False

    def __init__(self, study: Study, log: Learning, options: RecoveryOptions) -> None:
        self.keys, self._features = Keys(analysis="learning", data=log.name), features_of(study, log)
        self._options, self._own, self._stated = LearnerOptions.of(study), study.learners, options
        self._planned, rng = not log.answered.any(), np.random.default_rng(study.seed)
        kept, self.dropped = usable(log, self._planned)
        if not kept.any():
            raise InputError(self.dropped[-1].reason)
        self._log = log.take(kept)
        self.listed = len(self._log.to_frame().drop_duplicates(PERSON))
        design, freedom = self._design(max(self.listed, PLANNED_PEOPLE * self._planned))
        self._truths, self.roles, held = {}, {}, freedom
        if self._planned:
            replay = freedom.replay_of(design, Deep())
            medians = _planned_medians(replay, options)
            population = replace(freedom.population(replay), usual=medians)
            point = Point(population.start.coefficients, PLANNED_SD * np.eye(population.size))
            self._truths[Deep.name] = _axes(population), population.coefficients, point
            design = replay.answered_by(drawn(population, point, 1, rng), rng)
            held = replace(freedom, fix={"gain": medians.get("gain", 1.0), **freedom.fix})
            told = ", ".join(f"{name} = {value:.3g}" for name, value in medians.items())
            self.caveats = [
                f"The log has no responses, so deep was given {told}, each with an SD of {PLANNED_SD} in its "
                "logarithm. Each rival has the same gain, and was otherwise fitted to a log simulated from "
                "that. Set `tau` for faster or slower people."
            ]
        for each in self._options.replays(design, freedom, self._own)[0]:
            self.roles[name := each.learner.name] = each.learner.role
            if name not in self._truths:
                allowed = freedom if "gain" in each.learner.parameters else held
                fit = fit_learner(each, allowed, study.seed).fit
                self._truths[name] = _axes(fit.population), fit.population.coefficients, fit.point
        self.effects = {key: words for key, (*_, words) in self._effects(Deep.name, freedom).items()}
        asked = [*(options.power or [Deep.name]), *[Deep.name] * bool(self.effects)]
        self.truths, self.powered = list(self.roles), [name for name in asked if name in self.roles]

    def on(self, log: Learning, learners: Collection[str], candidate: str = "") -> Self:
        """The same people in another planned log, fitted by these learners alone. A named `candidate` is one
        of a search: it is fitted roughly, and its evidence is what each test can expect."""
        other = copy(self)
        other._log, other._planned, other.recovers, other.searching = log, True, False, bool(candidate)
        other.keys, other.truths = Keys(analysis="learning", data=log.name, block=candidate), list(learners)
        return other

    def _design(self, people: int) -> tuple[LearningDesign, Freedom]:
        design = self._options.design(_for_people(self._log, people, self._stated), self._features)
        if self._planned:
            design = design.answering(design.lessons.right, design.labelled | (not design.log.about_features))
        return design, self._options.freedom(design)

    def _replays(self, design: LearningDesign, freedom: Freedom) -> dict[str, Replay]:
        replays = self._options.replays(design, freedom, self._own)[0]
        return {each.learner.name: each for each in replays if each.learner.name in self.truths}

    @lru_cache(maxsize=1)  # noqa: B019  (it is made once for a batch of studies)
    def _world(self, truth: str, people: int) -> tuple[Freedom, Replay, Population, Point]:
        """The true learner's people keep their parameters by name, whatever modes and groups a design has."""
        design, freedom = self._design(people)
        world, (axes, names, fitted) = self._replays(design, freedom)[truth], self._truths[truth]
        population, known = freedom.population(world), dict(zip(names, fitted.coefficients, strict=True))
        known |= {("tau", term): size for term, size, _ in self._effects(truth, freedom).values()}
        usual = zip(population.coefficients, population.start.coefficients, strict=True)
        own, before = _axes(population), fitted.root @ fitted.root.T
        places = np.array([axes.index(name) if name in axes else -1 for name in own])
        joint = (places >= 0) & np.array([name != HEAD_START for name in own])
        covariance = np.diag(np.where(places >= 0, before[places, places], PLANNED_SD**2))
        covariance[np.ix_(joint, joint)] = before[np.ix_(places[joint], places[joint])]
        point = Point(np.array([known.get(*each) for each in usual]), np.linalg.cholesky(covariance))
        return freedom, world, population, point

    def accuracy(self, truth: str, people: int, rng: np.random.Generator) -> Array:
        """The share of this learner's simulated people who are right on each trial."""
        _, world, population, point = self._world(truth, people)
        answers = world.simulate(drawn(population, point, 32, rng), rng)[0].mean(axis=2)
        right = np.sum(answers * world.design.lessons.right, axis=1)
        return np.bincount(world.design.position, right) / people

    def run(self, truth: str, people: int, rng: np.random.Generator) -> SimulatedStudy:
        freedom, world, population, point = self._world(truth, people)
        answered, seed = world.answered_by(drawn(population, point, 1, rng), rng), int(rng.integers(2**62))
        replays = self._replays(answered, freedom)
        if self.searching and not self.effects:
            return _roughly(truth, {name: freedom.population(each) for name, each in replays.items()}, seed)
        fits = fit_learners([*replays.values()], freedom, seed, effort=SEARCH_EFFORT if self.searching else 1)
        result, recovered = LearnerComparison(self.keys, answered, fits, seed), []
        evidence = evidence_for(truth, Deep.name, result.leads, QUESTIONS["learning"], answered.scored.sum())
        estimates, varies = Estimates(result, freedom), world.learner.varies
        if self.recovers:
            row = next(row for row in estimates.own(truth) if row.parameter == varies)
            true = population.medians(point)[varies]
            recovered = [Recovered(varies, true, row.estimate, row.ci_low, row.ci_high)]
        for name, (term, size, _) in self._effects(truth, freedom).items():
            ends = np.array(estimates.effect_on_tau(term))
            evidence[name] = evidence_of_effect(size, *ends + (size - ends[0]) * self.searching)
        scores = {name: each.held_out.sum() for name, each in fits.items()}
        return SimulatedStudy(winners(scores), evidence, recovered)

    def _effects(self, truth: str, freedom: Freedom) -> dict[str, tuple[str, float, str]]:
        """By the name of its absence: each stated effect's term, its true coefficient, and that in words."""
        ratio, slope, terms = self._stated.tau_ratio, self._stated.tau_slope, freedom.effects["tau"]
        if (ratio, slope) != (None, None) and not np.ptp(freedom.fix.get("tau", (0, 1))):
            raise InputError("a fixed τ cannot differ between people. Take it out of `fix`")
        if ratio is not None and not any(term.value for term in terms):
            raise InputError("`tau_ratio` needs groups, and the formula for τ in `effects` names none")
        if slope is not None and all(term.value for term in terms):
            raise InputError("`tau_slope` needs a column of numbers among the log's `covariates`")
        found = []
        for term in terms if truth == Deep.name else ():
            if term.value and ratio is not None:
                words = f"a ratio of {ratio:g} in deep's τ, of “{term.value}” to “{term.baseline}”,"
                found.append((term.name, float(np.log(ratio)), words))
            elif not term.value and slope is not None:
                words = f"a slope of {slope:g} in deep's ln τ on {term.name}"
                found.append((term.name, slope * term.unit, words))
        return {f"no effect of {each[0]}": each for each in found}


def _roughly(truth: str, learners: Mapping[str, Population], seed: int) -> SimulatedStudy:
    """The z that each test can expect, unless the one that was found falls clearly short of it."""
    scores = {name: fit_population(each, seed, SEARCH_EFFORT).held_out for name, each in learners.items()}
    leads = {name: scores[truth] - own for name, own in scores.items()}
    most = {
        name: each.sum() / max(each.std() * len(each) ** 0.5, 1) + CRITICAL for name, each in leads.items()
    }
    return SimulatedStudy((), {name: min(expected_z(each), most[name]) for name, each in leads.items()})


def expected_z(leads: Array) -> float:
    """From the sizes of people's leads in log likelihood, which vary less between studies than their mean.

    A lead of size x favours the true model with the odds e^x, so its sign has the mean tanh(x/2).
    """
    return float(np.linalg.norm(np.tanh(leads / 2)))


def _axes(population: Population) -> list[object]:
    """The names of a person's coordinates."""
    own: list[object] = [*population.varying, *population.slopes]
    return own + [HEAD_START] * (population.size - len(own))


def _for_people(log: Learning, people: int, options: RecoveryOptions) -> Learning:
    """If a ratio is stated and the log has no groups or conditions, they take turns in two groups."""
    frame = log.to_frame()
    listed = frame[PERSON].drop_duplicates()
    frame = frame.merge(listed.iloc[reused_people(len(listed), people)].assign(_copy=np.arange(people)))
    copies, words = frame.pop("_copy"), frame[["group", *log.covariates]].select_dtypes(exclude="number")
    if options.tau_ratio is not None and words.nunique().max() == 1:
        frame["group"] = (1 + copies % 2).astype(str)
    return log.with_table(frame.assign(subject=copies.astype(str)))


def _planned_medians(replay: Replay, stated: RecoveryOptions) -> dict[str, float]:
    """Of the deep network. By default the strongest level is half learned in a quarter of the trials."""
    design = replay.design
    (s, d), trials = design.main_rule.of_level(0), design.teaches.sum() / len(design.person)
    a0 = stated.a0 or 0.01 * min(design.top, 10 * s / d)
    tau = stated.tau or float(trials / 4 * d / max(half_times(s / d, 1, a0), 1e-3))
    return replay.usual | {"tau": tau, "a0": a0}
