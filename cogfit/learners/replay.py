"""A learner and a response rule, replayed on each person's own trials: to score their answers, to list the
learner's latents, or to answer in their place."""

import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from cogfit import limits
from cogfit.arrays import Array, Indices
from cogfit.engine.learner import Learner
from cogfit.engine.loops import Column, Compiled, Loop, distinct, flat, row_of
from cogfit.engine.population import Values
from cogfit.engine.ranges import Range, Scale
from cogfit.engine.responses import Choice, Circular, Continuous, Response
from cogfit.engine.tracing import Untraceable, with_traced_arrays
from cogfit.errors import InputError
from cogfit.learners.descriptive import ClosedForm, Descriptive
from cogfit.learners.design import LearningDesign
from cogfit.learners.networks import BuiltIn, Linear
from cogfit.models.own import blamed, file_of

Job = Literal["score", "trace", "simulate"]
HEAD_START = "head_start"
LEAN_RANGE = (-5.0, 5.0)
FEWEST_SPARSE, MOST_KINDS = 9, 128
"""One-hot inputs get a step of their own from so many on. Other trials do, up to so many, if they must."""
NEARBY_REWARDS = 8
BEYOND_REWARDS = 0.1
"""The first expectation lies among the rewards, with this much room so that their ends are no bounds."""
SUMMED_AT_ONCE = 400
"""Longer sums in single precision would drown the finite differences in rounding."""


def response_for(design: LearningDesign, tendencies: Collection[str] = ()) -> Response:
    """The rule for the design's kind of answer, with ranges scaled to the size of its targets."""
    top, questions = design.top, design.lessons.questions
    if design.log.responses == "circular":
        return Circular()
    if design.log.responses == "continuous":
        spread = float(np.nanstd(design.frame[["label", "response"]].to_numpy(float))) or 1.0
        ranges = {**Continuous.parameters, "noise_sd": (spread / 1e3, spread * 10)}
        usual = {**Continuous.usual, "noise_sd": spread / 2}
        return Continuous().at({"parameters": ranges, "usual": usual, "guess_sd": spread})
    ranges, usual = {**Choice.parameters, "gain": (0.1 / top, 1e3 / top)}, {**Choice.usual, "gain": 6 / top}
    if questions.side.any():
        ranges["threshold"], usual["threshold"] = (-2 * top, 3 * top), top / 2
    elif "bias" in tendencies:
        ranges |= {f"bias_{k}": LEAN_RANGE for k in range(2, questions.guess.shape[1] + 1)}
    if design.log.rewarded:
        ranges["baseline"] = design.reward.min() - BEYOND_REWARDS, design.reward.max() + BEYOND_REWARDS
        usual["baseline"] = 0.0
    if "repeat" in tendencies and not questions.side.any():
        ranges["repeat"] = LEAN_RANGE
    return Choice().at({"parameters": ranges, "usual": usual})


