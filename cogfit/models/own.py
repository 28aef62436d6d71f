"""A user's own models: loading them from a file, and checking what they return."""

import copy
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import numpy as np
import pandas as pd

from cogfit.arrays import Array
from cogfit.data.labels import positions_of
from cogfit.errors import InputError
from cogfit.models.arguments import Argument
from cogfit.models.learner import TASKS, Model, Role, Setting, Unavailable
from cogfit.models.world import World

MOST_SETTINGS = 1000
ASYMMETRY = 1e-6


def load_models(path: str | Path) -> tuple[Model, ...]:
    """Run a Python file, and return its models.

    They are its subclasses of `Model`, and its functions whose only required parameter is called `features`.
    Names that start with an underscore are left out.
    """
    path = Path(path)
    module = _run(path)
    found = [
        value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    ]
    models = tuple(OwnModel(value, path) for value in dict.fromkeys(filter(_is_model, found)))
    if not models:
        raise InputError(
            f"{path} defines no model. Write a subclass of cogfit.Model, or a function of one parameter, "
            "`features`, that returns an item × item kernel."
        )
    return models


def _run(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}). Check the path under `models`."
        ) from None
    module = ModuleType("cogfit_own_" + sha256(bytes(path.resolve())).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up here
    with _blamed(path, "the file"):
        exec(compile(source, str(path), "exec"), vars(module))
    return module


def _is_model(value: Any) -> bool:
    if inspect.isclass(value):
        return issubclass(value, Model)
    if not inspect.isfunction(value):
        return False
    parameters = inspect.signature(value).parameters.values()
    return [each.name for each in parameters if each.default is each.empty] == ["features"]


@contextmanager
def _blamed(path: Path, what: str) -> Iterator[None]:
    """Turn an exception in the user's code into a message that names its line."""
    try:
        yield
    except Unavailable:
        raise
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        if isinstance(error, SyntaxError):
            lines = [error.lineno]
        if isinstance(error, InputError) and not lines:
            raise
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(
            f"{place}: {what} raised {type(error).__name__}: {error}. Mend it, or remove the model."
        ) from error


class OwnModel(Model):
    """A user's class or function, whose faults are reported as faults of the input."""

    def __init__(self, source: type[Model] | Callable[[pd.DataFrame], Any], path: Path) -> None:
        self._path = path
        with _blamed(path, source.__name__):
            self._model: Model = source() if isinstance(source, type) else _Function(source, self._matrix)
        self.name, self.role, self.grid = self._model.name, self._model.role, self._model.grid
        self._check_declarations()

    def _check_declarations(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise self._fault("has no name. Set `name` to some text")
        if self.role not in get_args(Role):
            raise self._fault(f"has the role {self.role!r}. Choose from {', '.join(get_args(Role))}")
        if not any(map(self.does, TASKS)):
            raise self._fault(f"predicts nothing. Give it a method called kernel, {', '.join(TASKS)}")
        try:
            sizes = [len([float(value) for value in values]) for values in self.grid.values()]
        except (AttributeError, TypeError, ValueError):
            raise self._fault('needs lists of numbers in its grid, as in {"power": [1, 2]}') from None
        if not 1 <= np.prod(sizes, dtype=float) <= MOST_SETTINGS:
            raise self._fault(
                f"has {np.prod(sizes, dtype=float):,.0f} grid points. Give 1 to {MOST_SETTINGS}"
            )
        for parameter in self.grid:
            if not str(parameter).isidentifier() or hasattr(Model, parameter):
                raise self._fault(f"cannot have a parameter called {parameter!r}. Rename it")

    def kernel(self, world: World, items: Sequence[str]) -> Array:
        with _blamed(self._path, f"{self.name}.kernel"):
            return self._matrix(self._model.kernel(world, items), items)

    def similarity(self, world: World, items: Sequence[str]) -> Array:
        with _blamed(self._path, f"{self.name}.similarity"):
            return self._matrix(self._model.similarity(world, items), items)

    def typicality(self, world: World, items: Sequence[str], members: Sequence[str]) -> Array:
        if not self._defines("typicality"):
            return super().typicality(world, items, members)
        with _blamed(self._path, f"{self.name}.typicality"):
            values = self._model.typicality(world, items, members)
            if isinstance(values, pd.Series):
                values = values.iloc[self._positions(items, values.index)]
            return self._numbers(values, items, 1)

    def induction(self, world: World, arguments: Sequence[Argument]) -> Array:
        if not self._defines("induction"):
            return super().induction(world, arguments)
        with _blamed(self._path, f"{self.name}.induction"):
            return self._numbers(self._model.induction(world, arguments), arguments, 1)

    def settings(self, worlds: Sequence[World]) -> list[Setting]:
        with _blamed(self._path, f"{self.name}.settings"):
            return self._model.settings(worlds)

    def at(self, setting: Setting) -> "OwnModel":
        fixed = copy.copy(self)
        fixed._model = self._model.at(setting)
        return fixed

    def _defines(self, method: str) -> bool:
        return self._model._defines(method)

    def _matrix(self, values: Any, items: Sequence[str]) -> Array:
        if isinstance(values, pd.DataFrame):
            values = values.iloc[self._positions(items, values.index), self._positions(items, values.columns)]
        matrix = self._numbers(values, items, 2)
        if np.abs(matrix - matrix.T).max() > ASYMMETRY * np.abs(matrix).max():
            raise self._fault("returned a matrix that is not symmetric. Average it with its transpose")
        return matrix

    def _positions(self, items: Sequence[str], index: pd.Index) -> Any:
        """Labelled results are matched by label, and results with pandas's default index by position."""
        if isinstance(index, pd.RangeIndex):
            return slice(None)
        return positions_of(items, list(map(str, index)), f"labels that {self.name} in {self._path} returned")

    def _numbers(self, values: Any, cases: Sequence[object], dimensions: int) -> Array:
        shape = (len(cases),) * dimensions
        try:
            numbers = np.asarray(values)
            numbers = numbers.astype(float, casting="unsafe" if numbers.dtype == object else "same_kind")
        except (TypeError, ValueError):
            raise self._fault(f"returned something other than real numbers. Return shape {shape}") from None
        if numbers.shape != shape:
            got = "nothing" if values is None else f"shape {numbers.shape}"
            raise self._fault(f"returned {got} for {len(cases)} cases. Return shape {shape}")
        for place in np.argwhere(~np.isfinite(numbers))[:1]:
            where = " and ".join(repr(cases[k]) for k in place)
            raise self._fault(f"returned {numbers[tuple(place)]} for {where}. Return finite numbers")
        return numbers

    def _fault(self, message: str) -> InputError:
        return InputError(f"{self._path}: the model {self.name!r} {message}.")


class _Function(Model):
    """A function from the whole feature table to the kernel of all its items."""

    def __init__(
        self, function: Callable[[pd.DataFrame], Any], checked: Callable[[Any, Sequence[str]], Array]
    ) -> None:
        self.name, self._function, self._checked = function.__name__, function, checked

    def kernel(self, world: World, items: Sequence[str]) -> Array:
        whole = world.remember(
            self._function, lambda: self._checked(self._function(world.features), world.table.items)
        )
        return whole[np.ix_(world.rows(items), world.rows(items))]
