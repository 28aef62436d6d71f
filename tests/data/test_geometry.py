import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

from cogfit.data.geometry import centred_kernel, condensed, predicted_rdm, square, squared_distances
from cogfit.stats.ranks import weighted_ranks
from cogfit.stats.units import Units, shared_counts


@pytest.mark.parametrize(
    ("measure", "metric"),
    [
        ("distance", "euclidean"),
        ("squared_distance", "sqeuclidean"),
        ("crossnobis", "sqeuclidean"),
        ("correlation_distance", "cosine"),
    ],
)
def test_a_kernel_predicts_the_distances_of_its_patterns(rng, measure, metric):
    patterns = rng.normal(size=(2, 6, 4))
    predicted = predicted_rdm(patterns @ patterns.swapaxes(1, 2), measure)
    np.testing.assert_allclose(predicted, [pdist(each, metric) for each in patterns])


def test_rounding_error_is_no_distance_and_an_empty_item_is_uncorrelated():
    kernel = np.array([[1, 1 - 1e-15, 0], [1 - 1e-15, 1, 0], [0, 0, 0]])
    assert predicted_rdm(kernel, "distance").tolist() == [0, 1, 1]
    np.testing.assert_allclose(predicted_rdm(kernel, "correlation_distance"), [0, 1, 1], atol=1e-12)


def test_distances_give_back_the_centred_kernel(rng):
    patterns = rng.normal(size=(7, 3)) + 5
    centred = patterns - patterns.mean(0)
    kernel = centred_kernel(squared_distances(pdist(patterns), "distance"))
    np.testing.assert_allclose(kernel, centred @ centred.T, atol=1e-12)
    np.testing.assert_array_equal(condensed(square(pdist(patterns))), pdist(patterns))


def test_similarities_count_down_from_the_largest():
    np.testing.assert_array_equal(squared_distances(np.array([7, np.nan, 2]), "similarity"), [0, np.nan, 5])


def test_weighted_ranks_are_the_ranks_of_the_copies(rng):
    values, counts = (
        rng.integers(5, size=(3, 1, 12)).astype(float),
        Units.each(12).bootstrap(4, rng).astype(int),
    )
    ranks = weighted_ranks(values, counts * 1.0)
    for row, sample in np.ndindex(3, 4):
        expected = rankdata(np.repeat(values[row, 0], counts[sample]))
        np.testing.assert_array_equal(np.repeat(ranks[row, sample], counts[sample]), expected)


def test_a_person_in_two_blocks_has_one_count(rng):
    first, second, apart = shared_counts([["a", "b"], ["c", "b"], ["x", "y", "z"]], 200, rng)
    np.testing.assert_array_equal(first[:, 1], second[:, 1])
    assert set(first.sum(1) + second[:, 0]) == set(apart.sum(1)) == {3}
    assert set(first[:, 1]) == {0, 1, 2, 3}
