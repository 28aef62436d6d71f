"""Choosing the ages, or the sessions, at which similarity is judged."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, StrictBool, StrictInt

from cogfit.analyses.design.power import CHOSEN, Designed, DesignOptions, People
from cogfit.analyses.development.options import DevelopmentOptions
from cogfit.analyses.development.recovery import TIMED_MODES, DevelopmentExperiment, transitions
from cogfit.analyses.inputs import Given
from cogfit.analyses.phrases import listed
from cogfit.analyses.recovery.experiment import Items, Positive, RecoveryOptions
from cogfit.analyses.recovery.plans import all_pairs, stimuli
from cogfit.analyses.recovery.simulator import Simulator
from cogfit.analyses.study import Study
from cogfit.arrays import Array
from cogfit.data import RDMs
from cogfit.errors import InputError
from cogfit.fit.development.design import Design
from cogfit.fit.development.fitting import Fitted
from cogfit.fit.development.series import Data
from cogfit.fit.development.simulation import simulated
from cogfit.io.options import keywords_of
from cogfit.result import Result
from cogfit.results import Line, Panel, Rule

REACH = (0.5, 1.5)
"""The series runs from this share of the first half-time to this multiple of the last."""
MIMICKED = 100
"""A rival is fitted to at least so many of the deep network's simulated people, at both designs' times."""


class AgeOptions(DesignOptions):
    table = "design_ages"
    tau: Positive | None = None
    """The time constant that you expect, in the unit of the ages. It is needed."""
    a0: Positive | None = None
    """The starting strength that you expect. By default, the strongest mode's over 10,000."""
    size: Annotated[StrictInt, Field(ge=3, le=50)] = 8
    """The number of ages."""
    between: tuple[Positive, Positive] | None = None
    """The youngest and the oldest age that can be tested."""
    longitudinal: StrictBool = False
    """Whether everybody is tested at every age. Otherwise people are shared evenly among the ages."""
    items: Items = 16
    """The items, all pairs of which are judged, or how many to draw."""
    against: Literal["gradual", "flattening", "fading", "shallow", "static"] = "gradual"
    """The rival that is simulated, to find how often a false theory loses."""
    noise: Positive = 1.0
    """The SD of one person's error in one judgment, over the SD of the true distances."""
    tau_sd: Annotated[float, Field(ge=0, le=3)] = 0.3
    """The SD of ln τ over people."""
    people: People = (24,)
    """The numbers of people, in all, for which power is simulated."""

    def designed(self, study: Study, rng: np.random.Generator, simulator: Simulator) -> Designed:
        if self.tau is None:
            raise InputError("The ages depend on how fast people learn. Give the `tau` that you expect.")
        items, size = stimuli(study, self.items), self.size
        if self.runs != 0 and not self.longitudinal and min(self.people) < 2 * size:
            raise InputError(f"{size} ages need {2 * size} people or more. Raise `people`, or lower `size`.")

        def planned(name: str, times: Iterable[float]) -> RDMs:
            pairs = all_pairs(items, name, times)
            return pairs if self.longitudinal else replace(pairs, subjects=tuple(map(str, range(len(pairs)))))

        halves, a0 = transitions(Design([planned(CHOSEN, (1, 2))], study.features, planned=True), self.a0)
        onset = DevelopmentOptions.of(study).held("onset").get("onset", 0)
        ends = onset + REACH * halves[[0, -1]] * self.tau
        youngest, oldest = self.between or ends
        first, last = np.clip(ends, youngest, oldest)
        if not first < last:
            raise InputError(
                f"With this τ, knowledge changes from {ends[0]:.3g} to {ends[1]:.3g}, and `between` holds "
                "none of that. Check `tau`, or give other ages, the youngest first."
            )
        times = onset + np.geomspace(first - onset, last - onset, size)
        times = times.round(2 - math.floor(np.log10(times[1] - times[0])))
        even = np.linspace(youngest, oldest, size)
        stated = RecoveryOptions(tau=self.tau, a0=a0, noise=self.noise, tau_sd=self.tau_sd)
        both = _Tested(study, [planned("both", [*times, *even])], stated)
        fits = both.mimics(2 * size * math.ceil(MIMICKED / 2 / size), rng)
        axis = np.geomspace(first, last, 200)
        experiments = {}
        for name, each in {CHOSEN: times, "evenly spaced": even}.items():
            experiments[name] = _Tested(study, [planned(name, each)], stated)
            experiments[name].rival = fits[self.against]
        known = {name: _learned(fits[name], axis) for name in ("deep", self.against)}
        lines = [
            Line(x=axis, y=mode / shares["mode_1"], color=k, style="solid" if name == "deep" else "dashed")
            for name, shares in known.items()
            for k, (_, mode) in enumerate(shares.iloc[:, 1:].items())
        ]
        layers, ylabel = (*(Rule(axis="x", at=t) for t in times), *lines), "share learned, over mode 1's"
        return Designed(
            pd.DataFrame({"time": times}),
            pd.concat(known, names=["model"]).reset_index(),
            [Panel(layers=layers, xlabel="time", ylabel=ylabel, xlog=True, ylim=(0, 1.2))],
            experiments,
            {"deep": [name for name, role in both.roles.items() if role == "rival"], self.against: ["deep"]},
            caption=f"The modes, from left to right, in deep (solid) and in {self.against} (dashed) "
            "at the setting that mimics it best. The grey lines are the chosen times.",
            finding=f"Test at {listed([f'{time:g}' for time in times], None)}.",
            methods=f"Times formed a geometric series over the transitions of the first {len(halves)} modes, "
            f"for τ = {self.tau:g} and a0 = {a0:.2g}. Simulated people had a noise of {self.noise:g} and an "
            f"SD of {self.tau_sd:g} in ln τ, and judged all pairs of {listed(items, None)}.",
            caveat="The times are in proportion to τ. If you are unsure of it, spread them wider.",
        )


