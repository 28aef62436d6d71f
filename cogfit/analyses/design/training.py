"""Choosing the rule, the frequencies and the order of a task of category learning."""

from itertools import product
from string import ascii_uppercase
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, StrictBool, StrictInt

from cogfit.analyses.design.power import CHOSEN, Aims, Designed, DesignOptions, Names
from cogfit.analyses.inputs import Given
from cogfit.analyses.learning.options import Finite, LearnerOptions
from cogfit.analyses.learning.recovery import LearningExperiment
from cogfit.analyses.phrases import listed
from cogfit.analyses.recovery.experiment import Positive, RecoveryOptions
from cogfit.analyses.recovery.simulator import Simulator
from cogfit.analyses.study import Study
from cogfit.arrays import Array, Indices
from cogfit.data import Learning
from cogfit.data.labels import unknown
from cogfit.errors import InputError
from cogfit.io.options import keywords_of
from cogfit.learners.built_in import learners_for
from cogfit.learners.descriptive import Static
from cogfit.learners.networks import Deep
from cogfit.progress import working
from cogfit.result import Result
from cogfit.results import Line, Panel

RACERS, STUDIES_EACH = 64, 3
"""The people in a study of the search, and its studies for each candidate."""
RULES_TRIED, SMOOTHING = 5000, 9


class TrainingOptions(DesignOptions):
    table = "design_training"
    inputs: Annotated[StrictInt, Field(ge=1, le=6)] = 3
    """The number of two-valued dimensions. Each combination is a stimulus: 000, 001, 010 and so on."""
    labels: Annotated[StrictInt, Field(ge=2, le=8)] = 4
    """The number of categories, if no `rule` is given."""
    trials: Annotated[StrictInt, Field(ge=20, le=5000)] = 200
    """For each person."""
    against: Names = ("shallow", "all_or_none", "alcove")
    """The learners to tell from `deep` and from each other. Your own join them."""
    tau_ratio: Positive | None = None
    """If given, the aim is instead to measure τ: to detect this ratio between two equal groups."""
    rule: tuple[str | int, ...] | None = None
    """Each stimulus's label, to hold the rule fixed."""
    frequencies: Literal["equal"] | tuple[Positive, ...] | None = None
    """"equal", or a weight for each stimulus, to hold the frequencies fixed."""
    order: Literal["interleaved", "staged"] | None = None
    """Holds the kind of order fixed. In a staged one, some stimuli start later than others."""
    tau: Positive | None = None
    """The network's median τ. By default, the strongest level is half learned in a quarter of the trials."""
    fix: dict[str, Finite | tuple[Finite, Finite]] = Field(default_factory=dict)
    """As for `fit_learning`, which must then be given the same."""
    bias: StrictBool | None = None
    """Whether learners have a constant input, as for `fit_learning`, which must then be given the same."""
    candidates: Annotated[StrictInt, Field(ge=1, le=10_000)] = 16
    """The designs to try. The time of the search is in proportion."""

    def designed(self, study: Study, rng: np.random.Generator, simulator: Simulator) -> Designed:
        _check(study, self)
        usual, own = candidate(self, rng, plain=True), [each.name for each in study.learners]
        rivals = [Static.name] if self.tau_ratio else list(dict.fromkeys([*self.against, *own]))
        fitting = LearnerOptions.of(study).model_dump(include={"fix", "vary", "tendencies", "bias"})
        fitting |= self.model_dump(include={"bias"}, exclude_none=True)
        fitting |= {"fix": fitting["fix"] | self.fix, "rivals": [name for name in rivals if name not in own]}
        people = LearningExperiment(
            study.altered(options={LearnerOptions.table: fitting}),
            study.learning[0] if study.learning else _log(usual, "a random design"),
            RecoveryOptions(tau=self.tau, tau_ratio=self.tau_ratio),
        )
        if absent := [name for name in rivals if name not in people.truths]:
            raise InputError(f"{absent[0]} does not apply to this task. Take it out of `against`.")
        names = [Deep.name, *rivals]
        aims, aim = {name: [n for n in names if n != name] for name in names}, f"tell {listed(names)} apart"
        if self.tau_ratio:
            aims, aim = {Deep.name: ["no effect of group_2"]}, f"detect a ratio of {self.tau_ratio:g} in τ"

        designs = [usual, *(candidate(self, rng) for _ in range(self.candidates - 1))]
        design = designs[race(people, designs, aims, simulator)]
        experiments = {n: people.on(_log(d, n), names) for n, d in {CHOSEN: design, "random": usual}.items()}
        curves = pd.DataFrame({name: experiments[CHOSEN].accuracy(name, 20, rng) for name in aims})
        smooth = curves.rolling(SMOOTHING, center=True, min_periods=1).mean()
        lines = [Line(x=design["trial"], y=smooth[name], label=name, color=k) for k, name in enumerate(aims)]
        shown = design.groupby(list(design.columns[1:]))["trial"].agg(["size", "min", "max"]).itertuples()
        parts = [f"{''.join(map(str, x))} as {y} ({n} of trials {a} to {b})" for (*x, y), n, a, b in shown]
        return Designed(
            design,
            design.join(curves),
            [Panel(layers=tuple(lines), xlabel="trial", ylabel="accuracy")],
            experiments,
            aims,
            caption=f"The share of each learner's people who are right, averaged over {SMOOTHING} trials.",
            finding=f"To {aim}, teach {listed(parts)}.",
            methods=f"Of {len(designs)} random designs, the one best able to {aim} was chosen, by "
            f"{STUDIES_EACH * len(designs)} simulated studies of {RACERS} people.",
            caveat=" ".join(people.caveats or ["Simulated people differ as the pilot's do."])
            + " If people learn base rates, the power may be lower: then set `bias`." * (not fitting["bias"]),
        )