@dataclass(frozen=True, eq=False)
class Trial:
    """One row of a log, for one person. The state is the learner's, and the last answer."""

    learner: Learner
    response: Response
    names: Sequence[str]
    sizes: tuple[int, int, int]
    """Of the inputs, outputs and options."""
    job: Job
    traced: bool = False

    def for_tracing(self) -> Self:
        learner = with_traced_arrays(self.learner)
        if isinstance(learner, ClosedForm):
            learner.learner = with_traced_arrays(learner.learner)
        return replace(self, learner=learner, traced=True)

    def begin(self, own: Array, given: Any) -> tuple[Any, Any]:
        setting = dict(zip(self.names, own, strict=False))
        learner = self.learner.at(setting | vars(given) | {HEAD_START: own[len(self.names) :]})
        last = np.zeros(self.sizes[2]) if "repeat" in setting else None
        return (learner, self.response.at(setting), setting), (learner.start(*self.sizes[:2]), last)

    def step(self, fixed: Any, state: Any, row: Any, noise: Array) -> tuple[Sequence[Any], Any]:
        (learner, response, setting), (knowledge, last) = fixed, state
        x, attributes = row.x if hasattr(row, "x") else row, dict(vars(learner))
        predicted, chances = learner.predict(knowledge, x), learner.mixture(knowledge, x)
        if np.shape(predicted) != (shape := (self.sizes[1], len(chances))):
            raise ValueError(f"predict gave the shape {np.shape(predicted)} for one trial, not {shape}")
        options = row.readout @ predicted if hasattr(row, "readout") else predicted
        response = response.at({"lean": self._lean(setting, row, last)})

        answer, reward = row.answer, getattr(row, "reward", None)
        if self.job == "simulate":
            reached = 1.0 * (np.append(np.cumsum(chances)[:-1], 1) > noise[0])
            followed = options @ (reached - np.append(0, reached[:-1]))
            rest = noise[1 : len(noise) - len(answer) * (reward is not None)]
            answer = response.sample(followed, row.guess, rest) * row.answered
            reward = None if reward is None else answer @ noise[-len(answer) :]
        logs = [response.log_probability(column, answer, row.guess) for column in options.T]
        log_p = logs[0]
        results = [*answer, *([] if reward is None else [reward])]
        reward = None if reward is None else reward - setting["baseline"]
        if self.job == "trace":
            prediction = (row.along if reward is None else answer) @ options @ chances
            error = (row.wanted if reward is None else reward) - prediction
            latents = learner.latents(knowledge, x).values()
            results = [prediction + setting.get("baseline", 0), error, *latents]
        if len(logs) > 1:
            joint = chances * np.exp(np.stack(logs))
            log_p = np.log(total := np.maximum(joint.sum(), 1e-35))
            knowledge = learner.observe(knowledge, x, np.where(row.answered, joint / total, chances))

        if row.teaches and reward is not None:
            choice = answer @ row.readout if hasattr(row, "readout") else answer
            knowledge = learner.reinforce(knowledge, x, choice[:, None], reward)
        elif row.teaches:
            y = getattr(row, "target", predicted[:, 0])
            y = np.where(row.shown, y, predicted[:, 0]) if hasattr(row, "shown") else y
            knowledge = learner.update(knowledge, x, y[:, None])
        if self.traced and any(value is not attributes.get(name) for name, value in vars(learner).items()):
            raise Untraceable("it changes its own attributes, which belong in its state")
        last = None if last is None else np.where(row.answered, answer, last)
        results = {"score": [row.scored * log_p], "trace": [log_p, *results], "simulate": results}[self.job]
        return results, (knowledge, last)

    def _lean(self, setting: Mapping[str, Any], row: Any, last: Array | None) -> Any:
        lean = -setting["gain"] * setting["threshold"] * row.side if "threshold" in setting else 0.0
        if "bias_2" in setting:
            lean = sum(setting[f"bias_{k + 1}"] * np.eye(self.sizes[2])[k] for k in range(1, self.sizes[2]))
        return lean if last is None else lean + setting["repeat"] * last


