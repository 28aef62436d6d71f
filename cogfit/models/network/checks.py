"""Checks on what users pass to `DeepLinear`."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array, Indices
from cogfit.errors import InputError
from cogfit.observations.labels import positions_of

Labels = str | Iterable[str]


def named_positions(labels: Labels, available: tuple[str, ...], what: str) -> Indices:
    wanted = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    if not wanted:
        raise InputError(f"Name at least one of the {what}.")
    return np.unique(positions_of(wanted, available, what))


def as_times(t: ArrayLike) -> Array:
    times = np.asarray(t)
    valid = times.dtype.kind in "iuf" and times.ndim <= 1 and bool(np.all(times >= 0))
    require(valid, "t", t, "a time from 0 to math.inf")
    return times.astype(float)


def as_time(t: float) -> Array:
    require(np.ndim(t) == 0, "t", t, "one time")
    return as_times(t)


def require_count(name: str, value: object) -> None:
    require(isinstance(value, Integral) and int(value) >= 1, name, value, "a whole number, 1 or more")


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} is {value!r}. Give {wanted}.")
