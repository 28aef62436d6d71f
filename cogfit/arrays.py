"""Array types shared by every layer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def frozen(values: ArrayLike) -> Array:
    """A read-only float64 copy."""
    copy = np.array(values, dtype=np.float64, order="C")
    copy.flags.writeable = False
    return copy


def first_of(entries: Iterable[Any]) -> Any:
    """The first entry, or None if there is none."""
    return next(iter(entries), None)