@dataclass(frozen=True, eq=False)
class Replay:
    """The `learner` is already made for the design. `parameters` are its own and then the response rule's."""

    design: LearningDesign
    learner: Learner
    response: Response

    @cached_property
    def parameters(self) -> dict[str, Range]:
        return {**self.learner.parameters, **self.response.parameters} | {**self.learner.parameters}

    @cached_property
    def usual(self) -> dict[str, float]:
        own = {
            name: value for name, value in self.response.usual.items() if name not in self.learner.parameters
        }
        return own | {**self.learner.usual}

    @property
    def _built_in(self) -> bool:
        """The tests check those against their plain loops."""
        return type(getattr(self.learner, "learner", self.learner)).__module__.startswith("cogfit.")

    @cached_property
    def _shown(self) -> dict[str, Column]:
        shown = BuiltIn.shown(self.learner, self.design)  # type: ignore[arg-type]
        shown = self.learner.shown(self.design) if isinstance(self.learner, BuiltIn) else shown
        return {"x": shown} if isinstance(shown, Column) else dict(shown)

    def _loop(self, job: Job) -> Loop:
        design, learner = self.design, self.learner
        (readout, guess, side, _), question, right, answer, target, shown = design.lessons
        flags = {"teaches": design.teaches, "answered": design.answered, "scored": design.scored}
        rows = self._shown | {name: Column(np.arange(2.0), 1 * flag) for name, flag in flags.items()}
        rows |= {"guess": Column(guess, question), "side": Column(side, question)}
        rows["answer"] = Column.of(answer)
        outputs = guess.shape[1] if isinstance(learner, Descriptive) else design.outputs
        if not isinstance(learner, Descriptive):
            rows |= {"readout": Column(readout, question)}
            rows |= {} if design.log.rewarded else {"target": target, "shown": shown}
        given = dict(learner.given(design)) if isinstance(learner, BuiltIn) else {}
        if (
            isinstance(learner, Linear)
            and len(target.table) < outputs
            and design.log.about_features
            and not np.ptp(shown.table, axis=1).any()
        ):
            # These networks learn alike in any basis of the outputs, and the items span what is taught.
            basis = np.linalg.qr(target.table.T)[0]
            rows |= {
                name: Column(rows[name].table @ basis, rows[name].codes) for name in ("readout", "target")
            }
            rows["shown"], outputs = Column(shown.table[:, : basis.shape[1]], shown.codes), basis.shape[1]
            given |= {
                name: Column(basis.T @ given[name].table, given[name].codes) for name in ("u", "mode_u")
            }
        if design.log.rewarded:
            rows["reward"] = Column.of(design.reward)
        elif job == "trace":
            along = np.ones_like(right) if design.log.responses == "continuous" else right
            along = side[question] if design.log.about_features else along
            wanted = np.einsum("rk,rko,ro->r", along, readout[question], target.values)
            if isinstance(learner, Descriptive) and design.choices and not design.log.about_features:
                wanted -= np.sum(right * guess[question], axis=1)  # its predictions are centred over options
            rows |= {"along": Column.of(along), "wanted": Column.of(wanted)}
        sizes = next(iter(self._shown.values())).table.shape[1], outputs, guess.shape[1]
        return Loop(Trial(learner, self.response, list(self.parameters), sizes, job), design.run, given, rows)

    @cached_property
    def _usual_own(self) -> Array:
        """(runs, parameters and head starts)."""
        values = []
        for name, scale in zip(self.parameters, map(Scale.of, self.parameters.values()), strict=True):
            middle = scale.value(sum(scale.ends) / 2) if scale.low < scale.high else scale.low
            values.append(np.clip(self.usual.get(name, middle), scale.low, scale.high))
        values += list(np.linspace(0.3, -0.3, self.learner.head_starts))
        return np.tile(values, (len(self.design.person), 1))

    @cached_property
    def _scoring(self) -> Loop:
        return self._loop("score")

    @cached_property
    def weights(self) -> int:
        """How many numbers the learner's state holds."""
        with blamed(self.learner):
            _, state = self._scoring.stepper.begin(self._usual_own[0], row_of(self._scoring.given, 0))
            return len(flat(state))

    def _kinds(self, loop: Loop) -> Iterator[Indices]:
        """Ways to sort the rows for tracing, from the fewest kinds to the most."""
        design, x = self.design, next(iter(self._shown.values()))
        keys = [1 * design.teaches, *[design.lessons.question] * (len(design.lessons.questions.guess) <= 4)]
        one_hot = (np.count_nonzero(x.table.reshape(len(x.table), -1), axis=1) == 1).all()
        sparse = one_hot and x.table[0].size >= max(FEWEST_SPARSE, self.weights / FEWEST_SPARSE)
        yield distinct(*keys, *[x.codes] * bool(sparse))[0]
        taught = loop.rows["answer" if design.log.rewarded else "teaches"]
        keys += [x.codes, taught.codes, design.lessons.target.codes]
        if (whole := distinct(*keys)[0]).max() < MOST_KINDS:
            yield whole

    def _fastest(self, loop: Loop, noise: Array) -> tuple[Loop | Compiled, str]:
        """The fastest form of the loop that is right, and why that is the plain one, if it is. Rounding can
        change a simulated answer and all that follow, so only scores and traces are checked."""
        for kind in self._kinds(loop):
            try:
                with np.errstate(all="ignore"):
                    return loop.compiled(kind, self._usual_own, noise, not (noise.size or self._built_in)), ""
            except Exception as error:
                frames, own = traceback.extract_tb(error.__traceback__), str(file_of(self.learner))
                places = [f"line {frame.lineno}: " for frame in frames if frame.filename == own]
                reason = "".join([*places[-1:], str(error)])
        plain = f"The learner {self.learner.name!r} can only run as a plain loop ({reason})"
        limits.PLAIN_TRIALS.check(len(self.design.run), plain)
        return loop, f"{plain}, which is slow."

    @cached_property
    def scorer(self) -> tuple[Loop | Compiled, str]:
        silence = np.empty((len(self.design.run), 0))
        with blamed(self.learner), np.errstate(all="ignore"):
            if not np.isfinite(self._scoring.plainly(self._usual_own[0], silence, 0, 3)).all():
                raise InputError(
                    f"The learner {self.learner.name!r} gives outputs that are not finite at usual values of "
                    "its parameters. Mend it, or narrow their ranges."
                )
        return self._fastest(self._scoring, silence)

    def _runner(self, job: Job, noise: Array) -> Loop | Compiled:
        return self._loop(job) if self.scorer[1] else self._fastest(self._loop(job), noise)[0]

    def _run(
        self, runner: Loop | Compiled, values: Values, unit: Indices, noise: Array | None = None
    ) -> Array:
        own = [values[name] for name in self.parameters]
        own += list(values.get(HEAD_START, np.zeros((self.learner.head_starts, *own[0].shape))))
        noise = np.empty((len(unit), 0, own[0].shape[1])) if noise is None else noise
        precision = np.float32 if isinstance(runner, Compiled) else float
        with blamed(self.learner), np.errstate(all="ignore"):
            return runner(np.stack(own, axis=1, dtype=precision), noise, unit)

    def log_likelihood(self, values: Values, unit: Indices | None = None) -> Array:
        """Of the scored answers of each run, or each `unit` of rows, as (runs or units, draws)."""
        if unit is not None or np.bincount(self.design.run).max() <= SUMMED_AT_ONCE:
            return self._run(self.scorer[0], values, self.design.run if unit is None else unit)[:, 0]
        sums = self._run(self.scorer[0], values, self._pieces)[:, 0]
        return np.add.reduceat(sums, self._pieces[self.design.first_rows], dtype=float)

    @cached_property
    def _pieces(self) -> Indices:
        return distinct(self.design.run, np.arange(len(self.design.run)) // SUMMED_AT_ONCE)[0]

    def traces(self, values: Values) -> pd.DataFrame:
        """For each row, the mean over draws of the answer's probability, the prediction, its error and the
        learner's latents."""
        loop, design, rows = self._loop("trace"), self.design, len(self.design.run)
        found = self._run(self._runner("trace", np.empty((rows, 0))), values, np.arange(rows))
        found[:, 0] = np.exp(found[:, 0])
        (learner, *_), (knowledge, _) = loop.stepper.begin(self._usual_own[0], row_of(loop.given, 0))
        row = row_of(loop.rows, 0)
        latents = learner.latents(knowledge, getattr(row, "x", row))
        names = ["p_response", "prediction", "prediction_error", *latents]
        table = pd.DataFrame(found.mean(axis=2, dtype=float), design.frame.index, names)
        predicted = design.answered if design.log.rewarded else design.labelled
        known = {"p_response": design.answered, "prediction": predicted, "prediction_error": design.told}
        return table.assign(**{name: table[name].where(kept) for name, kept in known.items()})

    @cached_property
    def _simulator(self) -> Loop | Compiled:
        return self._runner("simulate", self._noise(1, np.random.default_rng(0))[..., 0])

    def simulate(self, values: Values, rng: np.random.Generator) -> tuple[Array, Array | None]:
        """Answers (rows, options, draws) where the log has them, and what they earned (rows, draws)."""
        noise = self._noise(values[self.learner.varies].shape[1], rng)
        found = self._run(self._simulator, values, np.arange(len(noise)), noise)
        return (found[:, :-1], found[:, -1]) if self.design.log.rewarded else (found, None)

    def answered_by(self, values: Values, rng: np.random.Generator) -> LearningDesign:
        """The design with the answers of one simulated person, whose `values` these are, for each real
        one."""
        answers, rewards = self.simulate(values, rng)
        earned = None if rewards is None else rewards[:, 0].astype(float)
        return self.design.answering(answers[..., 0].astype(float), self.design.answered, earned)

    def _noise(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        shape = len(self.design.run), draws
        parts = [rng.random((1, *shape)), self.response.noise(rng, shape)]
        parts += [outcomes(self.design, draws, rng)] if self.design.log.rewarded else []
        return np.concatenate(parts, dtype=np.float32).swapaxes(0, 1)


def outcomes(design: LearningDesign, draws: int, rng: np.random.Generator) -> Array:
    """What each option would have earned (options, rows, draws): the reward of one of the nearest trials of
    the run on which it was chosen for that stimulus. Failing that, its label tells, or else it earns the
    least."""
    right, answer, rewards = design.lessons.right, design.lessons.answer, design.reward
    told, rows = design.teaches, np.arange(len(design.run))
    by_label = [rewards[told & (np.sum(right * answer, axis=1) == was)] for was in (0, 1)]
    found = np.full((answer.shape[1], len(rows), draws), rewards[told].min())
    case = distinct(design.run, design.stimulus, design.lessons.question)[0] * len(rows)
    for k, own in enumerate(found):
        for was, earned in enumerate(by_label):
            if len(earned) and (labelled := right.any(axis=1) & (right[:, k] == was)).any():
                own[labelled] = rng.choice(earned, (labelled.sum(), draws))
        tried = np.sort((case + rows)[told & (answer[:, k] > 0)])
        low, here, high = (np.searchsorted(tried, case + shift) for shift in (0, rows, len(rows)))
        count, seen = np.minimum(high - low, NEARBY_REWARDS), (high > low) & ~right.any(axis=1)
        first = np.clip(here - count // 2, low, high - count)
        picked = first[seen, None] + (rng.random((seen.sum(), draws)) * count[seen, None]).astype(np.intp)
        own[seen] = rewards[tried[picked] % len(rows)]
    return found
