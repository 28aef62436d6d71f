"""Do two groups have the same modes, in the same order, whatever their strengths?"""

import numpy as np

from cogfit.arrays import Array
from cogfit.fit.jackknife import Jackknife, jackknife, pair_mean, person_mean, ratio
from cogfit.fit.spectra import Kernels, between_people, directions_in, shape_products, spectrum_correlation

LEAST_ALIKE = 0.7
"""Spectra that correlate less are mostly noise, and dividing by that would inflate the sharing."""


def mode_sharing(first: Kernels, second: Kernels) -> Jackknife:
    """[r(A, B) / r(a, b), the reliability of A, that of B].

    r(A, B) correlates the two kernels. Its norms are products of different people's kernels, so noise does
    not lower it. No two kernels with the spectra a and b correlate more than r(a, b), which they reach
    when their modes are the same (von Neumann's trace inequality). A reliability is the mean correlation
    between two people's kernels.
    """
    across = shape_products(first.values, second.values)
    own = [shape_products(side.values, side.values) for side in (first, second)]
    within = [between_people(products) for products in own]
    spectra = first.spectrum(), second.spectrum()
    directions = directions_in(spectra[0].shape[1], first.items)

    def statistic(*weights: Array) -> Array:
        signal = [pair_mean(products, w, w) for products, w in zip(within, weights, strict=True)]
        norm = np.sqrt(np.maximum(signal[0], 0) * np.maximum(signal[1], 0))
        a, b = (person_mean(spectrum, w) for spectrum, w in zip(spectra, weights, strict=True))
        most = np.fmax(spectrum_correlation(a, b, directions), LEAST_ALIKE)
        sharing = ratio(pair_mean(across, *weights), norm) / most
        whole = [person_mean(np.diag(products), w) for products, w in zip(own, weights, strict=True)]
        reliable = [ratio(s, w * (len(p) > 1)) for s, w, p in zip(signal, whole, own, strict=True)]
        return np.stack(np.broadcast_arrays(sharing, *reliable), 1)

    return jackknife(statistic, first.people, second.people)
