"""The jackknife against the t-tests that it must reduce to, and correlations against pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cogfit.fit.samples import correlations
from cogfit.stats.jackknife import jackknife, mean_over_blocks, person_mean


def difference(x, y, first, second):
    return jackknife(lambda a, b: person_mean(x, a) - person_mean(y, b), list(first), list(second))


def test_two_groups_give_welchs_interval(rng):
    x, y = rng.normal(size=5), rng.normal(0, 3, size=21)
    expected = stats.ttest_ind(x, y, equal_var=False)
    found = difference(x, y, "abcde", map(str, range(21)))
    assert found.interval()[1:] == pytest.approx(tuple(expected.confidence_interval()))
    assert found.test().p == pytest.approx(expected.pvalue)


def test_the_same_people_give_the_paired_interval(rng):
    x, y = rng.normal(size=6) + rng.normal(0, 0.2, size=(2, 6))
    expected = stats.ttest_rel(x, y).confidence_interval()
    assert difference(x, y[::-1], "abcdef", "FEDCBA").interval()[1:] == pytest.approx(tuple(expected))


def test_blocks_of_the_same_people_are_not_independent(rng):
    values = rng.normal(size=(3, 7))
    blocks = [jackknife(lambda w, x=x: person_mean(x, w), list("abcdefg")) for x in values]
    expected = stats.ttest_1samp(values.mean(0), 0).confidence_interval()
    assert mean_over_blocks(blocks).interval()[1:] == pytest.approx(tuple(expected))


def test_single_rdms_give_no_interval():
    assert difference(np.ones(1), np.zeros(1), "a", "b").interval() == pytest.approx(
        (1, np.nan, np.nan), nan_ok=True
    )


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlations_use_the_pairs_that_both_have(rng, method):
    values = rng.integers(0, 6, (5, 30)).astype(float)
    values[rng.random(values.shape) < 0.2] = np.nan
    expected = pd.DataFrame(values.T).corr(method).to_numpy()[:2]
    assert correlations(values[:2], values, method == "spearman") == pytest.approx(expected)
