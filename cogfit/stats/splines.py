"""Smooth curves through values on an even grid, which make up no peak beside a cliff."""

import numpy as np

from cogfit.arrays import Array


def cubic_pieces(values: Array) -> Array:
    """The terms (4, curves, points − 1) of Hermite's cubics through `values` (curves, points).

    Each point's slope is the mean of those of the three parabolas through it, weighed against any that bends
    sharply (Jiang & Shu 1996). A parabola is reproduced exactly.
    """
    rises = np.diff(values)
    bends = np.pad(np.diff(rises), ((0, 0), (2, 2)), "edge")
    before = np.hstack([rises[:, :1] - bends[:, :1], rises])
    left, middle, right = bends[:, :-2], bends[:, 1:-1], bends[:, 2:]
    weights = [share / (1 + bend**2) for share, bend in ((1, left), (4, middle), (1, right))]
    slopes = before + np.average([left / 2, middle / 2, middle - right / 2], axis=0, weights=weights)
    first, last = slopes[:, :-1], slopes[:, 1:]
    return np.array(
        [values[:, :-1], first, 3 * rises - 2 * first - last, first + last - 2 * rises], order="C"
    )


def cubic_values(pieces: Array, place: Array) -> Array:
    """Each curve at these places (curves or 1, places), counted in points. It is level beyond its ends."""
    place = np.clip(place, 0, pieces.shape[2] - 1e-9)
    below = place.astype(np.intp)
    terms = pieces.reshape(4, -1).take(below + pieces.shape[2] * np.arange(pieces.shape[1])[:, None], axis=1)
    t = place - below
    return terms[0] + t * (terms[1] + t * (terms[2] + t * terms[3]))
