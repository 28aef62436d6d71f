"""A course of learning simulated from the deep, the shallow and the static model."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from cogfit.analyses.development.analysis import SIMULATED, fit_development, simulate_development
from cogfit.analyses.development.options import DevelopmentOptions
from cogfit.analyses.development.result import DevelopmentFit
from cogfit.analyses.phrases import number
from cogfit.analyses.recovery.experiment import Experiment, Recovered, RecoveryOptions, SimulatedStudy
from cogfit.analyses.recovery.plans import has_responses, people_of, recruited, world_behind
from cogfit.analyses.recovery.simulator import CRITICAL, evidence_for, evidence_of_effect, winners
from cogfit.analyses.strata import MOST_TIMES
from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.data import Choices, Features, RDMs
from cogfit.errors import InputError
from cogfit.fit.development import series
from cogfit.fit.development.contest import courses_for
from cogfit.fit.development.design import Design
from cogfit.fit.development.series import Data, groups_of, in_group
from cogfit.fit.development.simulation import GUMBEL_SD
from cogfit.models.scaled_normal import matched_noise
from cogfit.results import Keys
from cogfit.stats.questions import QUESTIONS
from cogfit.theory.dynamics import half_times

USUAL_START = 1e-4
"""a0/s_1, where nothing says otherwise."""
TIMED_MODES = 8
NO_RATIO = "no effect of group"


class DevelopmentExperiment(Experiment):
    """The largest group of one data set."""

    method = (
        "The winner was the model with the highest held-out log likelihood. Power used the analysis's own "
        "paired tests, and τ and a0 were estimated only where the deep network won."
    )

    def __init__(self, study: Study, parts: Sequence[Data], options: RecoveryOptions) -> None:
        groups = dict.fromkeys(group for part in parts for group in groups_of(part))
        by_group = {g: [in_group(part, g) for part in parts if g in groups_of(part)] for g in groups}
        group, name = max(by_group, key=lambda each: len(people_of(by_group[each]))), parts[0].name
        self.keys, self._parts = Keys(analysis="development", data=name, group=group), by_group[group]
        chosen, notes = DevelopmentOptions.of(study), []
        kernels = {key: kernel for key, kernel in chosen.kernels.items() if key == name}
        self._reading: dict[str, Any] = {"kernels": kernels, "categories": study.categories}
        self._fitting = chosen.settings() | self._reading
        self._fitting |= {"learners": study.learners, "resamples": 0}
        self._tables, self._features = study.features, study.features if chosen.features else None
        if not study.features_for(item for part in parts for item in part.items):
            self._tables, self._features = (self._own_world(),), None
            notes.append("No feature table holds the items, so the true modes are the latest responses'.")
        if chosen.frequencies or chosen.prior or (study.covariates and isinstance(parts[0], Choices)):
            notes.append("The simulated learners meet all items equally often, and start from nothing.")
        design = Design(self._parts, self._tables, planned=True, **self._reading)
        if not design.timed:
            raise InputError("a course of learning needs two times or more")
        self.roles = {learner.name: learner.role for learner in courses_for(design, study.learners)}
        self.truths, self.powered, self.dropped = list(SIMULATED), ["deep"], design.dropped
        self.listed, self._ratio = len(people_of(self._parts)), options.tau_ratio
        self._pooled = self.listed == 1 and any(each.counts.sum(axis=0).max() > 1 for each in design.choices)
        if self._pooled:
            self.listed = round(design.choices[0].people_by_age.sum())
            notes.append("The choices are counts, so people are counted by the answers to each question.")
        if design.choices:
            self.responses = "each choice going to the option that seems nearest, with noise"
        if self._ratio:
            words = f"a ratio of {self._ratio:g} in deep's τ, for a second group of the same design and size,"
            self.effects = {NO_RATIO: words}

        stated = chosen.held("tau", "a0") | (chosen.truth.model_dump() if chosen.truth else {})
        stated |= options.model_dump(include={"tau", "a0"}, exclude_none=True)
        fitted, noise = {}, _typical_noise(design)
        if (len(stated) < 2 or design.choices) and all(map(has_responses, self._parts)):
            fit = self._fit(self._parts, np.random.default_rng(0))
            fitted = fit.params.reindex(["tau", "a0"]).dropna().to_dict()
            noise = GUMBEL_SD / fit._estimates.deep.medians["gain"] if design.choices else noise
        halves, a0 = transitions(design, (fitted | stated).get("a0"))
        shape = chosen.held("onset", "depth", "hidden")
        elapsed = np.median(design.ages[design.ages > shape.get("onset", 0)]) - shape.get("onset", 0)
        self._truth = {"tau": float(elapsed / np.median(halves)), "a0": a0} | fitted | stated
        self.noises = {name: options.noise_for(noise)}
        self._made: dict[str, Any] = self._truth | self._reading | shape
        self._made |= {"tau_sd": options.tau_sd, "noise": self.noises[name][0]}
        origins = ["stated" if n in stated else "fitted" if n in fitted else "a default" for n in self._truth]
        self.caveats = [
            *notes,
            f"The true τ is {number(self._truth['tau'])} ({origins[0]}) and a0 is {self._truth['a0']:.2g} "
            f"({origins[1]}). Other values change what these times can show: set tau and a0 under [recover].",
            "shallow and static both keep one geometry throughout, so they may be taken for each other.",
        ]

    def _own_world(self) -> Features:
        """Without features each block is fitted alone, as squared distances. The largest stands for all."""
        if isinstance(self._parts[0], Choices):
            raise InputError("choices need a feature table that holds their items")
        blocks = [each for part in self._parts for each in series.series_of(part, self._reading["kernels"])]
        largest = series.as_squared_distances(max(blocks, key=lambda each: each.values.size))
        self._parts = [rdms := cast("RDMs", largest.source)]
        late = rdms.take(largest.times >= np.quantile(largest.times, 0.75, method="lower"))
        return world_behind(late, largest.power, TIMED_MODES)

    def _fit(self, data: Sequence[Data], rng: np.random.Generator, **changes: Any) -> DevelopmentFit:
        return fit_development(list(data), self._features, **self._fitting | changes, seed=rng)

    def _recruited(self, people: int) -> list[Data]:
        if self._pooled:
            return [_scaled(cast("Choices", part), people / self.listed) for part in self._parts]
        return [part for part in recruited(self._parts, people) if part is not None]

    def _simulated(self, truth: str, people: int, rng: np.random.Generator, **changes: Any) -> list[Data]:
        design = self._recruited(people)
        return simulate_development(design, self._tables, model=truth, seed=rng, **self._made | changes)

    def run(self, truth: str, people: int, rng: np.random.Generator) -> SimulatedStudy:
        fit = self._fit(self._simulated(truth, people, rng), rng)
        contest, question = fit._estimates.contest, QUESTIONS["development"]
        won = winners({name: each.held_out.sum() for name, each in contest.fits.items()}, ["deep"])
        gain = next(row.difference for row in contest.leads if row.rival == "static")
        evidence = evidence_for("deep", "deep", lambda _: contest.leads, question, max(gain, 0))
        if contest.decision.outcome is not contest.among_rivals.outcome:  # the verdict is withheld
            evidence = {
                name: float(np.clip(z / CRITICAL, -0.99, 0.99)) * CRITICAL for name, z in evidence.items()
            }
        if truth != "deep":
            return SimulatedStudy(won, {"deep": -evidence.get(truth, 0.0)})
        if self._ratio:
            second = self._fit(self._simulated(truth, people, rng, tau=self._ratio * self._truth["tau"]), rng)
            evidence[NO_RATIO] = evidence_of_effect(*np.log([self._ratio, *second.ratio(fit)]))
        found = (
            fit.conf_int().assign(estimate=fit.params).reindex(self._truth)[["estimate", "ci_low", "ci_high"]]
        )
        free = [name for name in self._truth if not isinstance(self._fitting[name], float)]
        return SimulatedStudy(won, evidence, [Recovered(n, self._truth[n], *found.loc[n]) for n in free])


def _scaled(choices: Choices, factor: float) -> Choices:
    """With so many times the answers to each question."""
    totals = np.ceil(factor * (choices.tally.counts.sum(axis=0) + choices.tally.unsure))
    return choices.with_counts(np.eye(len(choices.tally.counts), 1) * totals)


def transitions(design: Design, a0: float | None) -> tuple[Array, float]:
    """The half-times over τ of the strongest modes that wait at all; and a0, or else the usual one."""
    s = design.modes.s[:TIMED_MODES]
    if not (a0 := a0 or USUAL_START * s[0]) < s[0] / 2:
        raise InputError(f"a0 is {a0:g}, and must be below half the strongest mode, which is {s[0]:.3g}.")
    return half_times(s[s > 2 * a0], 1.0, a0), a0


def _typical_noise(design: Design) -> float:
    """Of ratings and RDMs. It is the median over times, since people agree little before they learn."""
    if not design.series:
        return np.nan
    bins = series.time_bins(design.times, MOST_TIMES)
    parts = [(each.values, bins[runs]) for each, runs in zip(design.series, design.slices, strict=False)]
    found = [matched_noise(values[own == k] for values, own in parts) for k in np.unique(bins)]
    return float(np.nanmedian(found)) if np.isfinite(found).any() else np.nan
