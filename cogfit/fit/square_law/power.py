"""B = k A^γ + cH, read along behavioural modes that were found in other people.

For any direction u, let m₁ = uᵀAu and m₂ = uᵀA²u. The first is linear in the neural kernels and the second
is a product (A_p u)·(A_q u) of different people's, so noise biases neither. Then

    uᵀA^γ u ≈ m₁ (m₂/m₁)^(γ − 1)

is exact at γ = 1 and at γ = 2 however poorly u was estimated, and at every γ if u is a mode plus a part
that A sends to zero. Behaviour's floor c is free, so no error in the neural floor can bend γ = 1.
"""

from dataclasses import dataclass

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.jackknife import pair_mean, person_mean, ratio
from cogfit.fit.spectra import (
    Kernels,
    between_people,
    deviations,
    directions_in,
    spectrum_correlation,
    with_remainder,
)
from cogfit.rsa.geometry import double_centred

MODES = 10
BOUNDS = (0.2, 8.0)
LOG_EXPONENT, ADVANTAGE, SQUARE, LINEAR, POWER = range(5)
RESIDUALS = slice(5, None)
"""Positions in what `fit_power` returns."""


@dataclass(frozen=True, eq=False)
class Moments:
    """m₁ (people, k + 1) and m₂ (people, people, k + 1) of the brain, and behaviour's `strengths`."""

    first: Array
    second: Array
    behaviour: Array
    directions: Array

    def means(self, brains: Array, raters: Array) -> tuple[Array, Array, Array]:
        """m₁, m₂ and behaviour's strengths, each (samples, k + 1), under these weights of people."""
        m1, m2 = person_mean(self.first, brains), pair_mean(self.second, brains, brains)
        m1, m2, observed = np.broadcast_arrays(m1, m2, person_mean(self.behaviour, raters))
        return m1, m2, observed

    def decline(self, brains: Array) -> Array:
        """Σ a_j (1 − a_j/a_1)/a_1 over the later modes: 0 if each is either tied with the first or absent."""
        m1, m2 = person_mean(self.first, brains), pair_mean(self.second, brains, brains)
        return ratio(m1[:, 1:-1].sum(1), m1[:, 0]) - ratio(m2[:, 1:-1].sum(1), m2[:, 0])


def read_moments(brain: Kernels, floors: Array, behaviour: Kernels, centred: bool = True) -> Moments:
    """The moments of A = kernel − floor·H, averaged over the folds of behavioural people.

    Distances hide the centroid, and HK²H = A² + wwᵀ with w = HK1/√n. If `centred`, w = 0. Otherwise all
    items are taken to have one length, which gives w = −(√n/2) H diag(A).
    """
    items, people = brain.items, len(floors)
    signal = brain.values - floors[:, None, None] * double_centred(np.eye(items))
    lengths = np.einsum("pii->pi", signal)
    w = (not centred) * np.sqrt(items) / 2 * (lengths - lengths.mean(1, keepdims=True))
    first, second = [], []
    for _, modes in behaviour.folds:
        u = modes[:, :MODES]
        images = np.concatenate([signal @ u, (w @ u)[:, None]], 1).transpose(2, 0, 1)
        first.append(np.einsum("kpi,ik->pk", images[..., :-1], u))
        second.append((images @ images.transpose(0, 2, 1)).transpose(1, 2, 0))
    sizes = [len(rows) for rows, _ in behaviour.folds]
    flat = signal.reshape(people, -1)
    m1 = with_remainder(np.average(first, 0, sizes), lengths.sum(1), items)
    m2 = with_remainder(np.average(second, 0, sizes), flat @ flat.T + w @ w.T, items)
    return Moments(m1, between_people(m2), behaviour.spectrum(MODES), directions_in(m1.shape[1], items))


def powered(m1: Array, m2: Array, exponents: Array) -> Array:
    """uᵀA^γ u, up to scale, as (samples, exponents, k + 1), for `exponents` (samples, exponents).

    Where noise swamps a direction, m₂/m₁ is held between m₁ and the largest strength that m₂ allows.
    """
    size = np.maximum(np.abs(m1), 1e-12)
    largest = np.maximum(ratio(m2, size)[np.arange(len(m1)), m2.argmax(1)], size.max(1))[:, None]
    strength = np.clip(m2 / size, size, largest) / largest
    return m1[:, None] * strength[:, None] ** (exponents[..., None] - 1)


def fit_power(m1: Array, m2: Array, observed: Array, directions: Array, square: float = 2.0) -> Array:
    """For each sample: log γ, R²(`square`) − R²(1), R²(`square`), R²(1), R²(γ) and γ's residuals."""
    rows = np.arange(len(m1))

    def explained(exponents: Array) -> Array:
        r = spectrum_correlation(powered(m1, m2, exponents), observed[:, None], directions)
        return r * np.abs(r)

    limits = np.log(BOUNDS)
    best, reach = np.full(len(rows), limits.mean()), np.ptp(limits) / 2
    for _ in range(5):
        grid = np.clip(best[:, None] + reach * np.linspace(-1, 1, 21), *limits)
        best, reach = grid[rows, np.nan_to_num(explained(np.exp(grid)), nan=-1).argmax(1)], reach / 10
    r2 = explained(np.stack(np.broadcast_arrays(square, 1.0, np.exp(best)), 1))
    x = deviations(powered(m1, m2, np.exp(best)[:, None])[:, 0], directions)
    y = deviations(observed, directions)
    residuals = y - x * ratio((x * y) @ directions, x**2 @ directions)[:, None]
    return np.column_stack([best, r2[:, 0] - r2[:, 1], r2, residuals])
