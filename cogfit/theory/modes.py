"""The modes of a feature table: Σ^yx = Y = U S Vᵀ, summed over items so that Σ^x = I."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array, Indices, frozen
from cogfit.errors import InputError

TIE = 1e-9
"""Values that differ by less than this share of their size are equal."""


@dataclass(frozen=True, eq=False)
class Modes:
    """Strengths `s` (modes,) in falling order, feature synthesizers `u` (features, modes) and object
    analyzers `v` (items, modes). Signs are arbitrary, and so is the basis among modes of equal strength."""

    s: Array
    u: Array
    v: Array

    def __post_init__(self) -> None:
        for name in ("s", "u", "v"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @property
    def rank(self) -> int:
        return len(self.s)

    def tied_groups(self) -> list[Indices]:
        """The modes' positions in runs of equal strength, strongest first. Most runs hold one mode."""
        return _runs(self.s, 0.0)

    def kept(self, rank: int | None) -> Array:
        """The share (modes,) of each mode that `rank` hidden units keep: 1 for the strongest, then 0.

        Where the cut takes k of g tied modes, each gets k/g. That is the mean over the subspaces that
        networks could settle in, so it favours no basis. Multiply kernel weights by it, after any power.
        """
        shares = np.ones(self.rank)
        if rank is not None:
            for group in self.tied_groups():
                shares[group] = np.clip((rank - group[0]) / len(group), 0, 1)
        return shares

    def outputs(self, strengths: ArrayLike) -> Array:
        """ŷᵀ = V A Uᵀ, of shape (..., items, features), from `strengths` of shape (..., modes)."""
        return (self.v * np.asarray(strengths, dtype=float)[..., None, :]) @ self.u.T


def decompose(table: ArrayLike) -> Modes:
    """The modes of an (items, features) table, which is neither centred nor rescaled.

    Null modes are dropped and tied strengths are made exactly equal. To make modes easy to read, each v's
    largest entry is positive, and tied modes get a basis that keeps unrelated items apart.
    """
    values = np.asarray(table, dtype=float)
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise InputError("A feature table must be an items × features array of finite numbers.")
    v, s, ut = np.linalg.svd(values, full_matrices=False)
    rounding = s[0] * max(values.shape) * np.finfo(float).eps
    rank = int(np.sum(s > rounding))
    v, s, u = v[:, :rank], s[:rank], ut[:rank].T
    for group in _runs(s, rounding):
        if len(group) > 1:
            turn = _local_basis(v[:, group])
            s[group], u[:, group], v[:, group] = s[group].mean(), u[:, group] @ turn, v[:, group] @ turn
    leaders = np.argmax(np.abs(v) >= (1 - TIE) * np.abs(v).max(axis=0), axis=0)
    signs = np.sign(v[leaders, np.arange(rank)])
    return Modes(s, u * signs, v * signs)


def _runs(s: Array, rounding: float) -> list[Indices]:
    starts = np.flatnonzero(s[:-1] - s[1:] > TIE * s[:-1] + rounding) + 1
    return np.split(np.arange(len(s)), starts) if len(s) else []


def _local_basis(v: Array) -> Array:
    """The rotation that points each mode in turn at the item that it can hold best: the first, in a draw."""
    from scipy.linalg import qr

    return qr(v.T * np.linspace(1, 1 - 1e-5, len(v)), mode="economic", pivoting=True)[0]
