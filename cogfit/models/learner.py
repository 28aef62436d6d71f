"""The one protocol behind the theory, its rivals and a user's own model."""

import copy
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Literal, Self, get_args

import numpy as np

from cogfit.arrays import Array
from cogfit.models.arguments import Argument, Layout
from cogfit.models.world import World
from cogfit.theory.readouts import mean_similarity

Task = Literal["typicality", "induction", "similarity"]
Role = Literal["theory", "extension", "rival"]
Setting = dict[str, float]
"""A value for each free parameter."""

TASKS: tuple[Task, ...] = get_args(Task)


class Unavailable(Exception):
    """A model does not apply to these items. The message says why, and the report repeats it."""


class Model:
    """Define `kernel`, which gives all three readouts, or any of the readouts themselves.

    `grid` lists the values of each free parameter. Methods find the current value as an attribute of that
    name. `name` defaults to the class's name in snake case.
    """

    name: str = ""
    role: Role = "rival"
    grid: Mapping[str, Sequence[float]] = {}

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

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

    def at(self, setting: Setting) -> Self:
        """A copy with its free parameters at these values."""
        fixed = copy.copy(self)
        vars(fixed).update(setting)
        return fixed

    @property
    def has_kernel(self) -> bool:
        """Whether `similarity` gives inner products, from which distances follow."""
        return self._defines("kernel") and not self._defines("similarity")

    def does(self, task: Task) -> bool:
        return self._defines("kernel") or self._defines(task)

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Model, method)
