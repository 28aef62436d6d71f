"""The square law as two fixed models of a sphere's RDM.

Behaviour ∝ neural² is neural ∝ behaviour^½. Squaring a sphere's kernel would square its noise too, and so
favour the law wherever the signal is weak. With the root taken of behaviour, both models are linear in the
neural distances, and noise in them shrinks both fits alike.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from cogfit.arrays import Array
from cogfit.fit.spectra import Kernels, leading_modes, unit_kernels
from cogfit.rsa.geometry import predicted_rdm
from cogfit.theory.kernels import kernel

TIE_DECIMALS = 9


def law_models(squared: Array) -> tuple[Array, Array]:
    """The neural squared distances (pairs,) of V Λ Vᵀ (`linear`) and of V Λ^½ Vᵀ (`square`).

    V holds the modes of the mean centred kernel of behavioural `squared` distances (people, pairs). The root
    would magnify weak modes that are only noise, so Λ is first cleared of it.
    """
    kernels = unit_kernels(squared)
    mean = kernels.mean(axis=0)
    modes = leading_modes(mean, len(mean) - 1)
    eigenvalues = np.einsum("ik,ik->k", mean @ modes, modes)
    strengths = _held_out(kernels, eigenvalues) if len(kernels) > 1 else _shrunk(eigenvalues)
    strengths[strengths < 10.0**-TIE_DECIMALS * strengths.max()] = 0
    linear, square = (
        predicted_rdm(kernel(modes, strengths**power), "squared_distance") for power in (1, 0.5)
    )
    return linear, square


def _held_out(kernels: Array, eigenvalues: Array) -> Array:
    """Each mode's strength in the people who did not define it, made to fall from mode to mode."""
    strengths = Kernels(kernels).spectrum().mean(axis=0)
    strengths = np.pad(strengths, (0, len(eigenvalues) - len(strengths)), mode="edge")
    strengths = isotonic_regression(strengths, increasing=False).x
    _, tie = np.unique(np.round(eigenvalues / eigenvalues[0], TIE_DECIMALS), return_inverse=True)
    strengths = (np.bincount(tie, strengths) / np.bincount(tie))[tie]
    return np.asarray(strengths - min(strengths.min(), 0))  # this adds the same to every distance


def _shrunk(eigenvalues: Array) -> Array:
    """√(λ² − e²) for λ > e, and otherwise 0: the expected true strength along a mode of one noisy kernel.

    Independent noise in the pairs fills the spectrum from −e to e, so the lowest eigenvalue gives e.
    """
    edge = max(-eigenvalues.min(), 0)
    return np.asarray(np.sqrt(np.maximum(eigenvalues - edge, 0) * (eigenvalues + edge)))
