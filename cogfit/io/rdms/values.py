"""Square matrices to pairs, and the signs that RDMs do not hold what `measure` says."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import squareform

from cogfit.arrays import Array
from cogfit.errors import InputError, warn
from cogfit.io.options import RDMOptions
from cogfit.io.values import Locate, check_values
from cogfit.observations import Kind, Measure, RDMs

_ROUNDING = 1e-6
_SKEW_ITEMS = 200


@dataclass(frozen=True)
class Request:
    """What the user asked to have read."""

    name: str
    measure: Measure
    kind: Kind
    base: Path
    options: RDMOptions

    @property
    def high_is_alike(self) -> bool:
        """Whether, in the file, a larger number means more similar."""
        return (self.measure == "similarity") != self.options.reverse


def check_pairs(values: Array, locate: Locate, request: Request) -> None:
    for index in np.argwhere(np.isinf(values))[:1]:
        raise InputError(
            f"{locate(*index)} is infinite. Correct it, or set missing = ['{values[tuple(index)]}']."
        )
    check_values(values, locate, request.options.scale)


def condensed(matrix: Array, locate: Locate, request: Request) -> Array:
    """The pairs of a square matrix: the mean of its two triangles, or whichever is given."""
    rows, columns = np.triu_indices(len(matrix), 1)
    upper, lower = matrix[rows, columns].astype(float), matrix[columns, rows].astype(float)
    symmetric = np.array_equal(upper, lower, equal_nan=True)
    if not symmetric and ((upper == 0) | (lower == 0)).all():
        k = np.argmax(upper != lower)
        zero = (rows[k], columns[k]) if upper[k] == 0 else (columns[k], rows[k])
        warn(
            f"{locate(*zero)} is 0, as is one cell of every pair. The zeros were taken for an unused "
            "triangle."
        )
        upper, lower = (
            np.where(upper == 0, np.nan, upper),
            np.where((lower == 0) & (upper != 0), np.nan, lower),
        )
    check_pairs(upper, lambda k: locate(rows[k], columns[k]), request)
    values = upper
    if not symmetric:
        check_pairs(lower, lambda k: locate(columns[k], rows[k]), request)
        values = np.where(np.isnan(upper), lower, np.where(np.isnan(lower), upper, upper / 2 + lower / 2))
        gaps = np.nan_to_num(np.abs(upper - lower))
        if gaps.max() > _ROUNDING * np.nanmax(np.abs(values)):
            k = gaps.argmax()
            warn(
                f"{locate(rows[k], columns[k])} holds {upper[k]:g}, but its mirror image holds "
                f"{lower[k]:g}. The matrix is not symmetric, so each pair is the mean of its two cells."
            )
    check_diagonal(np.diagonal(matrix).astype(float), values, lambda k: locate(k, k), request)
    return values


def check_diagonal(diagonal: Array, pairs: Array, locate: Locate, request: Request) -> None:
    """An item is most like itself, so the diagonal shows which way the numbers run. It is not kept."""
    known, others = np.flatnonzero(np.isfinite(diagonal)), pairs[np.isfinite(pairs)]
    if not known.size or not others.size:
        return
    k = known[np.abs(diagonal[known]).argmax()]
    zero = abs(diagonal[k]) <= _ROUNDING * np.abs(others).max()
    place = f"{locate(k)}, an item against itself, holds {diagonal[k]:g}"
    mend = "Check `measure` and `reverse`, and that rows and columns are in the order of their labels."
    if request.high_is_alike:
        if diagonal[known].max() <= others.min() < others.max():
            warn(f"{place}, the least of any pair, so these may be distances, not similarities. {mend}")
    elif not zero and diagonal[known].min() >= others.max():
        raise InputError(
            f'{place}, the most of any pair, so these are similarities. Set measure = "similarity".'
        )
    elif not zero and not diagonal[known].max() <= others.min():
        warn(f"{place}, where a distance is 0. The diagonal was not used. {mend}")


def check_measure(rdms: RDMs, what: str) -> None:
    """Warn of values that the measure cannot take, or that seem to run the other way."""
    low, high = np.nanmin(rdms.values), np.nanmax(rdms.values)
    if rdms.measure not in ("similarity", "crossnobis") and low < -_ROUNDING * abs(high):
        warn(f"{what} holds {low:g}, but a {rdms.measure} is never negative. Check `measure` and `missing`.")
    elif rdms.measure == "correlation_distance" and high > 2 + _ROUNDING:
        warn(f"{what} holds {high:g}, but a correlation distance is at most 2. Check `measure`.")
    skew = _skew(rdms.select(sorted(rdms.items)[:_SKEW_ITEMS]).values)
    if (skew if rdms.measure == "similarity" else -skew) > 4:
        seems = "distances" if rdms.measure == "similarity" else "similarities"
        warn(f"{what} is declared as {rdms.measure}, but its values cluster like {seems}. Check `measure`.")


def _skew(values: Array) -> float:
    """z = −tr(B³) / √(6 n(n−1)(n−2)), for B the mean RDM, centred both ways and scaled to unit variance.

    Two items near a third are near each other, which makes z positive for distances and negative for
    similarities. Without structure it is roughly standard normal.
    """
    counts = np.isfinite(values).sum(0)
    if len(counts) < 15 or not counts.all():
        return 0.0
    matrix = squareform(np.nansum(values / (np.nanmax(np.abs(values)) or 1), 0) / counts)
    n, sums = len(matrix), matrix.sum(0)
    pairs = squareform(
        matrix - (sums[:, None] + sums) / (n - 2) + sums.sum() / ((n - 1) * (n - 2)), checks=False
    )
    if pairs.std() < _ROUNDING:
        return 0.0
    centred = squareform(pairs / pairs.std())
    return float(-np.sum(centred @ centred * centred) / np.sqrt(6 * n * (n - 1) * (n - 2)))
