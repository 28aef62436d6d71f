"""The one interface behind the theory, its rivals and a user's own: a `Learner`, and the unchanging
`Model`."""

import copy
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from cogfit.arrays import Array, Mask
from cogfit.errors import InputError
from cogfit.models.arguments import Argument, Layout
from cogfit.models.world import World
from cogfit.theory.readouts import mean_similarity

Role = Literal["theory", "extension", "rival"]
Setting = dict[str, float]
"""A value for each free parameter."""


Range = float | tuple[float, float]
"""A number fixes a parameter, and a range (low, high) frees it."""


class Unavailable(Exception):
    """A model does not apply to these items. The message says why, and the report repeats it."""


class Learner:
    """What is known at each time or trial. Define `strengths`, or `start`, `predict` and `update`, or both.

    `parameters` fixes each parameter at a number or frees it within (low, high). Methods find the current
    value as an attribute of that name. It may be an array, shaped to broadcast with the arguments. The one
    that `varies` is log-normal over people. `name` defaults to the class's name in snake case.
    """

    name: str = ""
    role: Role = "rival"
    parameters: Mapping[str, Range] = {}
    varies: str = "tau"
    _usual: Sequence[Mapping[str, float]] = ()
    """Values of the shared parameters, from the best of which a fit starts. By default they are a grid."""

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    def strengths(self, s: Array, t: Array) -> Array:
        """a(t) of modes whose final strengths are s. Modes run along the last axis."""
        raise NotImplementedError

    def start(self, inputs: int, outputs: int) -> Any:
        """The state before the first trial: an array of weights, or a tuple of them."""
        raise NotImplementedError

    def predict(self, state: Any, x: Array) -> Array:
        """ŷ of shape (..., outputs, 1), for a stimulus x of shape (..., inputs, 1)."""
        raise NotImplementedError

    def update(self, state: Any, x: Array, y: Array) -> Any:
        """The state after seeing that the answer to x is y, of shape (..., outputs, 1)."""
        raise NotImplementedError

    def at(self, setting: Mapping[str, Any]) -> Self:
        """A copy with its parameters at these values."""
        fixed = copy.copy(self)
        vars(fixed).update(setting)
        return fixed

    def _inputs(self, stimuli: Array) -> Array:
        """What the learner is shown of each stimulus (stimuli, inputs): as a rule, a column vector."""
        return stimuli[:, :, None]

    def _trial(self, state: Any, x: Array, y: Array, shown: Mask | None) -> tuple[Array, Any]:
        """ŷ and the next state. An output that is not `shown` gets its own prediction as its target."""
        predicted = self.predict(state, x)
        return predicted, self.update(state, x, y if shown is None else np.where(shown, y, predicted))

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method, None) not in (None, getattr(Model, method, None))


class Model(Learner):
    """A learner that does not change. Define `kernel`, which gives all three readouts, or any of those.

    `grid` lists the values of each free parameter. Methods find the current value as an attribute of that
    name. `name` defaults to the class's name in snake case.
    """

    grid: Mapping[str, Sequence[float]] = {}

    def kernel(self, world: World, items: Sequence[str]) -> Array:
        """Inner products K, of shape (items, items)."""
        raise NotImplementedError

    def similarity(self, world: World, items: Sequence[str]) -> Array:
        """K_ij, of shape (items, items)."""
        return self.kernel(world, items)

    def typicality(self, world: World, items: Sequence[str], members: Sequence[str]) -> Array:
        """The mean of K_ij over the category's members j, of shape (items,)."""
        needed = list(dict.fromkeys([*items, *members]))
        inside = np.flatnonzero(np.isin(needed, members))
        return mean_similarity(self.kernel(world, needed), inside)[: len(items)]

    def induction(self, world: World, arguments: Sequence[Argument]) -> Array:
        """K_cP K_PP⁺ 1, averaged over the conclusion's items c, of shape (arguments,)."""
        layout = Layout.of(tuple(arguments))
        return layout.projected(self.kernel(world, layout.items))

    def settings(self, worlds: Sequence[World]) -> list[Setting]:
        """Every point of the grid, to be shared by these worlds. A fixed model has one, which is empty."""
        points = itertools.product(*self.grid.values())
        return [dict(zip(self.grid, map(float, point), strict=True)) for point in points]

    @property
    def has_kernel(self) -> bool:
        """Whether `similarity` gives inner products, from which distances follow."""
        return self._defines("kernel") and not self._defines("similarity")

    def does(self, task: str) -> bool:
        return self._defines("kernel") or self._defines(task)


def check_names_differ(added: Sequence[Learner], taken: Collection[str], what: str) -> None:
    names = [each.name for each in added]
    if clashes := [name for name in names if name in taken or names.count(name) > 1]:
        raise InputError(f"Two models are called {clashes[0]!r}. Rename your {what}.")
