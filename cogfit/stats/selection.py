"""How often each model is the best among people (Stephan et al. 2009; Rigoux et al. 2014)."""

import numpy as np
from scipy import special

from cogfit.arrays import Array

MOST_STEPS, QUANTILES = 2000, 2000


def model_frequencies(evidence: Array) -> tuple[Array, Array]:
    """Each model's expected share of people, and its protected exceedance probability.

    `evidence` (people, models) holds log likelihoods. The shares have a flat Dirichlet prior and a
    variational posterior. Protection mixes in the chance that all the shares are equal.
    """
    models = evidence.shape[1]
    alpha = np.ones(models)
    for _ in range(MOST_STEPS):
        log_shares = special.digamma(alpha) - special.digamma(alpha.sum())
        belongs = special.softmax(evidence + log_shares, axis=1)
        alpha, before = 1 + belongs.sum(axis=0), alpha
        if np.abs(alpha - before).max() < 1e-6:
            break
    free_energy = np.sum(belongs * evidence + special.entr(belongs))
    free_energy += special.gammaln(alpha).sum() - special.gammaln(alpha.sum()) + special.gammaln(models)
    equal = special.expit(special.logsumexp(evidence, axis=1, b=1 / models).sum() - free_energy)
    return alpha / alpha.sum(), (1 - equal) * exceedance(alpha) + equal / models


def exceedance(alpha: Array) -> Array:
    """The probability that each share of a Dirichlet is the largest: that its gamma variable is."""
    own = special.gammaincinv(alpha[:, None], (np.arange(QUANTILES) + 0.5) / QUANTILES)
    below = special.gammainc(alpha[:, None, None], own)
    below[np.diag_indices(len(alpha))] = 1
    found = below.prod(axis=0).mean(axis=1)
    return found / found.sum()