@keywords_of(TrainingOptions)
def design_training(
    *, pilot: Given = None, learners: Any = (), seed: int = 0, jobs: int = 1, options: TrainingOptions
) -> Result:
    """Choose the rule, the stimuli's frequencies and their order, to tell learners apart or to measure τ.

    Parameters
    ----------
    pilot
        A log from `read_learning`. Simulated people then have the parameters that fit it.
    learners
        Your own `Learner`s.
    seed, jobs
        The seed of the search and the simulations, and the number of processes.

    Examples
    --------
    >>> result = cogfit.design_training(inputs=3, labels=4, trials=200, against="shallow")
    >>> result.tables["design"].to_csv("trials.csv", index=False)
    """
    return options.result(Study(learning=pilot, learners=learners, seed=seed), jobs)


def _rule(stimuli: Array, labels: int, rng: np.random.Generator) -> Indices:
    """One that the best linear map gets right, so that no learner fails just because it cannot hold it."""
    x = np.c_[2 * stimuli - 1, np.ones(len(stimuli))]
    for _ in range(RULES_TRIED):
        rule = (x @ rng.normal(size=(x.shape[1], labels))).argmax(axis=1)
        targets = np.eye(labels)[rule]
        outputs = x @ np.linalg.lstsq(x, targets)[0]
        if len(set(rule)) == labels and np.array_equal((outputs - 1e-6 * targets).argmax(axis=1), rule):
            return rule
    raise InputError(f"No linear rule was found for {labels} labels. Add `inputs`, or give a `rule`.")


