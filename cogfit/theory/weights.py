"""Explicit weights, and how a network that starts from random ones comes to align with the modes."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cogfit.arrays import Array
from cogfit.errors import InputError
from cogfit.theory.modes import Modes


def aligned_weights(
    modes: Modes, strengths: ArrayLike, hidden: int, rng: np.random.Generator, depth: float = 2
) -> list[Array]:
    """W¹ = Q √A Vᵀ and W² = U √A Qᵀ, each (outputs, inputs); with D layers, A^(1/D) in each.

    Each hidden layer has its own random Q with orthonormal columns, and holds the `hidden` strongest modes.
    """
    if depth != int(depth) or depth < 1 or hidden < 1:
        raise InputError(f"Weights need a whole depth and a width of 1 or more, not {depth} and {hidden}.")
    count = modes.rank if depth == 1 else min(hidden, modes.rank)
    gains = np.broadcast_to(strengths, modes.rank)[:count] ** (1 / depth)
    turns = [np.linalg.qr(rng.normal(size=(hidden, count)))[0] for _ in range(int(depth) - 1)]
    bases = [modes.v[:, :count], *turns, modes.u[:, :count]]
    return [above * gains @ below.T for below, above in pairwise(bases)]


def coupling(modes: Modes, outputs: Array) -> Array:
    """UᵀW²W¹V (..., modes, modes), from a network's outputs (..., items, features). Its diagonal is a(t)."""
    return modes.u.T @ np.swapaxes(outputs, -1, -2) @ modes.v


def initial_coupling(modes: Modes, first: Array, second: Array) -> Array:
    """M0 = ZᵀZ (..., modes, modes), where Z = (W¹V + W²ᵀU)/2 is the part of small weights that grows.

    Its diagonal is each mode's a0 = ‖W¹v + W²ᵀu‖²/4, about Nσ²/2 for N hidden units and weights of SD σ.
    """
    growing = (first @ modes.v + np.swapaxes(second, -1, -2) @ modes.u) / 2
    return np.swapaxes(growing, -1, -2) @ growing


def coupling_over_time(s: Array, t: ArrayLike, tau: float, start: Array) -> Array:
    """M(t) = [E M0⁻¹ E + (I − E²) S⁻¹]⁻¹ with E = e^(−St/τ): `coupling` at each time, off-diagonals included.

    It solves τ dM/dt = SM + MS − 2M² for two weight layers from small weights, and needs as many hidden
    units as modes. From prior knowledge use `exact_course`.
    Once both are learned, the term between modes α and β decays as e^(−(s_α + s_β)t/τ).
    """
    if np.linalg.matrix_rank(start) < len(s):
        raise InputError(f"The initial coupling is singular. It needs at least {len(s)} hidden units.")
    exponent = -s * np.asarray(t, dtype=float)[..., None] / tau
    decay, learned = np.exp(exponent), -np.expm1(2 * exponent) / s
    faded = decay[..., :, None] * np.linalg.inv(start) * decay[..., None, :]
    return np.linalg.inv(faded + learned[..., None] * np.eye(len(s)))
