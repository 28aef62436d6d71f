"""The theory's network, and the rivals that also learn from errors. A step is gradient descent of size 1/τ on
½‖y − ŷ‖²."""

# ruff: noqa: RUF012  (parameters are never changed)

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from cogfit.arrays import Array
from cogfit.engine.learner import Learner
from cogfit.engine.loops import Column
from cogfit.engine.ranges import Range
from cogfit.learners.coding import input_distances
from cogfit.learners.design import LearningDesign
from cogfit.models.model import Unavailable
from cogfit.theory.dynamics import deep_strengths, shallow_strengths

LONGEST_TAU = 1e6
MOST_HEAD_STARTS, FEWEST_HIDDEN = 6, 8
MOST_EXEMPLARS, MOST_CUES = 64, 128


class BuiltIn(Learner):
    """A learner that is told more of the task than the sizes of x and y."""

    tau: Array
    parameters: Mapping[str, Range] = {"tau": (0.5, LONGEST_TAU)}
    highest_medians: Mapping[str, float] = {}

    def for_design(self, design: LearningDesign) -> Self:
        """A copy whose ranges suit the design. It raises `Unavailable` if the learner does not apply."""
        usual = {"tau": max(float(np.median(np.bincount(design.run, design.teaches))) / 10, 3)}
        return self.at({"usual": usual | {**self.usual}, "head_starts": head_starts_for(design.modes)})

    def shown(self, design: LearningDesign) -> Column | Mapping[str, Column]:
        """What x is on each row."""
        return Column(design.stimuli[:, :, None], design.stimulus)

    def given(self, design: LearningDesign) -> Mapping[str, Column]:
        """Attributes that differ from run to run."""
        return {}

    def _fastest(self, tau: float, **ranges: tuple[float, float]) -> Self:
        """With τ no smaller than this, below which steps would diverge."""
        return self.at(
            {"parameters": {**self.parameters, "tau": (tau, max(LONGEST_TAU, 1e4 * tau)), **ranges}}
        )


def head_starts_for(parts: int) -> int:
    """One part needs none, since the learner's own parameters already vary."""
    return min(parts, MOST_HEAD_STARTS) if parts > 1 else 0


def factors(head_start: Array, parts: int) -> Array:
    """e^head start, for each of so many parts. Those beyond the last have none."""
    return np.exp(np.concatenate([np.minimum(head_start, 8), np.zeros(parts)])[:parts])


def mean_square(design: LearningDesign) -> float:
    return float(np.mean(np.sum(design.stimuli**2, axis=1)[design.stimulus]))


class Linear(BuiltIn):
    """ŷ = Wx. Each person has their head starts along the columns of `u` and `v`, which are the run's
    strongest modes or, if those are not known, the first outputs and inputs. Latents always follow the
    modes."""

    u: Array
    v: Array
    mode_u: Array
    mode_v: Array

    def for_design(self, design: LearningDesign) -> Self:
        parts = design.modes if design.rules_known else min(design.outputs, design.stimuli.shape[1])
        return super().for_design(design).at({"head_starts": head_starts_for(parts)})

    def given(self, design: LearningDesign) -> Mapping[str, Column]:
        given, rule = {}, design.rule[design.first_rows]
        for name in "uv":
            modes = given[f"mode_{name}"] = Column(
                design.by_rule(name, min(design.modes, MOST_HEAD_STARTS)), rule
            )
            axes = Column(np.eye(modes.table.shape[1], max(self.head_starts, 1))[None], 0 * rule)
            given[name] = modes if design.rules_known else axes
        return given

    def stretched(self, vectors: Array, modes: Array, by: Array) -> Array:
        """The columns of `vectors`, made longer `by` a factor along each of the `modes`."""
        return vectors + modes * (by - 1) @ (modes.T @ vectors)

    def latents(self, state: Any, x: Array) -> Mapping[str, float]:
        strengths = (self.mode_u * self.predict(state, self.mode_v)).sum(axis=0)
        return {f"mode_{k}": strength for k, strength in enumerate(strengths, 1)}


