import numpy as np
import pytest
from scipy.stats import rankdata

from cogfit.rsa.ranks import rank_scores
from cogfit.stats.kendall import weighted_tau_a
from cogfit.stats.ranks import centred_ranks
from cogfit.stats.units import Units


@pytest.mark.parametrize("scale", [1, 10**8, 10**17])
def test_centred_ranks_are_those_of_the_repeated_values(rng, scale):
    values, weights = scale * rng.integers(-9, 9, (5, 40)), rng.integers(1, 4, 40)
    values[1], values[2, 0] = 3 * scale, 3 * scale
    ranks = rankdata(np.repeat(values, weights, axis=1), axis=1)[:, weights.cumsum() - 1]
    np.testing.assert_array_equal(centred_ranks(values, 1.0 * weights), 2 * ranks - weights.sum() - 1)


@pytest.mark.parametrize("levels", [1, 3, 1000])
def test_weighted_tau_a_follows_its_definition(rng, levels):
    x, y, weights = rng.integers(levels, size=50), rng.integers(20, size=50), rng.integers(3, size=(50, 4))
    for counts, found in zip(weights.T, weighted_tau_a(x, y, 1.0 * weights), strict=True):
        a, b = np.repeat(x, counts), np.repeat(y, counts)
        assert found == pytest.approx(
            (np.sign(a - a[:, None]) * np.sign(b - b[:, None])).sum() / (len(a) ** 2 - len(a))
        )


@pytest.mark.parametrize("metric", ["spearman", "rho_a", "tau_a"])
@pytest.mark.parametrize("whole", [False, True])
def test_many_resamples_score_as_each_does_alone(rng, metric, whole):
    models, data = rng.integers(4, size=(2, 28)) * 1.0, rng.integers(9, size=(3, 28)) * 1.0
    items, people = (
        np.ones((1, 8)) if whole else Units.each(8).bootstrap(18, rng),
        Units.each(3).bootstrap(18, rng),
    )
    scores, bounds = rank_scores(models, data, metric, items, people, True)
    np.testing.assert_allclose(rank_scores(models, data, metric, items, people, False)[0], scores, atol=1e-12)
    for k in range(18):
        alone = rank_scores(models, data, metric, items[[k % len(items)]], people[[k]], True)
        np.testing.assert_allclose(scores[k % len(items)], alone[0][0], atol=1e-12)
        np.testing.assert_allclose(bounds[k], alone[1][0], atol=1e-12)