def candidate(options: TrainingOptions, rng: np.random.Generator, plain: bool = False) -> pd.DataFrame:
    """A random design. What is free in a `plain` one is as usual: equal frequencies, interleaved."""
    stimuli = np.array(list(product((0, 1), repeat=options.inputs)))
    labels = np.array(options.rule or [ascii_uppercase[k] for k in _rule(stimuli, options.labels, rng)], str)
    kinds = np.c_[np.unique(labels, return_inverse=True)[1], stimuli]

    def by_kind() -> Array:
        """A random number for each stimulus, which follows its label or one of its dimensions."""
        return rng.normal(size=len(stimuli))[kinds[:, rng.integers(kinds.shape[1]) * rng.integers(2)]]

    weights = np.exp(rng.choice([0, 0.6, 1.2]) * by_kind() * (options.frequencies is None and not plain))
    weights = np.array(options.frequencies) if isinstance(options.frequencies, tuple) else weights
    for least in (0, 1):  # every stimulus is shown
        ends = np.round(np.cumsum(weights) / weights.sum() * (options.trials - least * len(stimuli)))
        if (counts := least + np.diff(ends, prepend=0).astype(int)).all():
            break
    shown = np.repeat(np.arange(len(stimuli)), counts)
    times = np.concatenate([(np.arange(count) + rng.random(count)) / count for count in counts])
    if options.order == "staged" or (options.order is None and not plain and rng.random() < 0.7):
        turn = by_kind()
        starts = (rng.uniform(0.2, 0.5) * (turn - turn.min()) / np.ptp(turn))[shown]
        times = starts + times * (1 - rng.choice([starts, np.full(len(shown), starts.max())]))
    shown = shown[np.argsort(times)]
    inputs = {f"input{k + 1}": column for k, column in enumerate(stimuli[shown].T)}
    return pd.DataFrame({"trial": 1 + np.arange(len(shown))} | inputs | {"label": labels[shown]})


def _log(design: pd.DataFrame, name: str) -> Learning:
    return Learning(design.assign(subject="1"), list(design.columns[1:-1]), name)


def race(people: LearningExperiment, designs: list[pd.DataFrame], aims: Aims, simulator: Simulator) -> int:
    """Which design has the least Σ e^−z, over the tests of each true learner against each other.

    Each simulated study goes to the design that could still be the best, and to the test that leaves its sum
    most in doubt. A design's mean z is drawn towards that of all designs, as if by one more study. The
    n-th study of every design has the same people.
    """
    pairs = [(truth, other) for truth, others in aims.items() for other in others]
    (sums, counts), studies = np.zeros((2, len(designs), len(pairs))), STUDIES_EACH * len(designs)

    def costs(reach: float) -> Array:
        usual = (sums / np.maximum(counts, 1)).sum(axis=0) / np.maximum((counts > 0).sum(axis=0), 1)
        return np.exp(-(sums + usual) / (counts + 1) - reach / np.sqrt(counts + 1))

    with working("Candidate designs", studies) as progress:
        for step in range(studies if len(designs) > 1 else 0):
            k = costs(2).sum(axis=1).argmin()
            test = step if step < len(pairs) else (costs(-1) - costs(1))[k].argmax()
            truth, other = pairs[test]
            fitted = [truth, other if other in aims else Static.name]
            cell = people.on(_log(designs[k], f"against {other}"), fitted, str(k)), truth, RACERS
            done = int(counts[k, test])
            sums[k, test] += simulator.studies([cell], range(done, done + 1))[cell][0].evidence[other]
            counts[k, test] += 1
            progress(step + 1)
    return int(costs(-1).sum(axis=1).argmin())


def _check(study: Study, options: TrainingOptions) -> None:
    count, known = 2**options.inputs, [each.name for each in learners_for(study.learners)[1:]]
    for key in ("rule", "frequencies"):
        if isinstance(given := getattr(options, key), tuple) and len(given) != count:
            raise InputError(f"`{key}` has {len(given)} entries. Give one for each of the {count} stimuli.")
    if options.rule and len(set(options.rule)) < 2:
        raise InputError("`rule` gives every stimulus the same label. Use two labels or more.")
    if options.trials < 2 * count:
        raise InputError(f"There are too few `trials` for {count} stimuli. Give {2 * count} or more.")
    if strays := [name for name in options.against if name not in known]:
        raise InputError(f"In `against`, {unknown('rival', strays[0], known)}")
    if options.tau_ratio and (study.learners or options.against != TrainingOptions().against):
        raise InputError("With `tau_ratio` only the deep network is fitted. Leave out the other learners.")
    if any(log.responses != "choice" or log.rewarded or not log.inputs for log in study.learning):
        raise InputError("A pilot must be of choices among labels. Read it with its `inputs` named.")
    if len(study.learning) > 1 or (options.tau and any(log.answered.any() for log in study.learning)):
        raise InputError("The simulated people follow one pilot, or else `tau`. Give only one of them.")
