"""The theory's learner and its rivals. Each step is gradient descent of size 1/τ on ½‖y − ŷ‖²."""

# ruff: noqa: RUF012  (parameters are never changed)

from collections.abc import Sequence

import numpy as np

from cogfit.arrays import Array
from cogfit.models.learner import Learner, check_names_differ
from cogfit.results.rows import CEILINGS
from cogfit.theory.dynamics import deep_strengths, shallow_strengths

TAU_RANGE = (0.5, 1e6)


class Deep(Learner):
    """ŷ = W²W¹x, from small weights."""

    role = "theory"
    tau: Array
    a0: Array
    parameters = {"tau": TAU_RANGE, "a0": (1e-12, 0.2)}

    def strengths(self, s: Array, t: Array) -> Array:
        return deep_strengths(s, t, self.tau, self.a0)

    def start(self, inputs: int, outputs: int) -> tuple[Array, Array]:
        """Each input and output has a hidden unit of its own. Every mode of any task then starts from a0, as
        it does from random weights in a wide hidden layer."""
        units = np.sqrt(2 * self.a0) * np.eye(inputs + outputs)
        return units[..., :inputs], units[..., inputs:, :]

    def predict(self, state: tuple[Array, Array], x: Array) -> Array:
        return state[1] @ (state[0] @ x)

    def update(self, state: tuple[Array, Array], x: Array, y: Array) -> tuple[Array, Array]:
        first, second = state
        hidden = first @ x
        error = (y - second @ hidden) / self.tau
        back = second.swapaxes(-1, -2) @ error
        return first + back * x.swapaxes(-1, -2), second + error * hidden.swapaxes(-1, -2)


class Shallow(Learner):
    """ŷ = Wx, from zero: the delta rule (Rescorla & Wagner 1972; Gluck & Bower 1988)."""

    tau: Array
    parameters = {"tau": TAU_RANGE}

    def strengths(self, s: Array, t: Array) -> Array:
        return shallow_strengths(s, t, self.tau)

    def start(self, inputs: int, outputs: int) -> Array:
        return np.zeros((outputs, inputs))

    def predict(self, state: Array, x: Array) -> Array:
        return state @ x

    def update(self, state: Array, x: Array, y: Array) -> Array:
        return state + (y - state @ x) * x.swapaxes(-1, -2) / self.tau


class Static(Learner):
    """No learning: each person knows some share of the answer throughout, which stands in for the gain.

    Where responses have a free scale that share says nothing, so each mode gets a free weight instead.
    """

    knowledge: Array
    parameters = {"knowledge": (1e-4, 100), "gain": 1.0}
    varies = "knowledge"

    def strengths(self, s: Array, t: Array) -> Array:
        return self.knowledge * s * np.ones_like(t)


LEARNERS: tuple[type[Learner], ...] = (Deep, Shallow, Static)
"""Those that are fitted to logs of trials."""


def learners_for(own: Sequence[Learner] = (), built_in: Sequence[type[Learner]] = LEARNERS) -> list[Learner]:
    """The theory's learner, then its built-in rivals, then the user's own."""
    check_names_differ(own, {*(learner.name for learner in built_in), *CEILINGS}, "learner")
    return [*(learner() for learner in built_in), *own]