@keywords_of(AgeOptions)
def design_ages(features: Given, *, seed: int = 0, jobs: int = 1, options: AgeOptions) -> Result:
    """Choose the ages or sessions that best show whether knowledge comes in the deep network's stages.

    Parameters
    ----------
    features
        The table whose modes are learned.
    seed, jobs
        The seed of the simulations, and the number of processes.

    Examples
    --------
    >>> cogfit.design_ages("features.csv", tau=10, size=8, runs=0).tables["design"]
    """
    return options.result(Study(features=features, seed=seed), jobs)


class _Tested(DevelopmentExperiment):
    """A true `rival` has its fitted course. Its people have the noise and the spread of pace of the deep
    network's, so that neither truth is the easier to find."""

    rival: Fitted

    def mimics(self, people: int, rng: np.random.Generator) -> Mapping[str, Fitted]:
        """Each learner's fit to so many of the deep network's people."""
        data = self._simulated("deep", people, rng)
        return self._fit(data, rng, tau_sd=self._made["tau_sd"])._estimates.contest.fits

    def _simulated(self, truth: str, people: int, rng: np.random.Generator, **changes: Any) -> list[Data]:
        if truth == "deep":
            return super()._simulated(truth, people, rng)
        design = Design(self._recruited(people), self._tables, planned=True, **self._reading)
        account = replace(self.rival.account, design=design, held=self.rival.medians)
        times = _as_felt(self.rival, design.times)
        return simulated(account, times, np.full(len(times), self._made["noise"]), rng)


def _as_felt(fitted: Fitted, times: Array) -> Array:
    """A learner that does not change stays at one age."""
    return np.full(len(times), np.median(fitted.account.design.ages)) if fitted.account.frozen else times


def _learned(fitted: Fitted, times: Array) -> pd.DataFrame:
    """The median person's share of each of the strongest modes."""
    modes, elapsed = fitted.account.design.modes, fitted.elapsed(_as_felt(fitted, times))
    shares = fitted.account.course.weights(fitted.medians, modes, elapsed, 1) / modes.s
    names = [f"mode_{k + 1}" for k in range(min(modes.rank, TIMED_MODES))]
    return pd.DataFrame(shares[:, :TIMED_MODES], pd.Index(times, name="time"), names)
