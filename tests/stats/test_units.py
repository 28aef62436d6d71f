import numpy as np
import pytest

from cogfit.stats.units import Units

PEOPLE = Units(np.array([0, 0, 1, 2, 3, 4, 4, 5]), [np.arange(3), np.arange(3, 6)])


@pytest.mark.parametrize("rescaled", [False, True])
def test_a_unit_is_drawn_whole_and_within_its_stratum(rng, rescaled):
    weights = PEOPLE.bootstrap(50, rng, rescaled)
    assert (weights[:, 0] == weights[:, 1]).all() and weights.std(axis=0).min() > 0
    np.testing.assert_allclose([weights[:, [0, 2, 3]].sum(1), weights[:, [4, 5, 7]].sum(1)], 3)


def test_the_rescaled_bootstrap_has_the_variance_that_the_formula_gives(rng):
    quantities = rng.normal(size=8)
    sums = PEOPLE.bootstrap(40_000, rng, rescaled=True) @ quantities
    assert sums.var() == pytest.approx(PEOPLE.variance(quantities)[0], rel=0.03)


def test_folds_and_the_jackknife_keep_a_units_rows_together(rng):
    folds = PEOPLE.folds(3, rng)
    assert folds[0] == folds[1] and sorted(folds[[0, 2, 3]]) == sorted(folds[[4, 5, 7]]) == [0, 1, 2]
    assert np.vstack(list(PEOPLE.jackknife(4))).sum(axis=1).tolist() == [6, 7, 7, 7, 6, 7]
