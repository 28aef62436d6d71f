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
    would magnify weak modes that are only noise, so each strength in Λ is read in people who did not define
    the mode.
    """
    kernels = unit_kernels(squared)
    mean = kernels.mean(axis=0)
    modes = leading_modes(mean, len(mean) - 1)
    strengths = np.einsum("ik,ik->k", mean @ modes, modes)
    if len(kernels) > 1:
        _, tie = np.unique(np.round(strengths / strengths[0], TIE_DECIMALS), return_inverse=True)
        held_out = Kernels(kernels).spectrum().mean(axis=0)
        strengths = np.pad(held_out, (0, len(strengths) - len(held_out)), mode="edge")
        strengths = isotonic_regression(strengths, increasing=False).x
        strengths = (np.bincount(tie, strengths) / np.bincount(tie))[tie]
    strengths = strengths - min(strengths.min(), 0)  # adds the same to every distance
    strengths[strengths < 10.0**-TIE_DECIMALS * strengths.max()] = 0
    linear, square = (
        predicted_rdm(kernel(modes, strengths**power), "squared_distance") for power in (1, 0.5)
    )
    return linear, square