class Deep(Linear):
    """ŷ = W²W¹x, from small weights. Mode α starts from a0·(1 + head start α/3)³, as random weights give each
    mode a χ² start of its own.

    It is scored with a median a0 of at most a tenth of the strongest mode. From larger weights there would be
    no stages, and the network would contain the delta rule, which then could never refute it.

    Only ‖W¹v + W²ᵀu‖² = 4·a0 sets a mode's course. So one layer can start at zero, with a hidden unit for
    each input or each output, whichever are fewer.
    """

    role = "theory"
    a0: Array
    parameters = {"tau": (0.5, LONGEST_TAU), "a0": (1e-12, 0.2)}

    def for_design(self, design: LearningDesign) -> Self:
        ends = np.array([(rule.s / rule.d).max() for rule in design.rules])[design.rule]
        strongest, fitted = max(float(np.median(ends)), 0.3 * design.top), super().for_design(design)
        fitted = fitted._fastest(strongest * mean_square(design), a0=(1e-12 * strongest, strongest / 2))
        pace = float(np.median(np.array([rule.s[0] for rule in design.rules])[design.rule]))
        usual = {"tau": 2 * fitted.usual["tau"] * pace, "a0": strongest / 100}
        return fitted.at({"usual": usual, "highest_medians": {"a0": strongest / 10}})

    def _starts(self, modes: int) -> Array:
        """Over a0. The cube of a normal variable is close to χ² (Wilson & Hilferty 1931)."""
        return factors(3 * np.log(np.maximum(1 + self.head_start / 3, 0.01)), modes)

    def strengths(self, s: Array, t: Array) -> Array:
        a0 = self.a0 * self._starts(len(s)) if self.head_starts else self.a0
        return deep_strengths(s, t, self.tau, a0)

    def start(self, inputs: int, outputs: int) -> tuple[Array, Array]:
        largest = np.max(self.parameters["a0"]) / self.a0
        sizes = np.sqrt(np.minimum(self._starts(self.u.shape[1]), np.maximum(largest, 1)))
        modes = self.v if inputs <= outputs else self.u
        layer = 2 * np.sqrt(self.a0) * self.stretched(np.eye(len(modes)), modes, sizes)
        blank = np.zeros((outputs, inputs))
        return (layer, blank) if inputs <= outputs else (blank, layer)

    def predict(self, state: Any, x: Array) -> Array:
        return state[1] @ (state[0] @ x)

    def update(self, state: Any, x: Array, y: Array) -> tuple[Array, Array]:
        (first, second), step = state, (y - self.predict(state, x)) / self.tau
        return first + (second.T @ step) @ x.T, second + step @ (first @ x).T


class Shallow(Linear):
    """ŷ = Wx, from zero: the delta rule (Rescorla & Wagner 1972). Mode α is learned e^(head start α) times
    as fast as 1/τ, but never so fast that a step overshoots."""

    def for_design(self, design: LearningDesign) -> Self:
        return super().for_design(design)._fastest(mean_square(design) / 1.5)

    def strengths(self, s: Array, t: Array) -> Array:
        return shallow_strengths(s, t * factors(self.head_start, len(s)) if self.head_starts else t, self.tau)

    def start(self, inputs: int, outputs: int) -> Array:
        return np.zeros((outputs, inputs))

    def predict(self, state: Array, x: Array) -> Array:
        return state @ x

    def update(self, state: Array, x: Array, y: Array) -> Array:
        fastest = np.maximum(self.tau / np.min(self.parameters["tau"]), 1)
        step = (y - state @ x) / self.tau
        paces = np.minimum(factors(self.head_start, self.u.shape[1]), fastest)
        if len(x) <= len(y):
            return state + step @ self.stretched(x, self.v, paces).T
        return state + self.stretched(step, self.u, paces) @ x.T


class Nonlinear(Linear):
    """ŷ = W² tanh(W¹x + b): a network with a saturating hidden layer, after Rogers & McClelland (2004).

    W² starts at zero, and [W¹ b] at one fixed draw of weights, whose SD is `scale`·e^(head start α/2) along
    mode α.
    """

    role = "extension"
    scale: Array
    parameters = {"tau": (1, LONGEST_TAU), "scale": (1e-4, 3)}
    usual = {"scale": 0.1}

    def start(self, inputs: int, outputs: int) -> tuple[Array, Array, Array]:
        hidden = max(min(inputs, outputs) + 1, FEWEST_HIDDEN)
        drawn = np.sin(np.arange(1, hidden * (inputs + 1) + 1) ** 2).reshape(hidden, -1)
        u, _, vt = np.linalg.svd(drawn, full_matrices=False)
        first = self.scale * (np.sqrt(max(drawn.shape)) * u @ vt)
        sizes = np.sqrt(factors(self.head_start, self.v.shape[1]))
        return self.stretched(first[:, 1:].T, self.v, sizes).T, first[:, :1], np.zeros((outputs, hidden))

    def predict(self, state: Any, x: Array) -> Array:
        return state[2] @ np.tanh(state[0] @ x + state[1])

    def update(self, state: Any, x: Array, y: Array) -> tuple[Array, Array, Array]:
        (first, bias, second), step = state, (y - self.predict(state, x)) / self.tau
        hidden = np.tanh(first @ x + bias)
        back = (second.T @ step) * (1 - hidden * hidden)
        return first + back @ x.T, bias + back, second + step @ hidden.T

    def latents(self, state: Any, x: Array) -> Mapping[str, float]:
        return {}


