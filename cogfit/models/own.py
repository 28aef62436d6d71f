"""A user's own models and learners: loading them from a file, and checking what they declare and return."""

import copy
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import numpy as np
import pandas as pd

from cogfit.arrays import Array, first_of
from cogfit.data.labels import positions_of
from cogfit.errors import InputError
from cogfit.models.arguments import Argument
from cogfit.models.learner import Learner, Model, Role, Setting, Unavailable
from cogfit.models.world import World

READOUTS = ("typicality", "induction", "similarity")
MODEL_MEMBERS = {
    *READOUTS,
    "kernel",
    "name",
    "role",
    "grid",
    "settings",
    "at",
    "has_kernel",
    "does",
    "_defines",
}
MOST_FREE = 8

MOST_SETTINGS = 1000
ASYMMETRY = 1e-6


def load_models(path: str | Path) -> tuple[Learner, ...]:
    """Run a Python file, and return its models.

    They are its subclasses of `Model` or `Learner`, and its functions whose only required parameter is
    called `features`.
    Names that start with an underscore are left out.
    """
    path = Path(path)
    module = _run(path)
    found = [
        value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    ]
    models = tuple(own_model(value, path) for value in dict.fromkeys(filter(_is_model, found)))
    if not models:
        raise InputError(
            f"{path} defines no model. Write a subclass of cogfit.Model, or a function of one parameter, "
            "`features`, that returns an item × item kernel."
        )
    return models


def own_model(source: Any, path: Path | None = None) -> Learner:
    """A checked model or learner, from its class, an instance, or a function of the feature table."""
    if isinstance(source, OwnModel):
        return source
    if not (isinstance(source, Learner) or callable(source)) or (
        isinstance(source, type) and not issubclass(source, Learner)
    ):
        raise InputError(
            f"{source!r} is not a model. Give a subclass of cogfit.Model or cogfit.Learner, or a function "
            "from the feature table to an item × item kernel. The built-in models are always included."
        )
    path = path or _file_of(source)
    if isinstance(source, type):
        with _blamed(path, source.__name__):
            source = source()
    if isinstance(source, Model) or not isinstance(source, Learner):
        return OwnModel(source, path)
    _check_learner(source, path)
    return source


def _file_of(source: Any) -> Path:
    """Where its code is, which in a notebook is a cell."""
    owner = source if isinstance(source, type) else type(source)
    codes = [each.__code__ for each in (source, *vars(owner).values()) if inspect.isfunction(each)]
    return Path(codes[0].co_filename if codes else owner.__name__)


def _fault(learner: Learner, path: Path, message: str) -> InputError:
    return InputError(f"{path}: the model {learner.name!r} {message}.")


def _check_identity(learner: Learner, path: Path) -> None:
    if not isinstance(learner.name, str) or not learner.name.strip():
        raise _fault(learner, path, "has no name. Set `name` to some text")
    if learner.role not in get_args(Role):
        raise _fault(learner, path, f"has the role {learner.role!r}. Choose from {', '.join(get_args(Role))}")


def _check_learner(learner: Learner, path: Path) -> None:
    _check_identity(learner, path)
    steps = [learner._defines(method) for method in ("start", "predict", "update")]
    if not (all(steps) or (learner._defines("strengths") and not any(steps))):
        raise _fault(learner, path, "needs the method strengths, or all of start, predict and update")
    try:
        ends = {name: np.broadcast_to(np.array(each, float), 2) for name, each in learner.parameters.items()}
    except (AttributeError, TypeError, ValueError):
        ends = {"": np.full(2, np.nan)}
    if not all(-np.inf < low <= high < np.inf for low, high in ends.values()):
        raise _fault(learner, path, 'needs a number or a range for each parameter, as in {"tau": (1, 1e4)}')
    if names := [name for name in ends if not str(name).isidentifier() or hasattr(Learner, name)]:
        raise _fault(learner, path, f"cannot have a parameter called {names[0]!r}. Rename it")
    if sum(low < high for low, high in ends.values()) > MOST_FREE:
        raise _fault(learner, path, f"has over {MOST_FREE} free parameters. Fix some at a number")
    if not 0 < ends.get(learner.varies, [0])[0] < ends.get(learner.varies, [0, 0])[1]:
        mend = "Give it one, or set `varies` to the parameter that differs between people"
        raise _fault(learner, path, f"has no range of positive numbers for {learner.varies!r}. {mend}")


def blamed(learner: Learner) -> AbstractContextManager[None]:
    """Around calls to a learner: if it is the user's own, its faults are reported as faults of the input."""
    ours = type(learner).__module__.startswith("cogfit.")
    return nullcontext() if ours else _blamed(_file_of(learner), learner.name)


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
    try:
        with _blamed(path, "the file"):
            exec(compile(source, str(path), "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]  # so that its classes are sent to workers whole, not by name
    return module


def _is_model(value: Any) -> bool:
    if inspect.isclass(value):
        return issubclass(value, Learner)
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

    def __init__(self, source: Any, path: Path) -> None:
        self._path = path
        self._model: Model = source if isinstance(source, Model) else _Function(source, self._matrix)
        self.name, self.role, self.grid = self._model.name, self._model.role, self._model.grid
        self._check_declarations()

    def _check_declarations(self) -> None:
        _check_identity(self, self._path)
        if not any(map(self.does, READOUTS)):
            raise self._fault(f"predicts nothing. Give it a method called kernel, {', '.join(READOUTS)}")
        try:
            sizes = [len([float(value) for value in values]) for values in self.grid.values()]
        except (AttributeError, TypeError, ValueError):
            raise self._fault('needs lists of numbers in its grid, as in {"power": [1, 2]}') from None
        if not 1 <= np.prod(sizes, dtype=float) <= MOST_SETTINGS:
            raise self._fault(
                f"has {np.prod(sizes, dtype=float):,.0f} grid points. Give 1 to {MOST_SETTINGS}"
            )
        for parameter in self.grid:
            if not str(parameter).isidentifier() or parameter in MODEL_MEMBERS:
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

    def at(self, setting: Mapping[str, Any]) -> "OwnModel":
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
        if (place := first_of(np.argwhere(~np.isfinite(numbers)))) is not None:
            where = " and ".join(repr(cases[k]) for k in place)
            raise self._fault(f"returned {numbers[tuple(place)]} for {where}. Return finite numbers")
        return numbers

    def _fault(self, message: str) -> InputError:
        return _fault(self, self._path, message)


class _Function(Model):
    """A function from the whole feature table to the kernel of all its items."""

    def __init__(
        self, function: Callable[[pd.DataFrame], Any], checked: Callable[[Any, Sequence[str]], Array]
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function, self._checked = function, checked

    def kernel(self, world: World, items: Sequence[str]) -> Array:
        whole = world.remember(
            self._function, lambda: self._checked(self._function(world.features), world.table.items)
        )
        return whole[np.ix_(world.rows(items), world.rows(items))]
