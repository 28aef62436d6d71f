"""Checks on responses: the declared scale, and undeclared codes for a missing value."""

from collections.abc import Callable

import numpy as np

from cogfit.arrays import Array
from cogfit.errors import InputError, warn
from cogfit.io.options import ScaleOptions

Locate = Callable[..., str]
"""From an index into the values to their place in the file."""

_USUAL_CODES = (-1, -9, -99, -999, -9999, 99, 999, 9999)


def check_values(
    values: Array, locate: Locate, scale: tuple[float, float] | None, refuse: bool = True
) -> None:
    """Refuse values outside the scale; with no scale, refuse or doubt what looks like a missing code."""
    if scale:
        for index in np.argwhere((values < scale[0]) | (values > scale[1]))[:1]:
            value = values[tuple(index)]
            raise InputError(
                f"{locate(*index)} holds {value:g}, outside the scale {scale[0]:g} to {scale[1]:g}. Correct "
                f"it or `scale`; or, if it means no value, set missing = [{value:g}]."
            )
    elif (code := _stray_code(values)) is not None:
        doubt = (
            f"{locate(*np.argwhere(values == code)[0])} holds {code}, which is apart from the other values "
            f"and looks like a code for a missing one. If it is, set missing = [{code}]."
        )
        if refuse:
            raise InputError(f"{doubt} If it is a real value, declare scale = [lowest, highest].")
        warn(doubt)


def _stray_code(values: Array) -> int | None:
    """A usual code that is the only negative value, or over three times as far from 0 as any other."""
    present = [code for code in _USUAL_CODES if (values == code).any()]
    rest = values[~np.isin(values, present) & ~np.isnan(values)] if present else np.empty(0)
    for code in present if rest.size else ():
        # -1 beside 0 and 1 may be a response, if it is about as common as they are.
        balanced = rest.max() == -code and (rest.min() == -code or (values == code).sum() > rest.size / 4)
        lone_negative = code < 0 <= rest.min() and not balanced
        if lone_negative or (abs(code) > 9 and abs(code) > 3 * np.abs(rest).max()):
            return code
    return None


def reversed_values(values: Array, options: ScaleOptions, observed: Array) -> Array:
    """lowest + highest − value, with the ends of the declared scale or else of the `observed` values."""
    low, high = options.scale or (observed.min(), observed.max())
    return low + high - values