class ByExemplars(BuiltIn):
    """x is the stimulus's distance (exemplars, columns) from each exemplar. Every stimulus is one, unless
    there are over `most`: then each next exemplar is the stimulus farthest from those so far. Each column of
    the stimulus has a head start."""

    most: int

    def for_design(self, design: LearningDesign) -> Self:
        if not design.described:
            raise Unavailable("on one-hot items it is the delta rule")
        return super().for_design(design).at({"head_starts": head_starts_for(design.examples.shape[1])})

    def shown(self, design: LearningDesign) -> Column:
        examples, chosen = design.examples, [0]
        nearest = np.full(len(examples), np.inf)
        while len(chosen) < self.most < len(examples):
            nearest = np.minimum(
                nearest, input_distances(examples, examples.iloc[chosen[-1:]]).sum(axis=(1, 2))
            )
            chosen.append(int(nearest.argmax()))
        exemplars = examples.iloc[chosen] if self.most < len(examples) else examples
        return Column(input_distances(examples, exemplars), design.stimulus)


class Configural(ByExemplars):
    """The delta rule on a cue for each input's value and each conjunction of those (Gluck & Bower 1988).

    A cue's salience is the product of its inputs' e^(head start). Only the cues that stimuli share matter:
    with saliences c_i they weigh Π(1 + c_i·match_i) − 1. So a step moves each exemplar's prediction by its
    share of the stimulus's cues, and a stimulus is predicted as its nearest exemplar is.
    """

    most = MOST_CUES

    def start(self, inputs: int, outputs: int) -> Array:
        return np.zeros((outputs, inputs))

    def shown(self, design: LearningDesign) -> Mapping[str, Column]:  # type: ignore[override]
        distances, index = super().shown(design)
        nearest = np.eye(distances.shape[1])[distances.sum(axis=2).argmin(axis=1), :, None]
        return {"matches": Column(1 - distances, index), "exemplar": Column(nearest, index)}

    def predict(self, state: Array, x: Any) -> Array:
        return state @ x.exemplar

    def update(self, state: Array, x: Any, y: Array) -> Array:
        saliences = factors(self.head_start, x.matches.shape[1])
        shares = (np.prod(1 + saliences * x.matches, axis=1) - 1) / (np.prod(1 + saliences) - 1)
        return state + (y - self.predict(state, x)) / self.tau * shares


class Alcove(ByExemplars):
    """Exemplars with learned attention α (Kruschke 1992): h_j = exp(−specificity·mean_i α_i |x_i − e_ji|).

    α starts at e^(head start) and stays positive. Its step is `attention` times that of the weights. Teachers
    of labels are humble: they ask for at least 1 or at most 0, from a start of ½, so ŷ − ½ is half of
    Kruschke's output.
    """

    specificity: Array
    attention: Array
    parameters = {"tau": (1.5, LONGEST_TAU), "specificity": (0.3, 60), "attention": (1e-3, 400)}
    usual = {"specificity": 5.0, "attention": 3.0}
    most, columns, humble = MOST_EXEMPLARS, 1, True

    def for_design(self, design: LearningDesign) -> Self:
        humble = design.choices and not (design.log.rewarded or design.log.about_features)
        return super().for_design(design).at({"humble": humble, "columns": design.examples.shape[1]})

    def start(self, inputs: int, outputs: int) -> tuple[Array, Array]:
        return np.zeros((outputs, inputs)), factors(np.minimum(self.head_start, 3), self.columns)[:, None]

    def _hidden(self, alpha: Array, x: Array) -> Array:
        return np.exp(x @ (-self.specificity / self.columns * alpha))

    def predict(self, state: Any, x: Array) -> Array:
        return state[0] @ self._hidden(state[1], x) + self.humble / 2

    def update(self, state: Any, x: Array, y: Array) -> tuple[Array, Array]:
        (weights, alpha), predicted = state, self.predict(state, x)
        hidden, step = self._hidden(alpha, x), (y - predicted) / self.tau
        if self.humble:
            step = step * ((y - predicted) * (y - 0.5) > 0)
        change = x.T @ (weights.T @ step * hidden) * (self.attention * self.specificity / self.columns)
        return weights + step @ hidden.T, np.maximum(alpha - change, 0)

    def latents(self, state: Any, x: Array) -> Mapping[str, float]:
        return {f"attention_{k}": alpha for k, alpha in enumerate(state[1][:, 0], 1)}
